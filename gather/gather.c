#include "coll_gpu/call/call.h"
#include "coll_gpu/plan/plan.h"
#include "coll_gpu/plan/schedules.h"

static void describe(coll_gpu_call_t *call)
{
    call->root_keeps_block = true;
    if (coll_gpu_call_is_root(call)) {
        coll_gpu_call_writes(call, COLL_GPU_RECV, 0, call->members->peers);
    }
    if (coll_gpu_call_has_part(call)) {
        int own = coll_gpu_call_in_place(call) ? call->members->rank : 0;

        coll_gpu_call_reads(call, coll_gpu_call_input(call), own, 1);
    }
}

/* Each GPU pushes the blocks of its own ranks. */
static void collect(coll_gpu_plan_t *plan)
{
    for (int rank = 0; rank < plan->size; rank++) {
        coll_gpu_plan_copy(plan, rank, 0, plan->root, rank, rank);
    }
}

static const coll_gpu_algorithm_t algorithms[] = COLL_GPU_SMALL_AND_LARGE(collect, 0);
COLL_GPU_DEFINE(gather, describe, algorithms, .network = &coll_gpu_network_gather);
COLL_GPU_DEFINE(gatherv, describe, algorithms, .network = &coll_gpu_network_gather,
                .sizes = COLL_GPU_VARYING);
