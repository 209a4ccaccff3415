#include "world.h"

#include <string.h>

world_t world;

static void begin_task(const plot_t *plot, rank_t *rank, int index)
{
    task_t *task = &rank->task[index];

    task->rank = rank;
    task->lane = &rank->lane[plot->lanes > 1 ? index : 0];
    task->call = plot->calls[index];
    task->step = task->call->begin;
    for (int i = 0; i < plot->prelude; i++) {
        task->step(task);
    }
}

size_t world_begin(const plot_t *plot)
{
    static coll_gpu_cursor_t *cursors[TASKS][RANKS];
    coll_gpu_ring_t model;

    coll_gpu_ring_init(&model, 0, RANKS, 0);
    size_t lane_bytes = coll_gpu_ring_bytes(&model, plot->slots);
    size_t bytes = (size_t)plot->lanes * lane_bytes;

    require(bytes <= sizeof world.segment && coll_gpu_abort_bytes(RANKS) <= sizeof world.doorway,
            "the segment is too small");
    memset(&world, 0, sizeof world);
    for (int id = 0; id < RANKS; id++) {
        rank_t *rank = &world.rank[id];

        rank->id = id;
        coll_gpu_abort_join(&rank->door, world.doorway, id, RANKS, 0);
        for (int i = 0; i < plot->lanes; i++) {
            coll_gpu_ring_init(&rank->lane[i], id, RANKS, 0);
            rank->lane[i].own = cursors[i][id] = &world.cursor[i][id];
            rank->lane[i].cursor = cursors[i];
            rank->lane[i].serial = plot->lanes == TASKS || plot->calls[1][0].begin == NULL;
            coll_gpu_ring_place(&rank->lane[i], world.segment + (size_t)i * lane_bytes, plot->slots,
                                (uint64_t)i);
        }
        for (int i = 0; i < TASKS; i++) {
            begin_task(plot, rank, i);
        }
    }
    return offsetof(world_t, segment) + bytes;
}

void end_call(task_t *task, coll_gpu_reason_t decision)
{
    /* The application, or the stock collective, may do as it likes with the buffer. */
    world.payload.buffer[task->rank->id] = 0;
    coll_gpu_slot_leave(&task->now.seat);
    memset(&task->now, 0, sizeof task->now);
    task->decisions[task->index++] = decision;
    task->call++;
    task->step = task->call->begin;
}

bool rank_has_ended(const rank_t *rank)
{
    return rank->task[0].step == NULL && rank->task[1].step == NULL;
}

void world_end(const plot_t *plot)
{
    for (int i = 0; i < TASKS; i++) {
        for (int index = 0; plot->calls[i][index].begin != NULL; index++) {
            const call_t *call = &plot->calls[i][index];
            coll_gpu_reason_t decision = world.rank[0].task[i].decisions[index];

            for (int id = 1; id < RANKS; id++) {
                require(world.rank[id].task[i].decisions[index] == decision, "decisions differ");
            }
            require((decision != COLL_GPU_NO_REASON) == (call->passers || call->refusers) ||
                        call->balkers,
                    "the decision is wrong");
            require(call->then != step_exchange || decision != COLL_GPU_NO_REASON ||
                        world.payload.executors[index] == 1,
                    "not one executor");
        }
    }
}
