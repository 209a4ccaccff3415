#include "allgather/allgather.h"

#include "coll_gpu/call/call.h"
#include "coll_gpu/plan/plan.h"

static void describe(coll_gpu_call_t *call)
{
    if (coll_gpu_call_in_place(call)) {
        coll_gpu_call_reads(call, COLL_GPU_RECV, call->members->rank, 1);
    } else {
        coll_gpu_call_reads(call, COLL_GPU_SEND, 0, 1);
    }
    coll_gpu_call_writes(call, COLL_GPU_RECV, 0, call->members->peers);
}

static void describe_neighborhood(coll_gpu_call_t *call)
{
    /* The block that a rank sends to all its neighbors is one block, however many they are. */
    call->buffer[COLL_GPU_SEND].blocks = call->buffer[COLL_GPU_SEND].blocks > 0;
    coll_gpu_call_exchanges_with_neighbors(call);
}

/* A block is read once, however many ranks get it. */
static void spread(coll_gpu_plan_t *plan, int rank, int executor)
{
    coll_gpu_plan_read(plan, rank, 0);
    coll_gpu_plan_write_ranks(plan, 0, plan->size, rank);
    coll_gpu_plan_close(plan, COLL_GPU_FAN, executor);
}

static void small(coll_gpu_plan_t *plan)
{
    for (int rank = 0; rank < plan->size; rank++) {
        spread(plan, rank, COLL_GPU_ALONE);
    }
}

/* Each GPU pushes the blocks of its own ranks. */
static void large(coll_gpu_plan_t *plan)
{
    for (int rank = 0; rank < plan->size; rank++) {
        spread(plan, rank, rank);
    }
}

static const coll_gpu_algorithm_t algorithms[] = COLL_GPU_SMALL_AND_LARGE(small, large);

const coll_gpu_collective_t coll_gpu_allgather = {.id = COLL_GPU_ID_allgather,
                                                  .describe = describe,
                                                  .algorithms = algorithms,
                                                  .senders = COLL_GPU_FROM_ALL};

/* Not varying: every rank knows every block's size. */
const coll_gpu_collective_t coll_gpu_allgatherv = {
    .id = COLL_GPU_ID_allgatherv, .describe = describe, .algorithms = algorithms};

const coll_gpu_collective_t coll_gpu_neighbor_allgather = {
    .id = COLL_GPU_ID_neighbor_allgather, .describe = describe_neighborhood, .neighborhood = true};

const coll_gpu_collective_t coll_gpu_neighbor_allgatherv = {
    .id = COLL_GPU_ID_neighbor_allgatherv, .describe = describe_neighborhood, .neighborhood = true};
