#include "allreduce/allreduce.h"

#include "coll_gpu/call/call.h"
#include "coll_gpu/plan/plan.h"

static void describe(coll_gpu_call_t *call)
{
    coll_gpu_call_reads(call, coll_gpu_call_input(call), 0, 1);
    coll_gpu_call_writes(call, COLL_GPU_RECV, 0, 1);
}

/* Each element is computed once and written to all, so every rank gets the same bits. */
static void combine(coll_gpu_plan_t *plan, int executor)
{
    coll_gpu_plan_read_ranks(plan, 0, plan->size, 0);
    coll_gpu_plan_write_ranks(plan, 0, plan->size, 0);
    coll_gpu_plan_close(plan, COLL_GPU_FAN, executor);
}

static void small(coll_gpu_plan_t *plan)
{
    combine(plan, COLL_GPU_ALONE);
}

/* A reduce-scatter and an allgather among the GPUs, in one pass. */
static void large(coll_gpu_plan_t *plan)
{
    combine(plan, COLL_GPU_SLICED);
}

const coll_gpu_collective_t coll_gpu_allreduce = {
    .id = COLL_GPU_ID_allreduce, .describe = describe, .algorithm = {small, large}};
