/*
 * What the two ends of a pairwise call have in common. The root and each receiver agree on a route
 * from their two posts, so a rank that is late delays no other receiver. Only the root can send the
 * whole call to the stock component, and only before it says that it is ready.
 */
#ifndef COLL_GPU_PAIRWISE_H
#define COLL_GPU_PAIRWISE_H

#include "coll_gpu/operation/operation.h"

typedef enum coll_gpu_route {
    COLL_GPU_PUSHED, /* by the root's kernel, which serves all who have come since its last */
    COLL_GPU_PULLED, /* by the receiver's own kernel */
    COLL_GPU_MAILED  /* through the host, as a message; also where either of those is refused */
} coll_gpu_route_t;

/* These need the posts of the root and of the receiver. */
bool coll_gpu_pair_agrees(const coll_gpu_operation_t *op, int receiver);
coll_gpu_route_t coll_gpu_pair_route(const coll_gpu_operation_t *op, int receiver);

/* Whether other processes can map this side of the rank. */
bool coll_gpu_pair_can_reach(const coll_gpu_operation_t *op, int rank, int side);
bool coll_gpu_pair_shares_gpu(const coll_gpu_operation_t *op, int rank);

/* Sets the terms, and the outcome as it is if no message is needed. */
void coll_gpu_pair_begin(coll_gpu_operation_t *op);

/*
 * Runs the plan from its holder to the ranks that it serves, and returns true when that is over. A
 * reason is then a failure, or a refusal before any byte was written. Without one, the plan's share
 * is done.
 */
bool coll_gpu_pair_move(coll_gpu_operation_t *op, coll_gpu_reason_t *reason);

#endif
