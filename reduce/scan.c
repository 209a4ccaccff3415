#include "coll_gpu/call/call.h"
#include "coll_gpu/plan/plan.h"

static void describe_scan(coll_gpu_call_t *call)
{
    coll_gpu_call_reads(call, coll_gpu_call_input(call), 0, 1);
    coll_gpu_call_writes(call, COLL_GPU_RECV, 0, 1);
}

static void describe_exscan(coll_gpu_call_t *call)
{
    coll_gpu_call_reads(call, coll_gpu_call_input(call), 0, 1);
    if (call->members->rank > 0) {
        coll_gpu_call_writes(call, COLL_GPU_RECV, 0, 1);
    }
}

/* One move gives every prefix. Rank i + `lag` gets the one that ends with rank i. */
static void chain(coll_gpu_plan_t *plan, int lag)
{
    coll_gpu_plan_read_ranks(plan, 0, plan->size - lag, 0);
    coll_gpu_plan_write_ranks(plan, lag, plan->size, 0);
    coll_gpu_plan_close(plan, COLL_GPU_CHAIN, COLL_GPU_SLICED);
}

static void inclusive(coll_gpu_plan_t *plan)
{
    chain(plan, 0);
}

static void exclusive(coll_gpu_plan_t *plan)
{
    chain(plan, 1);
}

static const coll_gpu_algorithm_t scans[] = COLL_GPU_SMALL_AND_LARGE(inclusive, 0);
static const coll_gpu_algorithm_t exscans[] = COLL_GPU_SMALL_AND_LARGE(exclusive, 0);
COLL_GPU_DEFINE(scan, describe_scan, scans, .scans = true);
COLL_GPU_DEFINE(exscan, describe_exscan, exscans, .scans = true);
