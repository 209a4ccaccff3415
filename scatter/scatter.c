#include "scatter/scatter.h"

#include "coll_gpu/call/call.h"
#include "coll_gpu/plan/plan.h"

static void describe(coll_gpu_call_t *call)
{
    if (coll_gpu_call_is_root(call)) {
        coll_gpu_call_reads(call, COLL_GPU_SEND, 0, call->members->peers);
        call->keeps_block = true;
        call->kept_block = call->members->rank;
    }
    if (coll_gpu_call_has_part(call) && call->buffer[COLL_GPU_RECV].base != MPI_IN_PLACE) {
        coll_gpu_call_writes(call, COLL_GPU_RECV, 0, 1);
    }
}

static void deliver(coll_gpu_plan_t *plan, int rank, int executor)
{
    /* A root that works in place has no target. */
    if (plan->party[rank]->side[COLL_GPU_TARGET].blocks > 0) {
        coll_gpu_plan_copy(plan, plan->root, rank, rank, 0, executor);
    }
}

static void small(coll_gpu_plan_t *plan)
{
    for (int rank = 0; rank < plan->size; rank++) {
        deliver(plan, rank, COLL_GPU_ALONE);
    }
}

/* Each GPU pulls the blocks of its own ranks. */
static void large(coll_gpu_plan_t *plan)
{
    for (int rank = 0; rank < plan->size; rank++) {
        deliver(plan, rank, rank);
    }
}

const coll_gpu_collective_t coll_gpu_scatter = {
    .id = COLL_GPU_ID_scatter, .describe = describe, .algorithm = {small, large}};

const coll_gpu_collective_t coll_gpu_scatterv = {
    .id = COLL_GPU_ID_scatterv, .describe = describe, .algorithm = {small, large}, .varying = true};
