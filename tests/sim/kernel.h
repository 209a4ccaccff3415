/* Modules and their functions, which stand for the host twins that cuda_sim.h describes. */
#ifndef SIM_KERNEL_H
#define SIM_KERNEL_H

#include "cuda_sim.h"
#include "queue.h"

struct CUmod_st {
    sim_object_t head;
    CUfunction functions;
};

struct CUfunc_st {
    sim_object_t head;
    const cuda_sim_kernel_t *twin;
    bool loaded;
    CUfunction next;
    char name[];
};

/* Makes the work of a launch, with a copy of its arguments. */
CUresult sim_kernel_work(const CUDA_KERNEL_NODE_PARAMS *params, sim_work_t **work);
/* Ends a launch into the stream, which waits if CUDA_LAUNCH_BLOCKING says so. */
CUresult sim_launch_end(CUstream stream);

#endif
