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
    bool loaded;
    CUfunction next;
    char name[];
};

/* Copies the arguments, and queues the kernel. */
CUresult sim_kernel_launch(const CUDA_KERNEL_NODE_PARAMS *params, CUstream stream);

/* The graph that the stream is being captured into, or NULL. */
CUgraph sim_capture_graph(CUstream stream);
CUgraph sim_graph_new(CUcontext context);
CUresult sim_graph_add(CUgraph graph, const CUDA_KERNEL_NODE_PARAMS *params);
void sim_graph_destroy(CUgraph graph);

#endif
