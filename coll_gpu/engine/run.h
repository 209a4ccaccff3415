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

/* Counts a call that has succeeded. */
void coll_gpu_run_count(const coll_gpu_pending_t *pending, coll_gpu_outcome_t outcome);

/* engine.c, for stream.c. The last runs a new request as a blocking call, and recycles it. */
void coll_gpu_engine_lock(void);
void coll_gpu_engine_unlock(void);
bool coll_gpu_engine_is_stepping(void);
int coll_gpu_engine_complete(coll_gpu_request_t *request);

/* buffers.c. Sets the task's contexts and `fault`, which it explains. It may correct a kind. */
void coll_gpu_buffers_check(coll_gpu_task_t *task);
/*
 * Loading a kernel waits for all that run in the context, and one of those may be waiting for an
 * MPI call. So a rank loads ours in its first call on device buffers, or here if it has a context.
 */
void coll_gpu_buffers_preload(const coll_gpu_settings_t *settings);

/* verify.c. Polled before the protocol starts. It keeps the failure of a copy for later. */
coll_gpu_status_t coll_gpu_verify_keep_source(coll_gpu_task_t *task,
                                              coll_gpu_verification_t **made);
/* Polled as a protocol is, once that is done. It never falls back. */
coll_gpu_status_t coll_gpu_verify_check(coll_gpu_task_t *task,
                                        coll_gpu_verification_t *verification);
/* Leaves it NULL, and is harmless if it was. */
void coll_gpu_verify_destroy(coll_gpu_verification_t **made);

/* watchdog.c */
#define COLL_GPU_WATCHDOG_NS 10000000
void coll_gpu_watchdog_check(coll_gpu_pending_t *pending, int64_t now, int64_t elapsed);

#endif
