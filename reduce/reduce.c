#include "coll_gpu/call/call.h"
#include "coll_gpu/plan/plan.h"
#include "coll_gpu/plan/schedules.h"

static void describe(coll_gpu_call_t *call)
{
    if (coll_gpu_call_has_part(call)) {
        coll_gpu_call_reads(call, coll_gpu_call_input(call), 0, 1);
    }
    if (coll_gpu_call_is_root(call)) {
        coll_gpu_call_writes(call, COLL_GPU_RECV, 0, 1);
    }
}

/*
 * Each GPU but the root's reduces a slice, so that only results come in over the root's link. Where
 * ranks share a GPU, only its sum crosses. That waits in a bank, since they may have no target.
 */
static void combine(coll_gpu_plan_t *plan)
{
    coll_gpu_plan_sum_within_gpus(plan, 1, COLL_GPU_STAGING);
    coll_gpu_plan_read_sums(plan, 0, COLL_GPU_STAGING);
    coll_gpu_plan_write(plan, plan->root, 0);
    coll_gpu_plan_close(plan, COLL_GPU_FAN, COLL_GPU_SLICED_AWAY);
}

static const coll_gpu_algorithm_t algorithms[] = COLL_GPU_SMALL_AND_LARGE(combine, 2);
COLL_GPU_DEFINE(reduce, describe, algorithms, .network = &coll_gpu_network_reduce,
                .sums_in_banks = true);
