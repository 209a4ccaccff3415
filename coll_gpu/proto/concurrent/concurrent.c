/*
 * The concurrent protocol: each rank launches a kernel that touches only its own buffers and the
 * ranks' channels, so no user memory is mapped. It takes a blocking call whose descriptors all
 * ranks have read. plan/channel.h says how the kernels meet.
 *
 *     HOLD -> MAP -> (LAUNCH -> AWAIT)*
 *     any of these -> WITHDRAW, and then fall back or fail
 *
 * A rank counts itself among the `holders` once it has its channel, and its kernels write `ended`
 * in its descriptor. The ranks launch in step: each awaits the end of all kernels of one launch
 * before it makes the next. That is for the plan's next round, or for the same if a kernel paused.
 *
 * Any rank may call the slot off. A kernel writes its first target only after it has heard from
 * all others, so a rank that has launched none can still have the call fall back. No kernel waits
 * for long, so an abort needs only that nobody launches another.
 */
#include "coll_gpu/plan/shots.h"
#include "coll_gpu/task/execution.h"

#define MORE_ROUNDS 0x40 /* a note in `ended`, beside COLL_GPU_PAUSED */
/* A busy default stream alone never makes so many in a row. */
#define PAUSES_BEFORE_REST 4
#define LONGEST_REST_BITS 16

enum {
    HOLD,
    MAP,
    LAUNCH,
    AWAIT,
    WITHDRAW
};

typedef struct concurrent {
    coll_gpu_execution_t execution; /* its `bank` is the channel, and its `round` counts launches */
    coll_gpu_group_t group;
    coll_gpu_shots_t shots;
    unsigned pauses;
    coll_gpu_channel_t channel[COLL_GPU_CHANNEL_RANKS]; /* by member of the group */
} concurrent_t;

/* A rank with no bytes has no kernel. It keeps in step only to learn how the call ends. */
static bool has_kernel(const coll_gpu_task_t *task)
{
    return task->own.attributes.has_gpu;
}

static coll_gpu_flag_t *ended(const coll_gpu_task_t *task, const concurrent_t *state, int rank)
{
    return &coll_gpu_slot_descriptor(&task->slot, rank)->ended[state->execution.round % 2];
}

static coll_gpu_status_t withdraw(coll_gpu_task_t *task, coll_gpu_reason_t reason)
{
    task->reason = coll_gpu_slot_call_off(&task->slot, reason);
    return coll_gpu_task_go(task, WITHDRAW);
}

/* Until all have left, their kernels may be writing to this rank's channel. */
static coll_gpu_status_t await_leavers(coll_gpu_task_t *task, concurrent_t *state)
{
    (void)state;
    COLL_GPU_TRY(coll_gpu_task_await_leavers(task));
    return coll_gpu_task_begin_without_ipc(task, false) ? coll_gpu_task_hand_over(task, 0)
                                                        : coll_gpu_task_give_up(task, task->reason);
}

static coll_gpu_status_t start(coll_gpu_task_t *task)
{
    concurrent_t *state = task->state;
    coll_gpu_plan_t *plan = &task->executor.plan;
    coll_gpu_group_t *group = &state->group;

    memset(state, 0, offsetof(concurrent_t, channel));
    group->rank = task->team->members.rank;
    group->blocks = task->channel_blocks;
    for (int rank = 0; rank < plan->size; rank++) {
        if (coll_gpu_task_attributes(task, rank)->has_gpu) {
            group->member[group->count++] = rank;
            group->gpus = (int)coll_gpu_max(group->gpus, plan->gpu_of[rank] + 1);
        }
    }
    coll_gpu_plan_take_all(plan);
    task->slot.holders_needed = group->count;
    if (!has_kernel(task)) {
        coll_gpu_slot_mark(&task->slot, &coll_gpu_slot_own_descriptor(&task->slot)->drained, 0);
    }
    return coll_gpu_task_go(task, has_kernel(task) ? HOLD : LAUNCH);
}

static coll_gpu_reason_t find_channel(coll_gpu_task_t *task, coll_gpu_execution_t *execution)
{
    coll_gpu_reason_t reason = coll_gpu_execution_warm_up(task, execution);

    return reason != COLL_GPU_NO_REASON
               ? reason
               : coll_gpu_pool_find(COLL_GPU_CHANNEL, task->work.context, COLL_GPU_CHANNEL_BYTES,
                                    &execution->bank);
}

