#include "coll_gpu/call/call.h"
#include "coll_gpu/plan/plan.h"
#include "coll_gpu/plan/schedules.h"

static void describe(coll_gpu_call_t *call)
{
    int own = coll_gpu_call_in_place(call) ? call->members->rank : 0;

    coll_gpu_call_reads(call, coll_gpu_call_input(call), own, 1);
    coll_gpu_call_writes(call, COLL_GPU_RECV, 0, call->members->peers);
}

/* A block crosses to one rank of each other GPU, and goes from there to the rest. */
static void spread_by_gpu(coll_gpu_plan_t *plan)
{
    for (int rank = 0; rank < plan->size; rank++) {
        coll_gpu_plan_read(plan, rank, 0);
        for (int to = 0; to < plan->size; to++) {
            if (plan->gpu_of[to] == plan->gpu_of[rank] || coll_gpu_plan_leads(plan, to)) {
                coll_gpu_plan_write(plan, to, rank);
            }
        }
        coll_gpu_plan_close(plan, COLL_GPU_FAN, rank);
    }
    coll_gpu_plan_next_stage(plan);
    for (int leader = 0; leader < plan->size; leader++) {
        if (!coll_gpu_plan_leads(plan, leader)) {
            continue;
        }
        for (int rank = 0; rank < plan->size; rank++) {
            if (plan->gpu_of[rank] != plan->gpu_of[leader]) {
                coll_gpu_plan_read_target(plan, leader, rank);
                coll_gpu_plan_write_same_gpu(plan, leader, rank);
                coll_gpu_plan_close(plan, COLL_GPU_FAN, leader);
            }
        }
    }
}

/* A block is read once, however many ranks get it. Each GPU pushes the blocks of its own ranks. */
static void spread(coll_gpu_plan_t *plan)
{
    if (plan->by_gpu) {
        spread_by_gpu(plan);
        return;
    }
    for (int rank = 0; rank < plan->size; rank++) {
        coll_gpu_plan_read(plan, rank, 0);
        coll_gpu_plan_write_ranks(plan, 0, plan->size, rank);
        coll_gpu_plan_close(plan, COLL_GPU_FAN, rank);
    }
}

static const coll_gpu_algorithm_t algorithms[] = COLL_GPU_SMALL_AND_LARGE(spread, 2);
COLL_GPU_DEFINE(allgather, describe, algorithms, .network = &coll_gpu_network_allgather,
                .all_pairs = true);
COLL_GPU_DEFINE(allgatherv, describe, algorithms, .network = &coll_gpu_network_allgather,
                .all_pairs = true, .sizes = COLL_GPU_UNEVEN);
