/* Graphs of one kernel node. An instance keeps its own copy of the node's arguments. */
#include "kernel.h"

#include <stdlib.h>
#include <string.h>

struct CUgraphNode_st {
    CUDA_KERNEL_NODE_PARAMS params;
    void *arguments[CUDA_SIM_MAX_PARAMS];
};

struct CUgraph_st {
    sim_object_t head;
    struct CUgraphNode_st node;
};

struct CUgraphExec_st {
    sim_object_t head;
    CUgraph graph;
    struct CUgraphNode_st node;
};

static void clear(CUgraphNode node)
{
    for (int i = 0; i < CUDA_SIM_MAX_PARAMS; i++) {
        free(node->arguments[i]);
    }
    *node = (struct CUgraphNode_st){0};
}

static CUresult set(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS *params)
{
    SIM_REQUIRE(params && params->kernelParams);
    SIM_TRY(sim_object_status(params->func));
    clear(node);
    node->params = *params;
    node->params.kernelParams = node->arguments;

    const size_t *sizes = params->func->twin->param_sizes;
    for (int i = 0; i < CUDA_SIM_MAX_PARAMS && sizes[i]; i++) {
        node->arguments[i] = memcpy(sim_calloc(sizes[i]), params->kernelParams[i], sizes[i]);
    }
    return CUDA_SUCCESS;
}

CUgraph sim_graph_new(CUcontext context)
{
    return sim_object_new(context, sizeof(struct CUgraph_st));
}

CUresult sim_graph_add(CUgraph graph, const CUDA_KERNEL_NODE_PARAMS *params)
{
    return graph->node.params.func ? CUDA_ERROR_NOT_SUPPORTED : set(&graph->node, params);
}

void sim_graph_destroy(CUgraph graph)
{
    clear(&graph->node);
    graph->head.destroyed = true;
}

CUresult cuGraphCreate(CUgraph *phGraph, unsigned flags)
{
    SIM_ENTER(SIM_NEED_CONTEXT);
    SIM_REQUIRE(phGraph && !flags);
    *phGraph = sim_graph_new(call.context);
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph hGraph)
{
    SIM_ENTER(SIM_NEED_INIT);
    SIM_TRY(sim_object_status(hGraph));
    sim_graph_destroy(hGraph);
    return CUDA_SUCCESS;
}

CUresult cuGraphAddKernelNode(CUgraphNode *phGraphNode, CUgraph hGraph,
                              const CUgraphNode *dependencies, size_t numDependencies,
                              const CUDA_KERNEL_NODE_PARAMS *nodeParams)
{
    SIM_ENTER(SIM_NEED_CONTEXT);
    SIM_TRY(sim_object_status(hGraph));
    SIM_REQUIRE(phGraphNode);
    if (dependencies || numDependencies) {
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    *phGraphNode = &hGraph->node;
    return sim_graph_add(hGraph, nodeParams);
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *phGraphExec, CUgraph hGraph,
                                     unsigned long long flags)
{
    SIM_ENTER(SIM_NEED_CONTEXT);
    SIM_TRY(sim_object_status(hGraph));
    SIM_REQUIRE(phGraphExec);
    if (!hGraph->node.params.func || flags) {
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    *phGraphExec = sim_object_new(call.context, sizeof **phGraphExec);
    (*phGraphExec)->graph = hGraph;
    return set(&(*phGraphExec)->node, &hGraph->node.params);
}

CUresult cuGraphExecDestroy(CUgraphExec hGraphExec)
{
    SIM_ENTER(SIM_NEED_INIT);
    SIM_TRY(sim_object_status(hGraphExec));
    clear(&hGraphExec->node);
    hGraphExec->head.destroyed = true;
    return CUDA_SUCCESS;
}

CUresult cuGraphExecKernelNodeSetParams(CUgraphExec hGraphExec, CUgraphNode hNode,
                                        const CUDA_KERNEL_NODE_PARAMS *nodeParams)
{
    SIM_ENTER(SIM_NEED_CONTEXT);
    SIM_TRY(sim_object_status(hGraphExec));
    SIM_TRY(sim_object_status(hGraphExec->graph));
    SIM_REQUIRE(hNode == &hGraphExec->graph->node);
    return set(&hGraphExec->node, nodeParams);
}

CUresult cuGraphLaunch(CUgraphExec hGraphExec, CUstream hStream)
{
    SIM_ENTER(SIM_NEED_CONTEXT);
    SIM_TRY(sim_object_status(hGraphExec));
    return sim_kernel_launch(&hGraphExec->node.params, hStream);
}
