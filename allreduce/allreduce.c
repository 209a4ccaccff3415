#include "coll_gpu/call/call.h"
#include "coll_gpu/plan/plan.h"
#include "coll_gpu/plan/schedules.h"

static void describe(coll_gpu_call_t *call)
{
    coll_gpu_call_reads(call, coll_gpu_call_input(call), 0, 1);
    coll_gpu_call_writes(call, COLL_GPU_RECV, 0, 1);
}

static void sum_between_gpus(coll_gpu_plan_t *plan)
{
    coll_gpu_plan_read_sums(plan, 0, COLL_GPU_TARGET);
    for (int rank = 0; rank < plan->size; rank++) {
        if (coll_gpu_plan_leads(plan, rank)) {
            coll_gpu_plan_write(plan, rank, 0);
        }
    }
    coll_gpu_plan_close(plan, COLL_GPU_FAN, COLL_GPU_SLICED);
}

/*
 * Each element is computed once and written to all, so every rank gets the same bits. Sliced, that
 * one move is a reduce-scatter and an allgather among the GPUs. Where ranks share a GPU, its sum
 * goes first to its leader's target, so that only that crosses the links.
 */
static void combine(coll_gpu_plan_t *plan)
{
    if (!plan->by_gpu) {
        coll_gpu_plan_read_ranks(plan, 0, plan->size, 0);
        coll_gpu_plan_write_ranks(plan, 0, plan->size, 0);
        coll_gpu_plan_close(plan, COLL_GPU_FAN, COLL_GPU_SLICED);
        return;
    }
    coll_gpu_plan_sum_within_gpus(plan, 1, COLL_GPU_TARGET);
    sum_between_gpus(plan);
    coll_gpu_plan_next_stage(plan);
    for (int rank = 0; rank < plan->size; rank++) {
        if (coll_gpu_plan_leads(plan, rank)) {
            coll_gpu_plan_read_target(plan, rank, 0);
            coll_gpu_plan_write_same_gpu(plan, rank, 0);
            coll_gpu_plan_close(plan, COLL_GPU_FAN, rank);
        }
    }
}

/* The last two serve the types and ops that the kernels lack. */
static const coll_gpu_algorithm_t algorithms[] = {
    {"small", COLL_GPU_SMALL, COLL_GPU_TOGETHER, combine, 0},
    {"large", COLL_GPU_LARGE, COLL_GPU_TOGETHER, combine, 3},
    {"small_extra_topo", COLL_GPU_SMALL, COLL_GPU_STAGED, NULL, 0},
    {"large_extra_topo", COLL_GPU_LARGE, COLL_GPU_ON_HOST, combine, 0},
    {0}};

COLL_GPU_DEFINE(allreduce, describe, algorithms, .network = &coll_gpu_network_allreduce);
