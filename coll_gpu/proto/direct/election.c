#include "coll_gpu/proto/direct/election.h"

#define LATE_NS 40000
#define CALLS_UNTIL_CALM 8
/* How long a leader waits for the others, before it gets ready as they do. */
#define LEAD_NS 6000
/* How long the preferred executor has to claim a nonblocking call. It may be away, computing. */
#define GRACE_NS 30000
/* Long enough for the executor to return and launch its next kernel. */
#define HEAD_START_NS 8000

void coll_gpu_election_try_to_lead(coll_gpu_task_t *task, coll_gpu_election_t *election)
{
    const coll_gpu_context_t *context = task->work.context;

    /* An earlier task must not have to queue behind this one's wait for the default stream. */
    if (!context->executed_last || !coll_gpu_execution_is_warm(task) || !task->alone) {
        return;
    }
    /* A leader maps before it is chosen. If another is, nobody waits for it to close them. */
    if (coll_gpu_ipc_budget(context) == 0) {
        return;
    }
    /* Work that the caller queues after a start must not have to wait for the call. */
    if (task->call.form == COLL_GPU_BLOCKING ||
        coll_gpu_work_mark_default_stream(&task->work) == COLL_GPU_DONE) {
        election->leads_until = coll_gpu_nanoseconds() + LEAD_NS;
    }
}

coll_gpu_status_t coll_gpu_election_offer_ready(coll_gpu_task_t *task,
                                                coll_gpu_election_t *election,
                                                coll_gpu_execution_t *execution)
{
    const coll_gpu_context_t *context = task->work.context;

    if (election->said_ready ||
        (election->leads_until != 0 && coll_gpu_nanoseconds() < election->leads_until)) {
        return election->said_ready ? COLL_GPU_DONE : COLL_GPU_IN_PROGRESS;
    }
    election->leads_until = 0;
    execution->encoded = false;
    COLL_GPU_TRY(coll_gpu_work_poll_default_stream(&task->work));
    if (execution->round == 0) {
        coll_gpu_descriptor_t *own = coll_gpu_slot_own_descriptor(&task->slot);

        own->ready_at = coll_gpu_nanoseconds();
        own->executed_last = context != NULL && context->executed_last;
        own->gives_way = own->executed_last && context->calls_until_calm > 0 && !context->under_mps;
    }
    coll_gpu_slot_say_ready(&task->slot, execution->round);
    election->said_ready = true;
    return COLL_GPU_DONE;
}

