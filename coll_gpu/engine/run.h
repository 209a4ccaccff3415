/*
 * The runner takes a request through its protocol. It alone falls back, verifies, cancels, counts
 * and ends a call. Callers hold the engine's lock.
 */
#ifndef COLL_GPU_RUN_H
#define COLL_GPU_RUN_H

#include "coll_gpu/engine/request.h"

/* Begins a run, or a persistent call's init. It draws the call's place in each order of calls. */
void coll_gpu_run_begin(coll_gpu_request_t *request);

/* Takes one step, with the task's context current. Returns whether another can follow at once. */
bool coll_gpu_run_step(coll_gpu_request_t *request);

/* Counts a call that has succeeded. `algorithm` is the one that the ranks agreed on, if any. */
void coll_gpu_run_count(const coll_gpu_team_t *team, const coll_gpu_pending_t *pending,
                        const coll_gpu_memory_t *memory, const coll_gpu_outcome_t *outcome,
                        const coll_gpu_algorithm_t *algorithm);

#endif
