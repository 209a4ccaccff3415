#include "coll_gpu/call/call.h"
#include "coll_gpu/plan/plan.h"
#include "coll_gpu/plan/schedules.h"

static void describe(coll_gpu_call_t *call)
{
    call->root_keeps_block = true;
    call->kept_block = call->root;
    if (coll_gpu_call_is_root(call)) {
        coll_gpu_call_reads(call, COLL_GPU_SEND, 0, call->members->peers);
    }
    if (coll_gpu_call_has_part(call) && call->buffer[COLL_GPU_RECV].base != MPI_IN_PLACE) {
        coll_gpu_call_writes(call, COLL_GPU_RECV, 0, 1);
    }
}

static void deliver(coll_gpu_plan_t *plan, int rank)
{
    /* A root that works in place has no target. */
    if (plan->layout[rank]->side[COLL_GPU_TARGET].blocks > 0) {
        coll_gpu_plan_copy(plan, plan->root, rank, rank, 0, rank);
    }
}

/* Each GPU pulls the blocks of its own ranks. */
static void known(coll_gpu_plan_t *plan)
{
    for (int rank = 0; rank < plan->size; rank++) {
        deliver(plan, rank);
    }
}

static void unknown(coll_gpu_plan_t *plan)
{
    for (int rank = 0; rank < plan->size; rank++) {
        if (coll_gpu_plan_serves(plan, rank)) {
            deliver(plan, rank);
        }
    }
}

/* The ranks on other GPUs come first, then those on the root's, then the root itself. */
static void sequential(coll_gpu_plan_t *plan)
{
    for (int level = 0; level < 3; level++) {
        for (int rank = 0; rank < plan->size; rank++) {
            if ((plan->gpu_of[rank] == plan->gpu_of[plan->root]) + (rank == plan->root) == level) {
                deliver(plan, rank);
            }
        }
        coll_gpu_plan_fence(plan);
    }
}

static const coll_gpu_algorithm_t algorithms[] = {
    {"small_known", COLL_GPU_SMALL, COLL_GPU_TOGETHER, known, 0},
    {"small_unknown", COLL_GPU_SMALL, COLL_GPU_PAIRWISE, unknown, 0},
    {"small_sequential", COLL_GPU_SMALL, COLL_GPU_FRUGAL, sequential, 0},
    {"large", COLL_GPU_LARGE, COLL_GPU_TOGETHER, known, 0},
    {0}};

/* Its bin is known only once all ranks have arrived. */
static const coll_gpu_algorithm_t uneven_algorithms[] = COLL_GPU_SMALL_AND_LARGE(known, 0);
COLL_GPU_DEFINE(scatter, describe, algorithms, .network = &coll_gpu_network_scatter);
COLL_GPU_DEFINE(scatterv, describe, uneven_algorithms, .network = &coll_gpu_network_scatter,
                .sizes = COLL_GPU_VARYING);
