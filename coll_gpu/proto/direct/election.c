/*
 * When a rank is ready, and which of the ready ranks becomes a partition's executor.
 *
 * Without MPS a GPU serves one process at a time, and a switch costs over 100 microseconds. So the
 * preferred executor is the rank whose context is on the GPU already: the previous one, unless
 * another rank came late, which most likely has just used the GPU. One late arrival after a calm
 * stretch is more likely the scheduler's doing, and under MPS no switch is saved, so those change
 * nothing. Where ranks take no turns, the previous executor is the team's, not the context's: there
 * is only one of those, and it has the team's buffers mapped.
 *
 * Asking whether the default stream has drained costs microseconds in a process that launches
 * kernels. So the previous executor first tries to lead: it holds back its `ready`, which keeps all
 * others from executing, prepares while they ask, and lets the GPU do its waiting.
 *
 * Where ranks come to their short calls one after another, and take no turns on a GPU, the first to
 * come leads instead. It launches a kernel at once, which then waits for its batch. Each leader
 * must map the buffers for itself, so while those are new only the previous executor leads.
 */
#include "coll_gpu/proto/direct/direct.h"

#define LATE_NS 40000
#define CALLS_UNTIL_CALM 8
/* How long a leader waits for the others, before it gets ready as they do. */
#define LEAD_NS 6000
/* How long the preferred executor has to claim a nonblocking call. It may be away, computing. */
#define GRACE_NS 30000
/* Long enough for the executor to return and launch its next kernel. */
#define HEAD_START_NS 8000
/* Ranks that come closer together lose more by the mailbox than they gain. */
#define STAGGERED_NS 1000
/* Mapping a call's buffers takes milliseconds, and an early launch saves a few microseconds. */
#define CALLS_UNTIL_SETTLED 512

/* A rank's priority. A new team has no previous executor, and prefers that of some other call. */
enum {
    NO_EXECUTOR,
    OTHER_EXECUTOR,
    PREVIOUS_EXECUTOR
};

static uint8_t find_priority(const coll_gpu_task_t *task)
{
    const coll_gpu_context_t *context = task->work.context;

    if (context == NULL) {
        return NO_EXECUTOR;
    }
    if (coll_gpu_context_takes_turns(context) ? context->executed_last
                                              : task->team->executed_last) {
        return PREVIOUS_EXECUTOR;
    }
    return context->executed_last ? OTHER_EXECUTOR : NO_EXECUTOR;
}

static bool may_map_to_lead(const coll_gpu_task_t *task)
{
    return task->team->unsettled == 0 || find_priority(task) == PREVIOUS_EXECUTOR;
}

/* Of the kernel that the first rank to come would launch, or 0 if the call is to have none. */
static unsigned count_early_blocks(const coll_gpu_task_t *task)
{
    const coll_gpu_context_t *context = task->work.context;
    coll_gpu_policy_t policy = coll_gpu_task_policy(task);
    uint64_t ranks = (uint64_t)task->team->members.size;

    /* A kernel that waits must not keep a late rank's own from their turn. */
    if (!(context->under_mps || context->sharers == 1) || task->algorithm->bin != COLL_GPU_SMALL ||
        task->algorithm->schedule != COLL_GPU_TOGETHER || policy.strategy != COLL_GPU_DIRECT ||
        policy.mapping != COLL_GPU_STRIP_MINE) {
        return 0;
    }
    return coll_gpu_early_blocks(coll_gpu_block_bytes(&task->call, task->memory) * ranks *
                                 (task->call.collective->all_pairs ? ranks : 1));
}

/* A failure costs only the head start. If it lasts, the call meets it again. */
static bool launch_early(coll_gpu_task_t *task, coll_gpu_direct_t *direct)
{
    coll_gpu_context_t *context = task->work.context;

    return coll_gpu_execution_warm_up(task, &direct->execution) == COLL_GPU_NO_REASON &&
           coll_gpu_early_launch(&direct->execution.early, context,
                                 task->team->settings.wait_default_stream ? context->blocking_stream
                                                                          : context->stream,
                                 task->call.arithmetic, direct->early_blocks) == COLL_GPU_DONE;
}

void coll_gpu_election_try_to_lead(coll_gpu_task_t *task, coll_gpu_direct_t *direct, bool staggered)
{
    const coll_gpu_context_t *context = task->work.context;

    direct->early_blocks = staggered ? count_early_blocks(task) : 0;

    bool open = direct->early_blocks > 0;
    bool early = open && may_map_to_lead(task) &&
                 coll_gpu_slot_attendance(&task->slot) == COLL_GPU_IN_PROGRESS;

    /* An earlier task must not have to queue behind this one's wait for the default stream. */
    if (!task->alone || !(early || (find_priority(task) == PREVIOUS_EXECUTOR &&
                                    coll_gpu_execution_is_warm(task)))) {
        return;
    }
    /* A leader's launch waits for the default stream of one context only. */
    if (task->work.other_context != NULL) {
        return;
    }
    /* A leader maps before it is chosen. If another is, nobody waits for it to close them. */
    if (coll_gpu_ipc_budget(context) == 0 || (open && !coll_gpu_slot_claim(&task->slot, 0))) {
        return;
    }
    if (early && launch_early(task, direct)) {
        direct->leads_until = coll_gpu_nanoseconds() + COLL_GPU_PATIENCE_NS;
        return;
    }
    /* Work that the caller queues after a start must not have to wait for the call. */
    if (task->call.form == COLL_GPU_BLOCKING ||
        coll_gpu_work_mark_default_stream(&task->work) == COLL_GPU_DONE) {
        direct->leads_until = coll_gpu_nanoseconds() + LEAD_NS;
    }
}

