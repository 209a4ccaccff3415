/* Graphs that are chains. An executable copies the graph's nodes, and a launch queues copies. */
#include "graph.h"

#include "kernel.h"

#include <stdlib.h>

struct CUgraphNode_st {
    sim_work_t *work;
    CUgraphNode original; /* in an executable: the graph's node */
    CUgraphNode next;
};

typedef struct chain {
    sim_object_t head;
    CUgraphNode first;
    CUgraphNode last;
    sim_reference_t *references;
} chain_t;

struct CUgraph_st {
    chain_t chain;
};

struct CUgraphExec_st {
    chain_t chain;
    CUgraph graph;
    sim_mark_t launched; /* the end of the latest launch */
};

typedef struct end_work {
    sim_work_t work;
    sim_reference_t *references;
} end_work_t;

static CUgraphNode append(chain_t *chain, sim_work_t *work)
{
    CUgraphNode node = sim_calloc(sizeof *node);
    node->work = work;
    *(chain->first ? &chain->last->next : &chain->first) = node;
    chain->last = node;
    return node;
}

static void free_nodes(sim_object_t *head)
{
    chain_t *chain = (chain_t *)head;

    for (CUgraphNode node = chain->first, next; node; node = next) {
        next = node->next;
        free(node->work);
        free(node);
    }
    chain->first = NULL;
}

static void destroy(chain_t *chain)
{
    free_nodes(&chain->head);
    sim_references_release(chain->references);
    chain->references = NULL;
    chain->head.destroyed = true;
}

static void *new_chain(CUcontext context, size_t size)
{
    sim_object_t *object = sim_object_new(context, size);
    object->release = free_nodes;
    return object;
}

CUgraph sim_graph_new(CUcontext context)
{
    return new_chain(context, sizeof(struct CUgraph_st));
}

void sim_graph_append(CUgraph graph, sim_work_t *work)
{
    append(&graph->chain, work);
}

void sim_graph_destroy(CUgraph graph)
{
    destroy(&graph->chain);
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
    if (dependencies || numDependencies || hGraph->chain.first) {
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    sim_work_t *work;
    SIM_TRY(sim_kernel_work(nodeParams, &work));
    *phGraphNode = append(&hGraph->chain, work);
    return CUDA_SUCCESS;
}

CUresult cuGraphRetainUserObject(CUgraph graph, CUuserObject object, unsigned count, unsigned flags)
{
    SIM_ENTER(SIM_NEED_INIT);
    SIM_TRY(sim_object_status(graph));
    SIM_REQUIRE(!(flags & ~CU_GRAPH_USER_OBJECT_MOVE));
    return sim_references_add(&graph->chain.references, object, count, flags != 0);
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *phGraphExec, CUgraph hGraph,
                                     unsigned long long flags)
{
    SIM_ENTER(SIM_NEED_CONTEXT);
    SIM_TRY(sim_object_status(hGraph));
    SIM_REQUIRE(phGraphExec);
    if (flags) {
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    CUgraphExec executable = new_chain(call.context, sizeof *executable);
    executable->graph = hGraph;
    executable->chain.references = sim_references_copy(hGraph->chain.references);
    for (CUgraphNode node = hGraph->chain.first; node; node = node->next) {
        append(&executable->chain, sim_work_copy(node->work))->original = node;
    }
    *phGraphExec = executable;
    return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec hGraphExec)
{
    SIM_ENTER(SIM_NEED_INIT);
    SIM_TRY(sim_object_status(hGraphExec));
    destroy(&hGraphExec->chain);
    return CUDA_SUCCESS;
}

CUresult cuGraphExecKernelNodeSetParams(CUgraphExec hGraphExec, CUgraphNode hNode,
                                        const CUDA_KERNEL_NODE_PARAMS *nodeParams)
{
    SIM_ENTER(SIM_NEED_CONTEXT);
    SIM_TRY(sim_object_status(hGraphExec));
    SIM_TRY(sim_object_status(hGraphExec->graph));
    CUgraphNode node = hGraphExec->chain.first;
    while (node && node->original != hNode) {
        node = node->next;
    }
    SIM_REQUIRE(node);
    sim_work_t *work;
    SIM_TRY(sim_kernel_work(nodeParams, &work));
    free(node->work);
    node->work = work;
    return CUDA_SUCCESS;
}

static void end_launch(sim_work_t *work)
{
    sim_references_release(((end_work_t *)work)->references);
}

CUresult cuGraphLaunch(CUgraphExec hGraphExec, CUstream hStream)
{
    SIM_ENTER(SIM_NEED_CONTEXT);
    SIM_TRY(sim_object_status(hGraphExec));
    SIM_TRY(sim_stream_resolve(&hStream));
    if (hGraphExec->launched.stream && hGraphExec->launched.stream != hStream) {
        sim_stream_await(hStream, hGraphExec->launched);
    }
    for (CUgraphNode node = hGraphExec->chain.first; node; node = node->next) {
        SIM_TRY(sim_stream_add(hStream, sim_work_copy(node->work)));
    }
    if (hGraphExec->chain.references) {
        end_work_t *end = sim_work_new(NULL, sizeof *end);
        end->work.is_marker = true;
        end->work.finish = end_launch;
        end->references = sim_references_copy(hGraphExec->chain.references);
        sim_stream_submit(hStream, &end->work);
    }
    hGraphExec->launched = sim_stream_end(hStream);
    return sim_launch_end(hStream);
}
