#include "bcast/bcast.h"

#include "coll_gpu/call/call.h"
#include "coll_gpu/plan/plan.h"

/* The one buffer is passed as the receive buffer. */
static void describe(coll_gpu_call_t *call)
{
    if (coll_gpu_call_is_root(call)) {
        coll_gpu_call_reads(call, COLL_GPU_RECV, 0, 1);
    } else if (coll_gpu_call_has_part(call)) {
        coll_gpu_call_writes(call, COLL_GPU_RECV, 0, 1);
    }
}

/* The root's data is read once, however many ranks get it. */
static void spread(coll_gpu_plan_t *plan, int executor)
{
    coll_gpu_plan_read(plan, plan->root, 0);
    coll_gpu_plan_write_ranks(plan, 0, plan->root, 0);
    coll_gpu_plan_write_ranks(plan, plan->root + 1, plan->size, 0);
    coll_gpu_plan_close(plan, COLL_GPU_FAN, executor);
}

static void small(coll_gpu_plan_t *plan)
{
    spread(plan, COLL_GPU_ALONE);
}

/* Each GPU fetches a slice and hands it to all, which spares the root's links. */
static void large(coll_gpu_plan_t *plan)
{
    spread(plan, COLL_GPU_SLICED);
}

const coll_gpu_collective_t coll_gpu_bcast = {
    .id = COLL_GPU_ID_bcast, .describe = describe, .algorithm = {small, large}};
