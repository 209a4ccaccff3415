/*
 * Puts transfers on a context's stream, as few kernels as will hold them, and signals their end.
 * Callers hold the engine's lock and have the context current. Kernels that it lacks are loaded,
 * which may wait for the GPU. After a failure the remaining calls do nothing, and
 * coll_gpu_launch_end reports it.
 */
#ifndef COLL_GPU_LAUNCH_H
#define COLL_GPU_LAUNCH_H

#include "coll_gpu/device/early.h"

#include <stdatomic.h>

/* A word of pinned host memory. Its sequence is released after all writes of the launch. */
typedef struct coll_gpu_signal {
    _Atomic uint64_t *host;
    uint64_t device;
} coll_gpu_signal_t;

/* A transfer for the copy engine, held back so that those that adjoin it can join it. */
typedef struct coll_gpu_copier {
    int targets; /* 0 while it holds nothing */
    uint64_t bytes;
    uint64_t address[1 + COLL_GPU_MAX_FAN]; /* the source, then the targets */
} coll_gpu_copier_t;

typedef struct coll_gpu_launch {
    coll_gpu_context_t *context;
    coll_gpu_arithmetic_t arithmetic;
    coll_gpu_bin_t bin;
    /* The caller may change these before the first transfer. */
    CUstream stream; /* any of the context's; or the application's, for enqueued shots */
    coll_gpu_policy_t policy;
    coll_gpu_early_t *early; /* gets the batch if it can, and is dismissed otherwise */
    bool spans_gpus;
    unsigned blocks; /* of a concurrent kernel */
    bool capturing;  /* the application's stream is */
    bool from_host;  /* the sources are pinned host memory */
    bool held; /* only encode; the result is COLL_GPU_IN_PROGRESS if more than that is needed */

    coll_gpu_status_t result;
    bool armed;       /* its one kernel lacks only the launch */
    bool queued;      /* something is on the stream, or in the copier */
    bool used_kernel; /* for some transfer */
    coll_gpu_encoder_t encoder;
    coll_gpu_copier_t copier;
} coll_gpu_launch_t;

/* The small bin gets a word for each thread; the large bin, tiles and a grid sized to the card. */
void coll_gpu_launch_begin(coll_gpu_launch_t *launch, coll_gpu_context_t *context,
                           coll_gpu_arithmetic_t arithmetic, coll_gpu_bin_t bin,
                           coll_gpu_policy_t policy);

void coll_gpu_launch_add(coll_gpu_launch_t *launch, const coll_gpu_transfer_t *transfer);
void coll_gpu_launch_copy(coll_gpu_launch_t *launch, const coll_gpu_operand_t *source,
                          const coll_gpu_operand_t *target, uint64_t bytes);

/* Puts the transfers so far on the stream. Later ones start after they are done. */
void coll_gpu_launch_fence(coll_gpu_launch_t *launch);

/* The policy that serves the transfers so far. The copy engine cannot serve them all. */
coll_gpu_policy_t coll_gpu_launch_policy(const coll_gpu_launch_t *launch);

/* After a held launch's last transfer: does all of its end that puts nothing on the stream. */
void coll_gpu_launch_arm(coll_gpu_launch_t *launch, const coll_gpu_signal_t *flag,
                         uint64_t sequence);

/* Whether a held launch must be begun anew. Another may have armed a kernel since. */
static inline bool coll_gpu_launch_is_spoiled(const coll_gpu_launch_t *launch)
{
    return launch->result != COLL_GPU_DONE ||
           (launch->armed && launch->context->armed_with != &launch->encoder.batch);
}

/*
 * The flag, if there is one, gets the sequence when all transfers are done. On failure it does not,
 * and the stream is idle.
 */
coll_gpu_status_t coll_gpu_launch_end(coll_gpu_launch_t *launch, const coll_gpu_signal_t *flag,
                                      uint64_t sequence);

/* For launch.c. The transfer is contiguous and has one source. */
void coll_gpu_copier_add(coll_gpu_launch_t *launch, const coll_gpu_transfer_t *transfer);
void coll_gpu_copier_flush(coll_gpu_launch_t *launch);

#endif