static void lower_round(coll_gpu_task_t *task, concurrent_t *state)
{
    coll_gpu_lower_shots(&task->executor.plan, &state->group, &task->executor.lowered,
                         &state->shots);
}

/*
 * As a rule the GPU waits for the default stream. The host does if other calls may need the
 * channel meanwhile, or if the peers' kernels would probably wait in vain.
 */
static coll_gpu_status_t hold(coll_gpu_task_t *task, concurrent_t *state)
{
    coll_gpu_execution_t *execution = &state->execution;
    coll_gpu_reason_t reason = coll_gpu_slot_reason(&task->slot);

    if (reason == COLL_GPU_NO_REASON && task->team->pauses > 0 &&
        !coll_gpu_task_drain(task, &reason)) {
        return COLL_GPU_IN_PROGRESS;
    }
    bool may_hold = reason == COLL_GPU_NO_REASON && coll_gpu_task_may_hold(task, &reason);
    if (may_hold && execution->bank == NULL) {
        reason = find_channel(task, execution);
    }
    bool holds =
        may_hold && reason == COLL_GPU_NO_REASON && coll_gpu_task_hold(task, execution->bank);
    if (holds && !execution->prepared) {
        execution->prepared = true;
        if ((reason = coll_gpu_execution_plan(task)) == COLL_GPU_NO_REASON) {
            lower_round(task, state);
        }
    }
    if (reason != COLL_GPU_NO_REASON) {
        return withdraw(task, reason);
    }
    return holds && coll_gpu_slot_all_hold(&task->slot) ? coll_gpu_task_go(task, MAP)
                                                        : COLL_GPU_IN_PROGRESS;
}

static coll_gpu_status_t map(coll_gpu_task_t *task, concurrent_t *state)
{
    coll_gpu_executor_t *executor = &task->executor;
    coll_gpu_reason_t reason = COLL_GPU_NO_REASON;

    if (!coll_gpu_task_enter(task)) {
        return coll_gpu_task_go(task, MAP); /* to be cancelled */
    }
    for (int i = 0; i < state->group.count && reason == COLL_GPU_NO_REASON; i++) {
        int rank = state->group.member[i];
        const coll_gpu_descriptor_t *descriptor = coll_gpu_slot_descriptor(&task->slot, rank);

        if (rank == state->group.rank) {
            coll_gpu_executor_place(executor, rank, COLL_GPU_STAGING,
                                    state->execution.bank->address);
        } else {
            reason = coll_gpu_executor_map(executor, task->work.context, rank, COLL_GPU_STAGING,
                                           &descriptor->bank, task->outcome.policy, true);
        }
        state->channel[i] = (coll_gpu_channel_t){executor->reach[rank][COLL_GPU_STAGING].shift,
                                                 .epoch = descriptor->epoch};
    }
    return reason != COLL_GPU_NO_REASON ? withdraw(task, reason) : coll_gpu_task_go(task, LAUNCH);
}

static uint64_t own_sequence(const coll_gpu_task_t *task, const concurrent_t *state)
{
    bool more = has_kernel(task) && state->group.next_move < task->executor.plan.moves;

    return coll_gpu_slot_sequence(&task->slot, state->execution.round) | (more ? MORE_ROUNDS : 0);
}

static coll_gpu_status_t launch(coll_gpu_task_t *task, concurrent_t *state)
{
    coll_gpu_executor_t *executor = &task->executor;
    coll_gpu_flag_t *flag = ended(task, state, state->group.rank);

    if (!has_kernel(task)) {
        atomic_store_explicit(flag, own_sequence(task, state), memory_order_release);
        return coll_gpu_task_go(task, AWAIT);
    }
    state->execution.bank->epoch =
        state->channel[state->shots.own].epoch + coll_gpu_shots_span(&state->shots);
    coll_gpu_launch_begin(&executor->launch, task->work.context, task->call.arithmetic,
                          task->algorithm->bin, task->outcome.policy);
    coll_gpu_work_begin(&task->work, &executor->launch);
    executor->launch.blocks = state->shots.rows;
    executor->launch.spans_gpus = state->group.gpus > 1;
    if (executor->lowered.out_of_memory) {
        executor->launch.result = COLL_GPU_FALLBACK;
    } else {
        coll_gpu_executor_encode_shots(executor, state->shots, state->channel);
    }

    coll_gpu_signal_t signal = coll_gpu_execution_signal(task, &state->execution, flag);
    coll_gpu_reason_t failure =
        coll_gpu_task_check(task, "moving the data",
                            coll_gpu_work_end(&task->work, &executor->launch, &signal,
                                              own_sequence(task, state), false));
    return failure != COLL_GPU_NO_REASON ? withdraw(task, failure) : coll_gpu_task_go(task, AWAIT);
}

