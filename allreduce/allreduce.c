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

/* The last two serve the types and ops that the kernels lack. */
static const coll_gpu_algorithm_t algorithms[] = {
    {"small", COLL_GPU_SMALL, COLL_GPU_TOGETHER, small},
    {"large", COLL_GPU_LARGE, COLL_GPU_TOGETHER, large},
    {"small_extra_topo", COLL_GPU_SMALL, COLL_GPU_STAGED, NULL},
    {"large_extra_topo", COLL_GPU_LARGE, COLL_GPU_ON_HOST, large},
    {0}};

const coll_gpu_collective_t coll_gpu_allreduce = {.id = COLL_GPU_ID_allreduce,
                                                  .describe = describe,
                                                  .algorithms = algorithms,
                                                  .senders = COLL_GPU_FROM_ALL};
