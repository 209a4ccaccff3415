/*
 * One loaded kernel, and its launch. The context is current.
 *
 * A kernel is launched as a graph of one node whose arguments are replaced, which takes the CPU
 * half as long as cuLaunchKernel does. A graph runs once at a time, so each stream has its own.
 */
#ifndef COLL_GPU_KERNEL_H
#define COLL_GPU_KERNEL_H

#include "coll_gpu/cuda/driver.h"
#include "coll_gpu/plan/batch.h"

typedef struct coll_gpu_kernel {
    CUfunction function;      /* NULL until it is loaded */
    unsigned resident_blocks; /* that the whole card runs at once */
    CUgraph graph;
    CUgraphNode node;
    CUgraphExec instance[COLL_GPU_STREAMS];
} coll_gpu_kernel_t;

/*
 * The arguments that a context's latest graph holds. Programs repeat their calls, and the CPU is
 * idle while a kernel runs. So after a repeat the graph is given those of the next, which then
 * launches half a microsecond sooner. A wrong guess costs that launch nothing.
 */
typedef struct coll_gpu_preset {
    const coll_gpu_kernel_t *kernel; /* NULL if nothing is known */
    unsigned blocks;
    uint64_t flags[2], stamp; /* of the latest launches, the last one first */
    coll_gpu_batch_t batch;
} coll_gpu_preset_t;

/* May wait for the GPU. What a failed load has made stays for coll_gpu_kernel_unload. */
CUresult coll_gpu_kernel_load(CUmodule module, const char *name, int multiprocessors,
                              coll_gpu_kernel_t *kernel);
void coll_gpu_kernel_unload(const coll_gpu_kernel_t *kernel);

/* The batch, of which `slots` are in use, names the stream by its counter. */
CUresult coll_gpu_kernel_launch(const coll_gpu_kernel_t *kernel, unsigned blocks,
                                coll_gpu_batch_t *batch, unsigned slots, CUstream stream,
                                coll_gpu_preset_t *preset);

#endif