/* The same on every rank of the partition, since it reads nothing but the descriptors. */
static int find_preferred(const coll_gpu_task_t *task, coll_gpu_election_t *election)
{
    const coll_gpu_plan_t *plan = &task->executor.plan;
    int previous = -1;
    int last = -1;
    int64_t last_at = INT64_MIN;
    int64_t runner_up_at = INT64_MIN;

    for (int rank = 0; rank < plan->size; rank++) {
        const coll_gpu_descriptor_t *descriptor = coll_gpu_slot_descriptor(&task->slot, rank);

        if (!descriptor->attributes.has_gpu || plan->partition_of[rank] != plan->partition) {
            continue;
        }
        if (descriptor->executed_last && previous < 0) {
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
    election->saw_late = runner_up_at < last_at - LATE_NS;
    if (previous < 0 ||
        (election->saw_late && coll_gpu_slot_descriptor(&task->slot, previous)->gives_way)) {
        return last;
    }
    return previous;
}

static coll_gpu_role_t choose_role(const coll_gpu_task_t *task, coll_gpu_election_t *election)
{
    bool preferred = find_preferred(task, election) == task->team->members.rank;

    if (task->call.form == COLL_GPU_BLOCKING) {
        return preferred ? COLL_GPU_EXECUTOR : COLL_GPU_BYSTANDER;
    }
    if (coll_gpu_slot_sees(&task->slot, &coll_gpu_task_partition(task)->claimed, 0)) {
        return COLL_GPU_BYSTANDER;
    }
    if (!preferred) {
        int64_t now = coll_gpu_nanoseconds();

        election->grace_ends = election->grace_ends != 0 ? election->grace_ends : now + GRACE_NS;
        if (now < election->grace_ends) {
            return COLL_GPU_CANDIDATE;
        }
    }
    return coll_gpu_slot_claim(&task->slot, task->executor.plan.partition) ? COLL_GPU_EXECUTOR
                                                                           : COLL_GPU_BYSTANDER;
}

static coll_gpu_reason_t lead(coll_gpu_task_t *task, coll_gpu_election_t *election,
                              coll_gpu_execution_t *execution)
{
    /* Other executors, and later rounds, need this rank's `ready`. */
    bool may_lead = execution->rounds.partitions == 1 && execution->rounds.banked == NULL;
    coll_gpu_reason_t reason =
        may_lead ? coll_gpu_execution_prepare(task, execution) : COLL_GPU_NO_REASON;

    if (reason != COLL_GPU_NO_REASON || !execution->prepared) {
        election->leads_until = 0;
        return reason;
    }
    for (int rank = 0; rank < task->executor.plan.size && !execution->encoded; rank++) {
        __builtin_prefetch(&coll_gpu_slot_descriptor(&task->slot, rank)->ready);
    }
    coll_gpu_execution_encode(task, execution);
    if (coll_gpu_slot_others_ready(&task->slot, 0)) {
        election->leads_until = 0;
        election->said_ready = true; /* so that it never does: the others would elect an executor */
        election->role = COLL_GPU_EXECUTOR;
    }
    return COLL_GPU_NO_REASON;
}

static void elect(const coll_gpu_task_t *task, coll_gpu_election_t *election,
                  const coll_gpu_decision_t *decision)
{
    election->contending = false;
    if (task->starting && (decision->rounds.banked != NULL || task->executor.plan.by_gpu ||
                           !coll_gpu_execution_is_warm(task))) {
        return; /* the caller may be away for the later rounds */
    }
    if (decision->all_execute) {
        /* It can get ready for that as soon as the banks are known. */
        election->role =
            coll_gpu_slot_all_hold(&task->slot) ? COLL_GPU_EXECUTOR : COLL_GPU_CANDIDATE;
    } else if (election->said_ready && coll_gpu_slot_others_ready(&task->slot, 0)) {
        election->role = choose_role(task, election);
        election->contending = election->role == COLL_GPU_CANDIDATE;
    }
}

coll_gpu_reason_t coll_gpu_election_run(coll_gpu_task_t *task, coll_gpu_election_t *election,
                                        const coll_gpu_decision_t *decision,
                                        coll_gpu_execution_t *execution)
{
    if (election->role == COLL_GPU_CANDIDATE && election->leads_until != 0) {
        coll_gpu_reason_t reason = lead(task, election, execution);
        if (reason != COLL_GPU_NO_REASON) {
            return reason;
        }
    }
    coll_gpu_status_t status = coll_gpu_election_offer_ready(task, election, execution);
    if (coll_gpu_went_wrong(status)) {
        return coll_gpu_task_check(task, "awaiting the default stream", status);
    }
    if (election->role == COLL_GPU_CANDIDATE) {
        elect(task, election, decision);
    }
    return election->role == COLL_GPU_EXECUTOR ? coll_gpu_execution_prepare(task, execution)
                                               : COLL_GPU_NO_REASON;
}

void coll_gpu_election_close(const coll_gpu_task_t *task, coll_gpu_election_t *election,
                             const coll_gpu_decision_t *decision)
{
    coll_gpu_context_t *context = task->work.context;

    election->contending = false;
    if (election->role == COLL_GPU_CANDIDATE) {
        election->role = COLL_GPU_BYSTANDER;
    }
    if (context == NULL || decision->all_execute) {
        return;
    }
    context->executed_last = election->role == COLL_GPU_EXECUTOR;
    if (election->saw_late) {
        context->calls_until_calm = CALLS_UNTIL_CALM;
    } else if (context->calls_until_calm > 0) {
        context->calls_until_calm--;
    }
}

/*
 * Where ranks compute between their calls, the GPU goes to whoever launches first afterwards. That
 * should be the executor, whose context is on it, which saves a switch.
 */
coll_gpu_status_t coll_gpu_election_await_head_start(const coll_gpu_task_t *task,
                                                     coll_gpu_election_t *election,
                                                     const coll_gpu_decision_t *decision)
{
    if (!election->saw_late || !decision->taking_turns || election->role != COLL_GPU_BYSTANDER ||
        task->call.form != COLL_GPU_BLOCKING) {
        return COLL_GPU_DONE;
    }
    int64_t now = coll_gpu_nanoseconds();

    election->lingers_until =
        election->lingers_until != 0 ? election->lingers_until : now + HEAD_START_NS;
    return now >= election->lingers_until ? COLL_GPU_DONE : COLL_GPU_IN_PROGRESS;
}
