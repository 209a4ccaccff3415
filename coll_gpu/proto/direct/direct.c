/*
 * The direct protocol: one executor for each GPU of a node works on all ranks' buffers.
 *
 *     POST -> DECIDE -> ROUND* -> LEAVE                             zero-copy
 *                    -> HOLD_BANK -> ROUND* -> LEAVE              ... and it keeps its GPU's sums
 *                    -> HOLD_BANK -> (COPY -> ROUND)* -> [COPY]    this rank has a bank
 *                    -> HOLD_BANK -> COPY -> ROUND* -> [COPY]      ... and copies in each round
 *     any of these, before a byte is written -> WITHDRAW, and then fall back or POST again
 *
 * Each rank writes `posted`, `drained`, `ready` and `copied` in its own descriptor. An executor
 * writes its partition's `claimed`, `mapped` and `evicted`, and its kernel writes `done`. Any rank
 * may count itself among the `holders`, or call the slot off with a reason.
 *
 * A rank calls a round off only while no kernel of it can have started: before it has said `ready`,
 * before it holds its bank, or as an executor before `mapped`. A later failure is a note in `done`,
 * which all ranks await.
 */
#include "coll_gpu/proto/direct/direct.h"

enum {
    POST,
    DECIDE,
    HOLD_BANK,
    COPY,
    ROUND,
    LEAVE,
    WITHDRAW
};

static void finish(coll_gpu_task_t *task)
{
    coll_gpu_execution_t *execution = &((coll_gpu_direct_t *)task->state)->execution;

    coll_gpu_early_dismiss(&execution->early);
    coll_gpu_task_let_go(task, execution->bank);
}

static coll_gpu_status_t start(coll_gpu_task_t *task)
{
    coll_gpu_direct_t *direct = task->state;

    coll_gpu_task_describe(task);
    *direct = (coll_gpu_direct_t){.additions = coll_gpu_quota_additions()};
    task->own.attributes.lacked_banks = task->team->lacked_banks;
    task->own.attributes.has_new_exports = task->team->additions != direct->additions;

    /* Windows of one block would overwrite what another has yet to read. */
    if (task->own.attributes.has_gpu && !task->call.banks_target) {
        const coll_gpu_context_t *context = task->work.context;

        task->own.attributes.multiprocessors =
            (uint8_t)coll_gpu_min(context->multiprocessors, UINT8_MAX);
        task->own.attributes.sharers = (uint8_t)context->sharers;
    }
    return coll_gpu_task_go(task, POST);
}

/* Calls the slot off, unless a reason stands there already. */
static coll_gpu_status_t withdraw(coll_gpu_task_t *task, coll_gpu_reason_t reason)
{
    reason = coll_gpu_slot_call_off(&task->slot, reason);
    finish(task);
    return coll_gpu_task_give_up(task, reason) == COLL_GPU_FALLBACK
               ? coll_gpu_task_go(task, WITHDRAW)
               : COLL_GPU_FAILED;
}

static coll_gpu_status_t await_leavers(coll_gpu_task_t *task, coll_gpu_direct_t *direct)
{
    COLL_GPU_TRY(coll_gpu_task_await_leavers(task));

    bool lacks_banks = task->reason == COLL_GPU_OUT_OF_MEMORY && task->executor.plan.by_gpu &&
                       direct->decision.bank_holders > 0;
    bool again =
        lacks_banks
            ? coll_gpu_task_begin_again(task)
            : coll_gpu_task_begin_without_ipc(task, direct->decision.refusal != COLL_GPU_NO_REASON);

    task->team->lacked_banks |= lacks_banks;
    return again ? start(task) : COLL_GPU_FALLBACK;
}

/* Such a rank has nothing to do before the round, whatever the others bring. */
static bool is_zero_copy(const coll_gpu_task_t *task)
{
    return task->own.attributes.has_gpu && !coll_gpu_needs_bank(&task->own.attributes);
}

static coll_gpu_status_t post(coll_gpu_task_t *task, coll_gpu_direct_t *direct)
{
    COLL_GPU_TRY(coll_gpu_task_post(task, NULL));

    bool staggered = task->call.form == COLL_GPU_BLOCKING && task->team->staggered;
    task->team->staggered &= !staggered; /* until this call has ended as zero-copy too */
    if (is_zero_copy(task)) {
        coll_gpu_election_try_to_lead(task, direct, staggered);
    }
    return coll_gpu_task_go(task, DECIDE);
}

