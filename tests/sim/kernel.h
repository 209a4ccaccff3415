/* Modules and their functions, which stand for the host twins that cuda_sim.h describes. */
#ifndef SIM_KERNEL_H
#define SIM_KERNEL_H

#include "cuda_sim.h"
#include "driver.h"

struct CUmod_st {
    sim_object_t head;
    CUfunction functions;
};

struct CUfunc_st {
    sim_object_t head;
    const cuda_sim_kernel_t *twin;
    CUfunction next;
    char name[];
};

/* Copies the arguments, and queues the kernel. */
CUresult sim_kernel_launch(const CUDA_KERNEL_NODE_PARAMS *params, CUstream stream);

#endif