coll_gpu_status_t coll_gpu_election_offer_ready(coll_gpu_task_t *task, coll_gpu_direct_t *direct)
{
    const coll_gpu_context_t *context = task->work.context;

    if (direct->said_ready ||
        (direct->leads_until != 0 && coll_gpu_nanoseconds() < direct->leads_until)) {
        return direct->said_ready ? COLL_GPU_DONE : COLL_GPU_IN_PROGRESS;
    }
    direct->leads_until = 0;
    direct->execution.encoded = false;
    coll_gpu_early_dismiss(&direct->execution.early);
    COLL_GPU_TRY(coll_gpu_work_poll_default_stream(&task->work));
    if (direct->execution.round == 0) {
        coll_gpu_descriptor_t *own = coll_gpu_slot_own_descriptor(&task->slot);

        coll_gpu_slot_mark(&task->slot, &own->drained, 0);
        own->ready_at = coll_gpu_nanoseconds();
        own->priority = find_priority(task);
        own->gives_way =
            own->priority != NO_EXECUTOR && context->calls_until_calm > 0 && !context->under_mps;
    }
    coll_gpu_slot_say_ready(&task->slot, direct->execution.round);
    direct->said_ready = true;
    return COLL_GPU_DONE;
}

/* The same on every rank of the partition, since it reads nothing but the descriptors. */
static int find_preferred(const coll_gpu_task_t *task, coll_gpu_direct_t *direct)
{
    const coll_gpu_plan_t *plan = &task->executor.plan;
    int previous = -1;
    int last = -1;
    uint8_t highest = NO_EXECUTOR;
    int64_t last_at = INT64_MIN;
    int64_t runner_up_at = INT64_MIN;

    for (int rank = 0; rank < plan->size; rank++) {
        const coll_gpu_descriptor_t *descriptor = coll_gpu_slot_descriptor(&task->slot, rank);

        if (!descriptor->attributes.has_gpu || plan->partition_of[rank] != plan->partition) {
            continue;
        }
        if (descriptor->priority > highest) {
            highest = descriptor->priority;
            previous = rank;
        }
        if (descriptor->ready_at > last_at) {
            runner_up_at = last_at;
            last_at = descriptor->ready_at;
            last = rank;
        } else if (descriptor->ready_at > runner_up_at) {
            runner_up_at = descriptor->ready_at;
        }
    }
    direct->saw_late = INT64_MIN < runner_up_at && runner_up_at < last_at - LATE_NS;
    if (previous < 0 ||
        (direct->saw_late && coll_gpu_slot_descriptor(&task->slot, previous)->gives_way)) {
        return last;
    }
    return previous;
}

static coll_gpu_role_t choose_role(const coll_gpu_task_t *task, coll_gpu_direct_t *direct)
{
    bool preferred = find_preferred(task, direct) == task->team->members.rank;

    if (task->call.form == COLL_GPU_BLOCKING) {
        return preferred ? COLL_GPU_EXECUTOR : COLL_GPU_BYSTANDER;
    }
    if (coll_gpu_slot_sees(&task->slot, &coll_gpu_task_partition(task)->claimed, 0)) {
        return COLL_GPU_BYSTANDER;
    }
    if (!preferred) {
        int64_t now = coll_gpu_nanoseconds();

        direct->grace_ends = direct->grace_ends != 0 ? direct->grace_ends : now + GRACE_NS;
        if (now < direct->grace_ends) {
            return COLL_GPU_CANDIDATE;
        }
    }
    return coll_gpu_slot_claim(&task->slot, task->executor.plan.partition) ? COLL_GPU_EXECUTOR
                                                                           : COLL_GPU_BYSTANDER;
}

static coll_gpu_reason_t lead(coll_gpu_task_t *task, coll_gpu_direct_t *direct)
{
    coll_gpu_execution_t *execution = &direct->execution;
    /* Other executors, and later rounds, need this rank's `ready`. The buffers may prove new. */
    bool may_lead = execution->rounds.partitions == 1 && execution->rounds.banked == NULL &&
                    may_map_to_lead(task);
    coll_gpu_reason_t reason =
        may_lead ? coll_gpu_execution_prepare(task, execution) : COLL_GPU_NO_REASON;

    if (reason != COLL_GPU_NO_REASON || !execution->prepared) {
        direct->leads_until = 0;
        return reason;
    }
    for (int rank = 0; rank < task->executor.plan.size && !execution->encoded; rank++) {
        __builtin_prefetch(&coll_gpu_slot_descriptor(&task->slot, rank)->ready);
    }
    coll_gpu_execution_encode(task, execution);
    if (coll_gpu_slot_others_ready(&task->slot, 0)) {
        direct->leads_until = 0;
        direct->said_ready = true; /* so that it never does: the others would elect an executor */
        direct->role = COLL_GPU_EXECUTOR;
    }
    return COLL_GPU_NO_REASON;
}

