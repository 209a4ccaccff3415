/*
 * How a task meets the other ranks of its node: it posts its descriptor in its slot, and reads
 * theirs. A path is chosen only from what all ranks know alike or have posted, or else the job
 * would hang.
 */
#ifndef COLL_GPU_TASK_SLOT_H
#define COLL_GPU_TASK_SLOT_H

#include "coll_gpu/task/task.h"

/* Fills in the task's `own`. With a fault or a `reason` to fall back, it says only that. */
void coll_gpu_task_describe(coll_gpu_task_t *task);
/* Only the part of that which is its `layout` and `largest_block`. False if memory runs out. */
bool coll_gpu_task_lay_out(coll_gpu_task_t *task);
/* Once all have posted: sets the context's `sharers` and quota, which are for later calls. */
void coll_gpu_task_divide_budget(const coll_gpu_task_t *task);
/* The bytes of one item of a reduction that the CPUs can run in the host banks, or else 0. */
uint32_t coll_gpu_task_item_on_host(const coll_gpu_task_t *task);

/* Polled. Awaits the slot's turn, and bootstraps the team if need be. */
coll_gpu_status_t coll_gpu_task_bootstrap(coll_gpu_task_t *task);

/*
 * Polled. Does that too, and then posts what coll_gpu_task_describe has prepared.
 * `segment` is the name of one that this rank offers the others, or NULL.
 */
coll_gpu_status_t coll_gpu_task_post(coll_gpu_task_t *task, const coll_gpu_heap_name_t *segment);

/*
 * Polled. Done once all ranks have posted the same call, and can all go on with it. If they have
 * no device memory between them, it falls back with no reason.
 */
coll_gpu_status_t coll_gpu_task_await_descriptors(coll_gpu_task_t *task);

/* Polled. Done once the others are ready for round 0. It gives up if the slot is called off. */
coll_gpu_status_t coll_gpu_task_await_ready(coll_gpu_task_t *task);

/* Polled. Leaves the slot; if the task has not posted, it first opts out in its turn. */
coll_gpu_status_t coll_gpu_task_opt_out(coll_gpu_task_t *task);

/*
 * Polled, once a rank has called the slot off. The cause may be a death, and the stock component
 * cannot be stopped. So a task falls back only after all have left, which a dead rank never does.
 */
coll_gpu_status_t coll_gpu_task_await_leavers(coll_gpu_task_t *task);

/* After that, a call that has its ring to itself may take another slot. Returns whether it has. */
bool coll_gpu_task_begin_again(coll_gpu_task_t *task);
/* The same if mapping has failed, to do without it, unless it has `tried` the host banks. */
bool coll_gpu_task_begin_without_ipc(coll_gpu_task_t *task, bool tried);

/*
 * Polled before the next: whether the call may take a bank or a channel. A default stream may be
 * waiting for another call that needs the same one, so the streams of all ranks must have drained,
 * unless no rank can have another call. If this rank's has a fault, `*failure` is set.
 */
bool coll_gpu_task_may_hold(coll_gpu_task_t *task, coll_gpu_reason_t *failure);

/*
 * Polled until all holders are counted. Returns whether the call holds the process's bank or
 * channel for now, in which case it has counted itself among them.
 */
bool coll_gpu_task_hold(coll_gpu_task_t *task, coll_gpu_staging_t *staging);
/* Harmless if it does not hold it, or that is NULL. */
void coll_gpu_task_let_go(coll_gpu_task_t *task, coll_gpu_staging_t *staging);

/* Says how this rank's call differs from that rank's. */
void coll_gpu_task_explain_difference(const coll_gpu_task_t *task, int rank);

/* Precedes any touch of a peer's memory, and lasts for the run. False if the team is aborted. */
bool coll_gpu_task_enter(coll_gpu_task_t *task);
/* Gives back its mappings, and leaves the abort flag and the slot. Harmless the second time. */
void coll_gpu_task_leave(coll_gpu_task_t *task);
/* Polled after an abort, once its own work has ended: whether no peer can touch its buffers. */
bool coll_gpu_task_is_safe(coll_gpu_task_t *task, int64_t *not_before);

static inline const coll_gpu_attributes_t *coll_gpu_task_attributes(const coll_gpu_task_t *task,
                                                                    int rank)
{
    return &coll_gpu_slot_descriptor(&task->slot, rank)->attributes;
}

static inline void coll_gpu_task_note_arrival(coll_gpu_task_t *task, int rank)
{
    coll_gpu_note_arrival(&task->pending.times,
                          coll_gpu_slot_descriptor(&task->slot, rank)->arrived_at);
}

#endif
