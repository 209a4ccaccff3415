/*
 * One loaded kernel, and its launch. The context is current.
 *
 * A kernel is launched as a graph of one node whose arguments are replaced, which takes the CPU
 * half as long as cuLaunchKernel does. A graph runs once at a time, so each stream has its own.
 */
#ifndef COLL_GPU_KERNEL_H
#define COLL_GPU_KERNEL_H

#include "coll_gpu/device/driver.h"
#include "coll_gpu/plan/batch.h"

typedef struct coll_gpu_kernel {
    CUfunction function;      /* NULL until it is loaded */
    unsigned resident_blocks; /* that the whole card runs at once */
    CUgraph graph;
    CUgraphNode node;
    CUgraphExec instance[COLL_GPU_STREAMS];
} coll_gpu_kernel_t;

/* May wait for the GPU. What a failed load has made stays for coll_gpu_kernel_unload. */
coll_gpu_status_t coll_gpu_kernel_load(CUmodule module, const char *name, int multiprocessors,
                                       coll_gpu_kernel_t *kernel);
void coll_gpu_kernel_unload(const coll_gpu_kernel_t *kernel);

/* The batch names the stream by its counter. */
coll_gpu_status_t coll_gpu_kernel_launch(const coll_gpu_kernel_t *kernel, unsigned blocks,
                                         coll_gpu_batch_t *batch, CUstream stream);

#endif
