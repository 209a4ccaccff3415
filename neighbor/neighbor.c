/*
 * The neighborhood collectives. A rank has a block for each edge, and its layout names the rank at
 * the other end. So the plan needs no picture of the whole topology.
 */
#include <string.h>

#include "coll_gpu/call/call.h"
#include "coll_gpu/plan/plan.h"

static void describe_alltoall(coll_gpu_call_t *call)
{
    const int *count = call->members->neighbors->count;

    coll_gpu_call_reads(call, COLL_GPU_SEND, 0, count[COLL_GPU_SEND]);
    coll_gpu_call_writes(call, COLL_GPU_RECV, 0, count[COLL_GPU_RECV]);
}

/* The block that a rank sends to all its neighbors is one block, however many they are. */
static void describe_allgather(coll_gpu_call_t *call)
{
    const coll_gpu_neighbors_t *neighbors = call->members->neighbors;
    bool has_receiver = false;

    for (int i = 0; i < neighbors->count[COLL_GPU_SEND]; i++) {
        has_receiver |= neighbors->rank[COLL_GPU_SEND][i] != MPI_PROC_NULL;
    }
    call->buffer[COLL_GPU_SEND].absent = NULL;
    coll_gpu_call_reads(call, COLL_GPU_SEND, 0, has_receiver);
    coll_gpu_call_writes(call, COLL_GPU_RECV, 0, neighbors->count[COLL_GPU_RECV]);
}

static int blocks_of(const coll_gpu_plan_t *plan, int rank, int side)
{
    return plan->layout[rank]->side[side].blocks;
}

static int neighbor_of(const coll_gpu_plan_t *plan, coll_gpu_ref_t ref)
{
    return coll_gpu_buffer_layout_block(plan->layout[ref.rank], ref.side, ref.block)->neighbor;
}

/* The sender's next block for the receiver, from `block` on; or one that it lacks. */
static int next_block_for(const coll_gpu_plan_t *plan, int to, coll_gpu_ref_t source)
{
    while (source.block < blocks_of(plan, source.rank, COLL_GPU_SOURCE) &&
           neighbor_of(plan, source) != to) {
        source.block++;
    }
    return source.block;
}

/* Repeated edges match in order, as messages do. Each GPU pulls the blocks of its own ranks. */
static void follow_edges(coll_gpu_plan_t *plan, bool one_block)
{
    for (int to = 0; to < plan->size; to++) {
        int matched[plan->size]; /* by sender: its blocks below this are done with */

        memset(matched, 0, sizeof matched);
        for (int block = 0; block < blocks_of(plan, to, COLL_GPU_TARGET); block++) {
            int from = neighbor_of(plan, COLL_GPU_TARGET_OF(to, block));
            if (from >= 0) {
                int sent = one_block ? 0
                           : plan->by_direction
                               ? block ^ 1
                               : next_block_for(plan, to, COLL_GPU_SOURCE_OF(from, matched[from]));

                matched[from] = sent + 1;
                coll_gpu_plan_copy(plan, from, sent, to, block, to);
            }
        }
    }
}

static void exchange(coll_gpu_plan_t *plan)
{
    follow_edges(plan, false);
}

static void spread(coll_gpu_plan_t *plan)
{
    follow_edges(plan, true);
}

static const coll_gpu_algorithm_t alltoalls[] = COLL_GPU_SMALL_AND_LARGE(exchange, 0);
static const coll_gpu_algorithm_t allgathers[] = COLL_GPU_SMALL_AND_LARGE(spread, 0);

#define DEFINE(name, describe, algorithms)                                                         \
    COLL_GPU_DEFINE(name, describe, algorithms, .sizes = COLL_GPU_VARYING, .all_pairs = true,      \
                    .neighborhood = true)

DEFINE(neighbor_allgather, describe_allgather, allgathers);
DEFINE(neighbor_allgatherv, describe_allgather, allgathers);
DEFINE(neighbor_alltoall, describe_alltoall, alltoalls);
DEFINE(neighbor_alltoallv, describe_alltoall, alltoalls);
DEFINE(neighbor_alltoallw, describe_alltoall, alltoalls);