static void elect(const coll_gpu_task_t *task, coll_gpu_direct_t *direct)
{
    direct->contending = false;
    if (task->starting && (direct->decision.rounds.banked != NULL || task->executor.plan.by_gpu ||
                           !coll_gpu_execution_is_warm(task))) {
        return; /* the caller may be away for the later rounds */
    }
    /* An executor must know the banks. A rank that keeps its GPU's sum may be ready without one. */
    if (direct->decision.bank_holders > 0 && !coll_gpu_slot_all_hold(&task->slot)) {
        return;
    }
    if (direct->decision.all_execute) {
        direct->role = COLL_GPU_EXECUTOR;
    } else if (direct->said_ready && coll_gpu_slot_others_ready(&task->slot, 0)) {
        direct->role = choose_role(task, direct);
        direct->contending = direct->role == COLL_GPU_CANDIDATE;
    }
}

coll_gpu_reason_t coll_gpu_election_run(coll_gpu_task_t *task, coll_gpu_direct_t *direct)
{
    if (direct->role == COLL_GPU_CANDIDATE && direct->leads_until != 0) {
        coll_gpu_reason_t reason = lead(task, direct);
        if (reason != COLL_GPU_NO_REASON) {
            return reason;
        }
    }
    coll_gpu_status_t status = coll_gpu_election_offer_ready(task, direct);
    if (coll_gpu_went_wrong(status)) {
        return coll_gpu_task_check(task, "awaiting the default stream", status);
    }
    if (direct->role == COLL_GPU_CANDIDATE) {
        elect(task, direct);
    }
    return direct->role == COLL_GPU_EXECUTOR ? coll_gpu_execution_prepare(task, &direct->execution)
                                             : COLL_GPU_NO_REASON;
}

static bool came_staggered(const coll_gpu_task_t *task)
{
    int64_t first = INT64_MAX;
    int64_t last = INT64_MIN;

    for (int rank = 0; rank < task->slot.ring->size; rank++) {
        if (coll_gpu_ring_has(task->slot.ring, rank)) {
            int64_t at = coll_gpu_slot_descriptor(&task->slot, rank)->arrived_at;

            first = at < first ? at : first;
            last = at > last ? at : last;
        }
    }
    return STAGGERED_NS < last - first && last - first < COLL_GPU_PATIENCE_NS;
}

void coll_gpu_election_note_buffers(const coll_gpu_task_t *task, const coll_gpu_direct_t *direct)
{
    coll_gpu_team_t *team = task->team;

    team->additions = coll_gpu_max(team->additions, direct->additions);
    team->unsettled -= team->unsettled > 0;
    for (int rank = 0; rank < task->slot.ring->size; rank++) {
        if (coll_gpu_task_attributes(task, rank)->has_new_exports) {
            team->unsettled = CALLS_UNTIL_SETTLED;
        }
    }
}

void coll_gpu_election_close(const coll_gpu_task_t *task, coll_gpu_direct_t *direct)
{
    coll_gpu_context_t *context = task->work.context;

    direct->contending = false;
    if (direct->role == COLL_GPU_CANDIDATE) {
        direct->role = COLL_GPU_BYSTANDER;
    }
    if (context == NULL || direct->decision.all_execute) {
        return;
    }
    if (task->call.form == COLL_GPU_BLOCKING && direct->decision.rounds.banked == NULL) {
        task->team->staggered = direct->decision.rounds.partitions == 1 && came_staggered(task);
    }
    /* Long calls stay with the rank that has their buffers mapped. */
    if (direct->early_blocks == 0 || task->team->unsettled > 0) {
        context->executed_last = direct->role == COLL_GPU_EXECUTOR;
        task->team->executed_last =
            context->executed_last &&
            (direct->decision.rounds.partitions == 1 || task->team->executed_last);
    }
    if (direct->saw_late) {
        context->calls_until_calm = CALLS_UNTIL_CALM;
    } else if (context->calls_until_calm > 0) {
        context->calls_until_calm--;
    }
}

/*
 * Where ranks compute between their calls, the GPU goes to whoever launches first afterwards. That
 * should be the executor, whose context is on it, which saves a switch.
 */
coll_gpu_status_t coll_gpu_election_await_head_start(coll_gpu_task_t *task,
                                                     coll_gpu_direct_t *direct)
{
    if (!direct->saw_late || !direct->decision.taking_turns || direct->role != COLL_GPU_BYSTANDER) {
        return COLL_GPU_DONE;
    }
    int64_t now = coll_gpu_nanoseconds();

    direct->lingers_until =
        direct->lingers_until != 0 ? direct->lingers_until : now + HEAD_START_NS;
    /* It sits that out, so that the test which finds a call over also completes it. */
    return now >= direct->lingers_until ? COLL_GPU_DONE : coll_gpu_task_go(task, task->phase);
}
