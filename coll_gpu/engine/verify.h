/*
 * coll_gpu_verify. Before a call, a rank copies its source to the host. If the GPU has run the
 * call, all ranks then make it again on those copies, and each compares its two results.
 *
 * The stock component sums in another order. So a floating-point sum is made a third time, on the
 * magnitudes, which bound the rounding errors.
 */
#ifndef COLL_GPU_VERIFY_H
#define COLL_GPU_VERIFY_H

#include "coll_gpu/task/task.h"

typedef struct coll_gpu_verification coll_gpu_verification_t;

/* Polled before the protocol starts, and makes the verification. A failed copy is kept for later.
 */
coll_gpu_status_t coll_gpu_verify_keep_source(coll_gpu_task_t *task,
                                              coll_gpu_verification_t **made);
/* Leaves it NULL, and is harmless if it was. */
void coll_gpu_verify_destroy(coll_gpu_verification_t **made);

/* Polled as a protocol is, once that is done. It never falls back. */
coll_gpu_status_t coll_gpu_verify_check(coll_gpu_task_t *task,
                                        coll_gpu_verification_t *verification);

#endif