/* Stock v forms can hang if ranks spell no bytes differently, so such a call ends here. */
static coll_gpu_status_t fall_back_unless_empty(coll_gpu_task_t *task)
{
    for (int rank = 0; rank < task->team->members.size; rank++) {
        if (coll_gpu_task_attributes(task, rank)->largest_block > 0) {
            return COLL_GPU_FALLBACK;
        }
    }
    task->outcome = (coll_gpu_outcome_t){.path = COLL_GPU_PATH_HOST};
    return COLL_GPU_DONE;
}

static bool uses_bank(const coll_gpu_task_t *task, const coll_gpu_direct_t *direct, int rank)
{
    const uint8_t *banked = direct->banked[rank];

    if (direct->decision.rounds.banked != NULL) {
        return banked[COLL_GPU_SOURCE] + banked[COLL_GPU_TARGET] > 0;
    }
    return direct->decision.bank_holders > 0 &&
           coll_gpu_plan_leads_others(&task->executor.plan, rank);
}

static coll_gpu_status_t adopt_decision(coll_gpu_task_t *task, coll_gpu_direct_t *direct)
{
    const coll_gpu_decision_t *decision = &direct->decision;

    task->algorithm = decision->algorithm;
    task->outcome = decision->outcome;
    task->team->rest -= decision->rests;
    task->team->spanned_gpus = decision->gpus > 1;
    if (decision->channel_blocks > 0) {
        return coll_gpu_task_hand_over(task, decision->channel_blocks);
    }
    task->slot.holders_needed = decision->bank_holders;
    direct->execution.rounds = decision->rounds;
    direct->execution.spans_gpus = decision->gpus > 1;
    direct->execution.host_banks = decision->host_banks;
    direct->role = task->own.attributes.has_gpu || decision->all_execute ? COLL_GPU_CANDIDATE
                                                                         : COLL_GPU_BYSTANDER;
    return coll_gpu_task_go(task,
                            uses_bank(task, direct, task->team->members.rank) ? HOLD_BANK : ROUND);
}

static coll_gpu_status_t decide(coll_gpu_task_t *task, coll_gpu_direct_t *direct)
{
    const coll_gpu_attributes_t *attributes[COLL_GPU_MAX_FAN];
    coll_gpu_question_t question = {&task->team->settings,   &task->call,
                                    task->algorithm,         attributes,
                                    task->slot.ring->absent, task->team->rest > 0};

    /* Ready early, so that the last rank waits for no answer. A fault stays for the round. */
    if (is_zero_copy(task)) {
        coll_gpu_election_offer_ready(task, direct);
    }
    coll_gpu_status_t status = coll_gpu_task_await_descriptors(task);
    if (status != COLL_GPU_DONE) {
        return status == COLL_GPU_FALLBACK && task->reason == COLL_GPU_NO_REASON
                   ? fall_back_unless_empty(task)
                   : status;
    }
    for (int rank = 0; rank < task->executor.plan.size; rank++) {
        attributes[rank] = coll_gpu_task_attributes(task, rank);
    }
    coll_gpu_reason_t reason =
        coll_gpu_decide(&question, &task->executor.plan, direct->banked, &direct->decision);
    coll_gpu_task_divide_budget(task);
    coll_gpu_election_note_buffers(task, direct);
    return reason != COLL_GPU_NO_REASON ? coll_gpu_task_give_up(task, reason)
                                        : adopt_decision(task, direct);
}

static coll_gpu_reason_t find_bank(coll_gpu_task_t *task, coll_gpu_direct_t *direct)
{
    coll_gpu_execution_t *execution = &direct->execution;
    coll_gpu_reason_t reason = coll_gpu_execution_warm_up(task, execution);

    if (reason == COLL_GPU_NO_REASON) {
        reason =
            coll_gpu_pool_find(execution->host_banks ? COLL_GPU_HOST_BANK : COLL_GPU_DEVICE_BANK,
                               task->work.context, direct->decision.bank_bytes, &execution->bank);
    }
    return reason;
}