/* Kernels that keep pausing are taking turns on a GPU, or find it full. Banks are quicker then. */
static void count_pauses(coll_gpu_team_t *team, unsigned pauses)
{
    team->pauses = pauses == 0 ? 0 : team->pauses + (unsigned)coll_gpu_min(pauses, 2);
    if (team->pauses >= PAUSES_BEFORE_REST) {
        team->rest = 1U << coll_gpu_min(team->pauses + 2, LONGEST_REST_BITS);
    }
}

static coll_gpu_status_t follow_launch(coll_gpu_task_t *task, concurrent_t *state, uint64_t notes)
{
    task->work.launched = false;
    if ((notes & (COLL_GPU_PAUSED | MORE_ROUNDS)) == 0) {
        count_pauses(task->team, state->pauses);
        return COLL_GPU_DONE;
    }
    state->execution.round++;
    if ((notes & COLL_GPU_PAUSED) != 0) {
        state->pauses++;
        state->shots.resumes = true;
    } else if (has_kernel(task)) {
        for (int i = 0; i < state->group.count; i++) {
            state->channel[i].epoch += coll_gpu_shots_span(&state->shots);
        }
        lower_round(task, state);
    }
    return coll_gpu_task_go(task, LAUNCH);
}

static coll_gpu_status_t await(coll_gpu_task_t *task, concurrent_t *state)
{
    const coll_gpu_slot_t *slot = &task->slot;
    coll_gpu_flag_t *own = ended(task, state, state->group.rank);
    uint64_t round = state->execution.round;
    uint64_t notes = 0;
    bool all_ended = true;

    if (!coll_gpu_slot_sees(slot, own, round)) {
        coll_gpu_reason_t failure =
            coll_gpu_task_check(task, "moving the data",
                                coll_gpu_work_watch(&task->work, own, own_sequence(task, state)));

        return failure != COLL_GPU_NO_REASON ? withdraw(task, failure) : COLL_GPU_IN_PROGRESS;
    }
    for (int rank = 0; rank < slot->ring->size; rank++) {
        if (coll_gpu_ring_has(slot->ring, rank)) {
            all_ended &= coll_gpu_slot_sees(slot, ended(task, state, rank), round);
            notes |= atomic_load_explicit(ended(task, state, rank), memory_order_relaxed);
        }
    }
    if (all_ended) {
        return follow_launch(task, state, notes);
    }
    coll_gpu_reason_t reason = coll_gpu_slot_reason(slot);
    return reason != COLL_GPU_NO_REASON ? withdraw(task, reason) : COLL_GPU_IN_PROGRESS;
}

static coll_gpu_status_t progress(coll_gpu_task_t *task)
{
    static coll_gpu_status_t (*const phases[])(coll_gpu_task_t *, concurrent_t *) = {
        [HOLD] = hold, [MAP] = map, [LAUNCH] = launch, [AWAIT] = await, [WITHDRAW] = await_leavers};

    return phases[task->phase](task, task->state);
}

/* Peers may have raised their flags for the first shot of a round that this rank never launched. */
static void finish(coll_gpu_task_t *task)
{
    coll_gpu_staging_t *channel = ((concurrent_t *)task->state)->execution.bank;

    if (channel != NULL && channel->holder == &task->slot) {
        channel->epoch++;
    }
    coll_gpu_task_let_go(task, channel);
}

const coll_gpu_proto_t coll_gpu_proto_concurrent = {sizeof(concurrent_t), .start = start,
                                                    .progress = progress, .finish = finish};
