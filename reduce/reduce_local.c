#include "coll_gpu/call/call.h"
#include "coll_gpu/plan/plan.h"

static void describe(coll_gpu_call_t *call)
{
    coll_gpu_call_reads(call, COLL_GPU_SEND, 0, 1);
    coll_gpu_call_writes(call, COLL_GPU_RECV, 0, 1);
    call->reads_target = true;
}

/* There is one rank, so the bins differ only in their grid. */
static void accumulate(coll_gpu_plan_t *plan)
{
    coll_gpu_plan_read(plan, 0, 0);
    coll_gpu_plan_read_target(plan, 0, 0);
    coll_gpu_plan_write(plan, 0, 0);
    coll_gpu_plan_close(plan, COLL_GPU_FAN, COLL_GPU_ALONE);
}

static const coll_gpu_algorithm_t algorithms[] = COLL_GPU_SMALL_AND_LARGE(accumulate, 0);
COLL_GPU_DEFINE(reduce_local, describe, algorithms, .sizes = COLL_GPU_EVEN);