static coll_gpu_status_t hold_bank(coll_gpu_task_t *task, coll_gpu_direct_t *direct)
{
    coll_gpu_reason_t reason = coll_gpu_slot_reason(&task->slot);

    if (reason != COLL_GPU_NO_REASON) {
        return withdraw(task, reason);
    }
    if (task->starting) {
        return COLL_GPU_IN_PROGRESS; /* making a bank, or a datatype's table, takes long */
    }
    bool may_hold = coll_gpu_task_may_hold(task, &reason);
    if (may_hold && direct->execution.bank == NULL) {
        reason = find_bank(task, direct);
    }
    if (reason != COLL_GPU_NO_REASON) {
        return withdraw(task, reason);
    }
    return may_hold && coll_gpu_task_hold(task, direct->execution.bank) &&
                   coll_gpu_slot_all_hold(&task->slot)
               ? coll_gpu_task_go(task, task->executor.plan.by_gpu ? ROUND : COPY)
               : COLL_GPU_IN_PROGRESS;
}

static bool is_last(const coll_gpu_execution_t *execution)
{
    return execution->round + 1 == execution->rounds.count;
}

/* Says that this executor can no longer refuse. Returns whether all executors have said so. */
static bool commit(const coll_gpu_task_t *task, const coll_gpu_execution_t *execution)
{
    const coll_gpu_slot_t *slot = &task->slot;
    coll_gpu_flag_t *own = &coll_gpu_task_partition(task)->mapped;

    if (execution->rounds.partitions == 1) {
        return true;
    }
    if (!coll_gpu_slot_sees(slot, own, 0)) {
        coll_gpu_slot_mark(slot, own, 0);
    }
    for (int i = 0; i < execution->rounds.partitions; i++) {
        if (!coll_gpu_slot_sees(slot, &coll_gpu_slot_partition(slot, i)->mapped, 0)) {
            return false;
        }
    }
    return true;
}

/* A failure goes in the flag, for all to see. */
static void execute(coll_gpu_task_t *task, coll_gpu_execution_t *execution, bool said_ready)
{
    /* A later stage needs only the executors' flags, and no word from the other ranks. */
    bool follows_stage = task->executor.plan.by_gpu && execution->round > 0;

    /* Until all are ready, some rank may not have seen the flag of the round before. */
    if (!task->work.launched && !follows_stage &&
        !(commit(task, execution) && said_ready &&
          coll_gpu_slot_others_ready(&task->slot, execution->round))) {
        return;
    }
    coll_gpu_status_t status = coll_gpu_execution_run(task, execution);
    if (coll_gpu_went_wrong(status)) {
        /* It cannot call the round off: all must still await the other executors' kernels. */
        atomic_store_explicit(&coll_gpu_task_partition(task)->done,
                              coll_gpu_slot_sequence(&task->slot, execution->round) |
                                  coll_gpu_task_check(task, "moving the data", status),
                              memory_order_release);
    } else if (status == COLL_GPU_DONE && is_last(execution)) {
        coll_gpu_execution_evict(task, execution);
    }
}

/* Whether every executor's work has ended. `*failure` is then that of any, or none. */
static bool round_is_over(const coll_gpu_task_t *task, const coll_gpu_execution_t *execution,
                          coll_gpu_reason_t *failure)
{
    const coll_gpu_slot_t *slot = &task->slot;
    unsigned failed = 0;

    for (int i = 0; i < execution->rounds.partitions; i++) {
        coll_gpu_partition_t *partition = coll_gpu_slot_partition(slot, i);

        if (coll_gpu_slot_sees(slot, &partition->done, execution->round)) {
            uint64_t flag = atomic_load_explicit(&partition->done, memory_order_relaxed);

            if (is_last(execution) && !coll_gpu_partition_has_evicted(slot, partition)) {
                return false;
            }
            /* The executor may have gone on to a later stage since. */
            if ((flag & ~COLL_GPU_FLAG_NOTE) == coll_gpu_slot_sequence(slot, execution->round)) {
                failed |= flag & COLL_GPU_FLAG_NOTE;
            }
        } else if (!task->executor.plan.by_gpu ||
                   !coll_gpu_slot_has_reached(slot, &partition->done, execution->round + 1)) {
            return false;
        }
    }
    *failure = failed;
    return true;
}

/* After the last round the others have their results, and may have left. */
static coll_gpu_status_t fail_to_copy(coll_gpu_task_t *task, const coll_gpu_execution_t *execution,
                                      coll_gpu_reason_t failure)
{
    task->work.launched = false;
    return execution->round == execution->rounds.count ? coll_gpu_task_give_up(task, failure)
                                                       : withdraw(task, failure);
}

