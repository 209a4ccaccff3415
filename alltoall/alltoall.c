#include "coll_gpu/call/call.h"
#include "coll_gpu/plan/plan.h"
#include "coll_gpu/plan/schedules.h"

static void describe(coll_gpu_call_t *call)
{
    coll_gpu_call_reads(call, coll_gpu_call_input(call), 0, call->members->peers);
    coll_gpu_call_writes(call, COLL_GPU_RECV, 0, call->members->peers);
}

/* In place, each of two blocks is the other's target, so one move must read both first. */
static void swap(coll_gpu_plan_t *plan, int a, int b, int executor)
{
    coll_gpu_plan_read(plan, a, b);
    coll_gpu_plan_read(plan, b, a);
    coll_gpu_plan_write(plan, b, a);
    coll_gpu_plan_write(plan, a, b);
    coll_gpu_plan_close(plan, COLL_GPU_CHAIN, executor);
}

/* Each rank makes the swaps with the half of the ranks that follow it, in a ring. */
static bool makes_swap(int rank, int other, int size)
{
    int twice_ahead = 2 * (other > rank ? other - rank : other - rank + size);

    return twice_ahead < size || (twice_ahead == size && rank < other);
}

/*
 * Each GPU pulls the blocks of its own ranks. A kernel takes its moves in order, so each GPU begins
 * with itself and goes round the ring: at any moment they all read from different ones.
 */
static void exchange(coll_gpu_plan_t *plan)
{
    if (coll_gpu_plan_transpose(plan)) {
        return;
    }
    bool in_place = coll_gpu_plan_any_in_place(plan);

    for (int to = 0; to < plan->size; to++) {
        int from = plan->alone ? 0 : coll_gpu_plan_leader(plan, to);

        for (int i = 0; i < plan->size; i++, from = from + 1 < plan->size ? from + 1 : 0) {
            if (!in_place || from == to) {
                coll_gpu_plan_copy(plan, from, to, to, from, to);
            } else if (makes_swap(to, from, plan->size)) {
                swap(plan, from, to, to);
            }
        }
    }
}

static const coll_gpu_algorithm_t algorithms[] = COLL_GPU_SMALL_AND_LARGE(exchange, 0);
COLL_GPU_DEFINE(alltoall, describe, algorithms, .network = &coll_gpu_network_alltoall,
                .all_pairs = true);
COLL_GPU_DEFINE(alltoallv, describe, algorithms, .network = &coll_gpu_network_alltoall,
                .all_pairs = true, .sizes = COLL_GPU_VARYING);
COLL_GPU_DEFINE(alltoallw, describe, algorithms, .network = &coll_gpu_network_alltoall,
                .all_pairs = true, .sizes = COLL_GPU_VARYING);
