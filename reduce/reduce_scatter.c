#include "coll_gpu/call/call.h"
#include "coll_gpu/plan/plan.h"
#include "coll_gpu/plan/schedules.h"

static void describe_block(coll_gpu_call_t *call)
{
    coll_gpu_call_reads(call, coll_gpu_call_input(call), 0, call->members->size);
    coll_gpu_call_writes(call, COLL_GPU_RECV, 0, 1);
}

/* The counts are passed with both buffers, and kept with the one that is the input. */
static void describe(coll_gpu_call_t *call)
{
    coll_gpu_buffer_t *recv = &call->buffer[COLL_GPU_RECV];
    size_t count = coll_gpu_buffer_count(recv, call->members->rank);

    coll_gpu_call_reads(call, coll_gpu_call_input(call), 0, call->members->size);
    call->buffer[coll_gpu_call_in_place(call) ? COLL_GPU_SEND : COLL_GPU_RECV].counts = NULL;
    if (count > 0) {
        recv->count = count;
        coll_gpu_call_writes(call, COLL_GPU_RECV, 0, 1);
        call->view[COLL_GPU_TARGET].count = count;
        call->banks_target = coll_gpu_call_in_place(call) && count > coll_gpu_buffer_count(recv, 0);
    }
}

static void combine(coll_gpu_plan_t *plan, int rank, int executor)
{
    coll_gpu_plan_read_ranks(plan, 0, plan->size, rank);
    coll_gpu_plan_write(plan, rank, 0);
    coll_gpu_plan_close(plan, COLL_GPU_FAN, executor);
}

/*
 * In place, every result lands on a rank's block 0, so that block is reduced first. A result that
 * would reach past block 0 has a banked target, and lands after the plan has run.
 */
static void combine_all(coll_gpu_plan_t *plan, int executor)
{
    combine(plan, 0, executor);
    if (coll_gpu_plan_any_in_place(plan)) {
        coll_gpu_plan_fence(plan);
    }
    for (int rank = 1; rank < plan->size; rank++) {
        combine(plan, rank, executor);
    }
}

static void small(coll_gpu_plan_t *plan)
{
    combine_all(plan, COLL_GPU_ALONE);
}

/*
 * Each GPU reduces the blocks of its own ranks. A fence holds for one executor only, so in place
 * each takes the same slice of every block.
 */
static void large(coll_gpu_plan_t *plan)
{
    if (coll_gpu_plan_any_in_place(plan)) {
        combine_all(plan, COLL_GPU_SLICED);
        return;
    }
    for (int rank = 0; rank < plan->size; rank++) {
        combine(plan, rank, rank);
    }
}

static const coll_gpu_algorithm_t algorithms[] = COLL_GPU_SMALL_AND_LARGE(small, large);
COLL_GPU_DEFINE(reduce_scatter, describe, algorithms, .network = &coll_gpu_network_reduce_scatter,
                .sizes = COLL_GPU_UNEVEN);
COLL_GPU_DEFINE(reduce_scatter_block, describe_block, algorithms,
                .network = &coll_gpu_network_reduce_scatter);
