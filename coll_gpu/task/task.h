/*
 * A task is one collective call on its way through a protocol: what all protocols share. Only a
 * holder of the engine's lock touches it, with its context current. Other ranks see only its
 * descriptor.
 *
 * It borrows its team, segment and network. The engine owns it, and reuses its storage.
 */
#ifndef COLL_GPU_TASK_H
#define COLL_GPU_TASK_H

#include "coll_gpu/call/algorithm.h"
#include "coll_gpu/exec/host_copy.h"
#include "coll_gpu/exec/pipeline.h"
#include "coll_gpu/exec/work.h"
#include "coll_gpu/team/team.h"

/* What the rank will post. See describe.c. */
typedef struct coll_gpu_description {
    coll_gpu_attributes_t attributes;
    coll_gpu_export_t exported[COLL_GPU_SIDES];
    coll_gpu_export_t tables; /* if the attributes say so */
    coll_gpu_buffer_layout_t *layout;
    bool irregular; /* a datatype needs its table on the GPU */
} coll_gpu_description_t;

/* Its call of the stock component. See stock.h. */
typedef struct coll_gpu_stock_call {
    coll_gpu_turn_t turn;
    bool started;
    bool awaits_caller; /* a blocking one is made by the engine, outside its lock */
    int error;
    MPI_Request *poison; /* the messages that have not been received */
    int poison_count;
} coll_gpu_stock_call_t;

typedef struct coll_gpu_task {
    /* The call. */
    coll_gpu_team_t *team;
    coll_gpu_call_t call;
    coll_gpu_memory_t memory[COLL_GPU_BUFFERS];
    coll_gpu_pending_t pending;
    const coll_gpu_algorithm_t *algorithm; /* NULL if the collective has none */
    coll_gpu_reason_t fault;               /* of its buffers, which nothing may touch */

    /* How it meets the other ranks. */
    coll_gpu_segment_t *segment; /* NULL if it has none */
    coll_gpu_slot_t slot;
    coll_gpu_network_t *network;
    coll_gpu_description_t own;
    bool inside; /* it has entered the abort flag, and so may touch its peers' memory */

    /* How its data moves. */
    coll_gpu_work_t work;
    coll_gpu_executor_t executor;
    coll_gpu_host_copy_t host_copy;
    coll_gpu_stock_call_t stock;

    /* From the runner. */
    void *state;   /* the protocol's own */
    int phase;     /* likewise. It is 0 at the start of a protocol, an init or a verification. */
    bool starting; /* this is inside a nonblocking start, where nothing may wait for the GPU */
    bool alone;    /* no other task was under way when it began */

    /* For the runner. */
    bool advanced;      /* it can take another step at once */
    bool hands_over;    /* it falls back to whichever protocol serves it now */
    int channel_blocks; /* if not 0, the ranks have decided on concurrent kernels of so many */
    int commitments;    /* to messages; while there are any it is not cancelled */
    coll_gpu_reason_t reason; /* for which it falls back */
    int error;                /* with which it has failed */
    coll_gpu_outcome_t outcome;
} coll_gpu_task_t;

/*
 * A protocol runs a call. None of its functions waits, ends the task or names another protocol.
 * Those after `progress` may be NULL.
 *
 * COLL_GPU_DONE needs the task's `outcome`. COLL_GPU_FALLBACK needs its `reason`: all ranks must
 * fall back alike, and no target byte may have been written. COLL_GPU_FAILED needs its `error`, and
 * nothing may touch the buffers any more.
 */
typedef struct coll_gpu_proto {
    /* The bytes of `task->state`, which starts as zeros and is kept from one call to the next. */
    size_t state_bytes;
    size_t state_bytes_per_rank;
    coll_gpu_status_t (*start)(coll_gpu_task_t *task);
    coll_gpu_status_t (*progress)(coll_gpu_task_t *task); /* one phase at a time */
    /* Once the team is aborted and the task's work on the GPU has ended: gives up its messages. */
    void (*cancel)(coll_gpu_task_t *task);
    void (*finish)(coll_gpu_task_t *task); /* gives back what one run took, however it ended */
    void (*release)(void *state);          /* frees what the state keeps between runs */
} coll_gpu_proto_t;

/* These three give a phase its result. After the first, the runner calls again at once. */
static inline coll_gpu_status_t coll_gpu_task_go(coll_gpu_task_t *task, int phase)
{
    task->phase = phase;
    task->advanced = true;
    return COLL_GPU_IN_PROGRESS;
}

