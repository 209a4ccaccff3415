#include "coll_gpu/call/call.h"
#include "coll_gpu/plan/plan.h"
#include "coll_gpu/plan/schedules.h"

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

static bool leads_another_gpu(const coll_gpu_plan_t *plan, int rank)
{
    return coll_gpu_plan_leads(plan, rank) && plan->gpu_of[rank] != plan->gpu_of[plan->root];
}

/* The data crosses to one rank of each GPU, and goes from there to the others. */
static void spread_by_gpu(coll_gpu_plan_t *plan)
{
    coll_gpu_plan_read(plan, plan->root, 0);
    for (int rank = 0; rank < plan->size; rank++) {
        if (leads_another_gpu(plan, rank)) {
            coll_gpu_plan_write(plan, rank, 0);
        }
    }
    coll_gpu_plan_close(plan, COLL_GPU_FAN, COLL_GPU_SLICED_AWAY);
    coll_gpu_plan_next_stage(plan);
    for (int rank = 0; rank < plan->size; rank++) {
        if (rank == plan->root) {
            coll_gpu_plan_read(plan, rank, 0);
        } else if (leads_another_gpu(plan, rank)) {
            coll_gpu_plan_read_target(plan, rank, 0);
        } else {
            continue;
        }
        coll_gpu_plan_write_same_gpu(plan, rank, 0);
        coll_gpu_plan_close(plan, COLL_GPU_FAN, rank);
    }
}

/* Each other GPU fetches a slice and hands it to all, so the root's sends each byte once. */
static void known(coll_gpu_plan_t *plan)
{
    if (plan->by_gpu) {
        spread_by_gpu(plan);
    } else {
        spread(plan, COLL_GPU_SLICED_AWAY);
    }
}

/* The lowest receiver on the same GPU as this one. */
static int first_receiver(const coll_gpu_plan_t *plan, int receiver)
{
    int first = 0;

    while (first == plan->root || plan->gpu_of[first] != plan->gpu_of[receiver]) {
        first++;
    }
    return first;
}

static void hand_on(coll_gpu_plan_t *plan, int first)
{
    coll_gpu_plan_read_target(plan, first, 0);
    for (int rank = first + 1; rank < plan->size; rank++) {
        if (rank != plan->root && plan->gpu_of[rank] == plan->gpu_of[first]) {
            coll_gpu_plan_write(plan, rank, 0);
        }
    }
    coll_gpu_plan_close(plan, COLL_GPU_FAN, first);
}

/* One receiver on each GPU gets the data, and only then hands it on to the others there. */
static void sequential(coll_gpu_plan_t *plan)
{
    if (plan->pulling) {
        spread(plan, COLL_GPU_ALONE); /* the root's bank is all that a receiver can reach */
        return;
    }
    for (int level = 0; level < 2; level++) {
        for (int rank = 0; rank < plan->size; rank++) {
            if (rank == plan->root || first_receiver(plan, rank) != rank) {
                continue;
            }
            if (level == 0) {
                coll_gpu_plan_copy(plan, plan->root, 0, rank, 0, rank);
            } else {
                hand_on(plan, rank);
            }
        }
        coll_gpu_plan_fence(plan);
    }
}

/* From whoever holds the data, to the ranks whose turn it is. */
static void unknown(coll_gpu_plan_t *plan)
{
    if (plan->holder == plan->root) {
        coll_gpu_plan_read(plan, plan->root, 0);
    } else {
        coll_gpu_plan_read_target(plan, plan->holder, 0);
    }
    for (int rank = 0; rank < plan->size; rank++) {
        if (coll_gpu_plan_serves(plan, rank)) {
            coll_gpu_plan_write(plan, rank, 0);
        }
    }
    coll_gpu_plan_close(plan, COLL_GPU_FAN, COLL_GPU_ALONE);
}

static const coll_gpu_algorithm_t algorithms[] = {
    {"small_known", COLL_GPU_SMALL, COLL_GPU_TOGETHER, known, 0},
    {"small_unknown", COLL_GPU_SMALL, COLL_GPU_PAIRWISE, unknown, 0},
    {"small_sequential", COLL_GPU_SMALL, COLL_GPU_FRUGAL, sequential, 0},
    {"large_known", COLL_GPU_LARGE, COLL_GPU_TOGETHER, known, 2},
    {"large_unknown", COLL_GPU_LARGE, COLL_GPU_PAIRWISE, unknown, 0},
    {"large_sequential", COLL_GPU_LARGE, COLL_GPU_FRUGAL, sequential, 0},
    {0}};

COLL_GPU_DEFINE(bcast, describe, algorithms, .network = &coll_gpu_network_bcast);
