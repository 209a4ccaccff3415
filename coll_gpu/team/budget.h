/*
 * Enqueued kernels wait for their peers with no limit, so all must fit on the GPU at once. A
 * process has a budget of blocks for that, which its streams share. Callers hold the engine's lock.
 */
#ifndef COLL_GPU_BUDGET_H
#define COLL_GPU_BUDGET_H

#include "coll_gpu/team/ordering.h"

/* Divides the budget anew, to give the ordering a share. False if graphs hold all. */
bool coll_gpu_budget_claim(const coll_gpu_ordering_t *ordering);
/* Polled after that: whether other streams' kernels that exceed their new shares have ended. */
bool coll_gpu_budget_has_room(const coll_gpu_ordering_t *ordering);
/* Shares out what has been given up, unless kernels of a retired ordering may still need it. */
void coll_gpu_budget_restore(void);

/* For a launch: as few blocks as take the rows in as few turns as the whole share would. */
unsigned coll_gpu_budget_grid(coll_gpu_ordering_t *ordering, unsigned rows, bool capturing);

#endif
