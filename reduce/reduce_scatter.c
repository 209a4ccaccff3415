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

/* Block 0 first, and then round the ring, so that no link takes two results at once. */
static int nth_in_place(const coll_gpu_plan_t *plan, int nth)
{
    int rank = (plan->partition + nth) % plan->size;

    return nth == 0 ? 0 : rank == 0 ? plan->partition : rank;
}

/*
 * Each GPU reduces the blocks of its own ranks. But in place, every result lands on a rank's block
 * 0, so that block is reduced first; and since a fence holds for one executor only, each takes the
 * same slice of every block. A result that would reach past block 0 has a banked target, and lands
 * after the plan has run.
 */
static void combine(coll_gpu_plan_t *plan)
{
    bool in_place = coll_gpu_plan_any_in_place(plan);

    coll_gpu_plan_sum_within_gpus(plan, plan->size, COLL_GPU_STAGING);
    for (int i = 0; i < plan->size; i++) {
        int rank = in_place ? nth_in_place(plan, i) : i;

        coll_gpu_plan_read_sums(plan, rank, COLL_GPU_STAGING);
        coll_gpu_plan_write(plan, rank, 0);
        coll_gpu_plan_close(plan, COLL_GPU_FAN, in_place ? COLL_GPU_SLICED : rank);
        if (in_place && rank == 0) {
            coll_gpu_plan_fence(plan);
        }
    }
}

static const coll_gpu_algorithm_t algorithms[] = COLL_GPU_SMALL_AND_LARGE(combine, 2);
COLL_GPU_DEFINE(reduce_scatter, describe, algorithms, .network = &coll_gpu_network_reduce_scatter,
                .all_pairs = true, .sums_in_banks = true, .sizes = COLL_GPU_UNEVEN);
COLL_GPU_DEFINE(reduce_scatter_block, describe_block, algorithms,
                .network = &coll_gpu_network_reduce_scatter, .all_pairs = true,
                .sums_in_banks = true);
