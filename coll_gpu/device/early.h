/*
 * Launches a kernel before its batch is known, and hands the batch over. A context has one mailbox,
 * so it serves one call at a time. Callers hold the engine's lock and have the context current.
 */
#ifndef COLL_GPU_EARLY_H
#define COLL_GPU_EARLY_H

#include "coll_gpu/device/context.h"
#include "coll_gpu/plan/encode.h"

/* A kernel that waits at the mailbox. It starts as zeros, which stand for none. */
typedef struct coll_gpu_early {
    coll_gpu_context_t *context;
    unsigned blocks;
    bool delivered;
} coll_gpu_early_t;

/* The grid for a call whose blocks add up to `volume` bytes, or 0 if that is too much. */
unsigned coll_gpu_early_blocks(uint64_t volume);

/* The kernels are loaded, and `stream` is always the same one of the context's. */
coll_gpu_status_t coll_gpu_early_launch(coll_gpu_early_t *early, coll_gpu_context_t *context,
                                        coll_gpu_stream_t stream, coll_gpu_arithmetic_t arithmetic,
                                        unsigned blocks);

/* Takes a packed batch of shallow tiles, unless the kernel has left or is too small for it. */
bool coll_gpu_early_deliver(coll_gpu_early_t *early, const coll_gpu_encoder_t *encoder,
                            unsigned slots);

/* Whether it has given up waiting. It has then touched nothing, whatever was delivered. */
bool coll_gpu_early_has_left(const coll_gpu_early_t *early);

/* Forgets the kernel, if there is one. Unless it has its batch, it ends at once. */
void coll_gpu_early_dismiss(coll_gpu_early_t *early);

#endif