static coll_gpu_status_t copy(coll_gpu_task_t *task, coll_gpu_direct_t *direct)
{
    coll_gpu_execution_t *execution = &direct->execution;
    coll_gpu_status_t status = coll_gpu_execution_copy(task, execution);
    coll_gpu_reason_t failure = coll_gpu_task_check(task, "copying through the bank", status);

    if (failure != COLL_GPU_NO_REASON) {
        return fail_to_copy(task, execution, failure);
    }
    /* A rank that pulls has time for this now. It acts on a refusal after its copy. */
    if (task->executor.plan.pulling &&
        coll_gpu_execution_prepare(task, execution) == COLL_GPU_NO_REASON && execution->prepared) {
        commit(task, execution);
    }
    COLL_GPU_TRY(status);
    task->work.launched = false;
    return execution->round == execution->rounds.count ? COLL_GPU_DONE
                                                       : coll_gpu_task_go(task, ROUND);
}

static coll_gpu_status_t next_round(coll_gpu_task_t *task, coll_gpu_direct_t *direct)
{
    coll_gpu_execution_t *execution = &direct->execution;

    if (execution->round == 0) {
        task->outcome.policy = coll_gpu_partition_policy(coll_gpu_task_partition(task));
        coll_gpu_election_close(task, direct);
    }
    bool more = ++execution->round < execution->rounds.count;
    direct->said_ready = false;
    task->work.launched = false;
    if (direct->copy_failure != COLL_GPU_NO_REASON) {
        return fail_to_copy(task, execution, direct->copy_failure);
    }
    /* A rank that pulls has nothing to copy after the last round. */
    if (execution->bank != NULL && !task->executor.plan.by_gpu &&
        (more ? !execution->rounds.overlap : !task->executor.plan.pulling)) {
        return coll_gpu_task_go(task, COPY);
    }
    return coll_gpu_task_go(task, more ? ROUND : LEAVE);
}

/* Returns whether that copy is in flight, which keeps the rank in the round. */
static bool copy_ahead(coll_gpu_task_t *task, coll_gpu_direct_t *direct)
{
    coll_gpu_execution_t *execution = &direct->execution;

    if (!execution->rounds.overlap || execution->bank == NULL || !direct->said_ready) {
        return false;
    }
    coll_gpu_status_t status = coll_gpu_execution_copy_ahead(task, execution);
    if (coll_gpu_went_wrong(status)) {
        direct->copy_failure = coll_gpu_task_check(task, "copying through the bank", status);
    }
    return status == COLL_GPU_IN_PROGRESS;
}

static coll_gpu_status_t run_round(coll_gpu_task_t *task, coll_gpu_direct_t *direct)
{
    coll_gpu_execution_t *execution = &direct->execution;
    coll_gpu_reason_t reason = coll_gpu_election_run(task, direct);
    bool copying = copy_ahead(task, direct);

    if (reason == COLL_GPU_NO_REASON && direct->role == COLL_GPU_EXECUTOR && execution->prepared) {
        execute(task, execution, direct->said_ready);
    }
    if (copying || reason != COLL_GPU_NO_REASON) {
        return copying ? COLL_GPU_IN_PROGRESS : withdraw(task, reason);
    }
    if (round_is_over(task, execution, &reason)) {
        return reason != COLL_GPU_NO_REASON ? coll_gpu_task_give_up(task, reason)
                                            : next_round(task, direct);
    }
    reason = coll_gpu_slot_reason(&task->slot);
    return reason != COLL_GPU_NO_REASON ? withdraw(task, reason) : COLL_GPU_IN_PROGRESS;
}

static coll_gpu_status_t progress(coll_gpu_task_t *task)
{
    static coll_gpu_status_t (*const phases[])(coll_gpu_task_t *, coll_gpu_direct_t *) = {
        [POST] = post,
        [DECIDE] = decide,
        [HOLD_BANK] = hold_bank,
        [COPY] = copy,
        [ROUND] = run_round,
        [LEAVE] = coll_gpu_election_await_head_start,
        [WITHDRAW] = await_leavers};
    coll_gpu_direct_t *direct = task->state;
    bool elects = task->phase == DECIDE || task->phase == ROUND;
    coll_gpu_status_t status = phases[task->phase](task, direct);

    /* A start sits out the few microseconds that settle who executes. Then its caller is away. */
    task->advanced |= elects && task->starting && (direct->leads_until != 0 || direct->contending);
    return status;
}

const coll_gpu_proto_t coll_gpu_proto_direct = {sizeof(coll_gpu_direct_t),
                                                sizeof(uint8_t[COLL_GPU_SIDES]), .start = start,
                                                .progress = progress, .finish = finish};
