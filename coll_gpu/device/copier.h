/*
 * The strategy `engine`: contiguous copies by the GPU's copy engines, which use no multiprocessor.
 * A copier holds back one transfer, so that those that adjoin it can join it. The context is
 * current.
 */
#ifndef COLL_GPU_COPIER_H
#define COLL_GPU_COPIER_H

#include "coll_gpu/device/driver.h"
#include "coll_gpu/plan/encode.h"

typedef struct coll_gpu_copier {
    int targets; /* 0 while it holds nothing */
    uint64_t bytes;
    uint64_t from;
    uint64_t to[COLL_GPU_MAX_FAN];
} coll_gpu_copier_t;

/* The transfer is contiguous and has one source. The copier must hold nothing. */
void coll_gpu_copier_hold(coll_gpu_copier_t *copier, const coll_gpu_transfer_t *transfer);

/* Returns false, and changes nothing, unless the transfer goes on where the one held ends. */
bool coll_gpu_copier_extend(coll_gpu_copier_t *copier, const coll_gpu_transfer_t *transfer);

/* Puts what it holds on the stream. `from_host` says that the source is pinned host memory. */
coll_gpu_status_t coll_gpu_copier_flush(coll_gpu_copier_t *copier, CUstream stream, bool from_host);

#endif