static inline coll_gpu_status_t coll_gpu_task_end(coll_gpu_task_t *task, int error)
{
    task->error = error;
    return error == MPI_SUCCESS ? COLL_GPU_DONE : COLL_GPU_FAILED;
}

/* An import may take seconds to fail. This changes only what the rank posts in later calls. */
static inline void coll_gpu_task_remember(const coll_gpu_task_t *task, coll_gpu_reason_t reason)
{
    task->team->socket_failed |= reason == COLL_GPU_NO_SOCKET;
}

/* Falls back, or fails if the reason is an error. */
static inline coll_gpu_status_t coll_gpu_task_give_up(coll_gpu_task_t *task,
                                                      coll_gpu_reason_t reason)
{
    task->reason = reason;
    coll_gpu_task_remember(task, reason);
    return coll_gpu_is_error(reason) ? coll_gpu_task_end(task, coll_gpu_error_of(reason))
                                     : COLL_GPU_FALLBACK;
}

/* Has the selector look at the task again. It keeps its slot. */
static inline coll_gpu_status_t coll_gpu_task_hand_over(coll_gpu_task_t *task, int channel_blocks)
{
    task->hands_over = true;
    task->channel_blocks = channel_blocks;
    return COLL_GPU_FALLBACK;
}

#define coll_gpu_task_log(task, ...)                                                               \
    coll_gpu_log_call_error((task)->team->comm, &(task)->call, __VA_ARGS__)

/* If a status of device/ went wrong, explains it and returns COLL_GPU_DEVICE_FAILED. */
static inline coll_gpu_reason_t coll_gpu_task_check(const coll_gpu_task_t *task, const char *doing,
                                                    coll_gpu_status_t status)
{
    return coll_gpu_check_device(task->team->comm, &task->call, doing, status);
}

/* Polled: whether the wait for the default stream is over. If it has a fault, `*failure` is set. */
static inline bool coll_gpu_task_drain(coll_gpu_task_t *task, coll_gpu_reason_t *failure)
{
    coll_gpu_status_t status = coll_gpu_work_poll_default_stream(&task->work);

    *failure = coll_gpu_task_check(task, "awaiting the default stream", status);
    return status != COLL_GPU_IN_PROGRESS;
}

/* For a rank that has no memory to go on with the call. */
static inline coll_gpu_status_t coll_gpu_task_abandon(coll_gpu_task_t *task)
{
    return coll_gpu_task_end(task, coll_gpu_team_abandon_call(task->team, MPI_ERR_NO_MEM));
}

static inline bool coll_gpu_task_runs(const coll_gpu_task_t *task, coll_gpu_schedule_t schedule)
{
    return task->algorithm != NULL && task->algorithm->schedule == schedule;
}

static inline coll_gpu_policy_t coll_gpu_task_policy(const coll_gpu_task_t *task)
{
    return coll_gpu_policy_for(&task->team->settings, task->algorithm->bin);
}

/*
 * These three serve a protocol whose state is a pipeline. `call` is the task's own or its host
 * copy. As it is set up here, the CPU makes the moves, at full depth.
 */
static inline void coll_gpu_task_set_up_pipeline(coll_gpu_task_t *task, const coll_gpu_call_t *call,
                                                 const coll_gpu_topology_t *topology)
{
    coll_gpu_pipeline_t *pipeline = task->state;

    pipeline->comm = task->team->comm;
    pipeline->channel = task->network->oob.channel + 1;
    pipeline->call = call;
    pipeline->route = (coll_gpu_route_t){call->collective->network,
                                         topology,
                                         task->executor.plan.layout,
                                         topology->node_of[call->members->rank],
                                         call->root,
                                         .size = task->team->settings.fragment_bytes};
    pipeline->executor = &task->executor;
    pipeline->bank_bytes = task->team->settings.bank_bytes;
    pipeline->holder = &task->slot;
    pipeline->depth = COLL_GPU_PIPELINE_DEPTH;
}

static inline void coll_gpu_task_finish_pipeline(coll_gpu_task_t *task)
{
    coll_gpu_pipeline_finish(task->state);
}

static inline void coll_gpu_task_release_pipeline(void *state)
{
    coll_gpu_pipeline_release(state);
}

#endif
