/*
 * Two rounds through striped banks, as in coll_gpu/operation/striping.c. Each rank has a share, and
 * writes to every bank. A refuser cannot map the banks, and a balker's second copy fails.
 */
#include "world.h"

#include <string.h>

#define LAST_ROUND 1

_Static_assert((int)BLOCKS >= (int)RANKS, "a bank has a window for each rank");

static step_fn step_fill;

static coll_gpu_share_t *share_of(const task_t *task, int rank)
{
    return coll_gpu_seat_share(&task->now.seat, rank);
}

static bool has_failed(const task_t *task, int rank)
{
    return (task->call->balkers & RANK(rank)) != 0 && task->now.round == LAST_ROUND;
}

/* The bank's next user overwrites it. */
static void step_leave(task_t *task)
{
    memset(world.payload.bank[task->rank->id], 0, sizeof world.payload.bank[0]);
    world.payload.given_back[task->rank->id] = true;
    end_call(task, task->now.verdict);
}

static void step_watch(task_t *task)
{
    unsigned failure = 0;

    for (int rank = 0; rank < RANKS; rank++) {
        coll_gpu_stamp_t *done = &share_of(task, rank)->done;

        if (!coll_gpu_seat_sees(&task->now.seat, done, task->now.round)) {
            return;
        }
        failure |= atomic_load_explicit(done, memory_order_relaxed) & COLL_GPU_STAMP_NOTE;
    }
    task->now.verdict = failure;
    task->step = failure != 0 || task->now.round++ == LAST_ROUND ? step_leave : step_fill;
}

static void step_pull(task_t *task)
{
    bool failed = has_failed(task, task->rank->id);

    for (int i = 0; i < RANKS * RANKS && !failed; i++) {
        int from = i % RANKS;

        require(has_failed(task, from) ||
                    world.payload.bank[i / RANKS][from] == value_of(task, from, task->now.round),
                "a stripe has not landed");
    }
    atomic_store_explicit(&share_of(task, task->rank->id)->done,
                          coll_gpu_seat_stamp(&task->now.seat, task->now.round) |
                              (failed ? COLL_GPU_CUDA_FAILED : 0),
                          memory_order_release);
    task->step = step_watch;
}

static void step_await_stripes(task_t *task)
{
    if (coll_gpu_seat_others_ready(&task->now.seat, task->now.round)) {
        task->step = step_pull;
    }
}

static void step_fill(task_t *task)
{
    int own = task->rank->id;

    for (int bank = 0; bank < RANKS && !has_failed(task, own); bank++) {
        require(!world.payload.given_back[bank], "a bank is written after it was given back");
        world.payload.bank[bank][own] = value_of(task, own, task->now.round);
    }
    coll_gpu_seat_say_ready(&task->now.seat, task->now.round);
    task->step = step_await_stripes;
}

static void step_await_commitments(task_t *task)
{
    bool all = true;

    task->now.verdict = coll_gpu_seat_verdict(&task->now.seat);
    for (int rank = 0; rank < RANKS && all; rank++) {
        all = coll_gpu_seat_sees(&task->now.seat, &share_of(task, rank)->mapped, 0);
    }
    if (all || task->now.verdict != COLL_GPU_NO_REASON) {
        task->step = all ? step_fill : step_leave;
    }
}

void step_map_stripes(task_t *task)
{
    if (is_among(task, task->call->refusers)) {
        task->now.verdict = coll_gpu_seat_call_off(&task->now.seat, COLL_GPU_NO_IPC);
        task->step = step_leave;
    } else {
        coll_gpu_seat_mark(&task->now.seat, &share_of(task, task->rank->id)->mapped, 0);
        task->step = step_await_commitments;
    }
}
