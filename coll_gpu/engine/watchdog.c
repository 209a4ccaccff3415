/*
 * What is too slow to ask in every call is asked of the calls that last: whether a rank has died,
 * sent a poison message or is overdue, and whether the communicator was revoked.
 */
#include "coll_gpu/engine/run.h"

/* How long a call of an aborted team may stay in the stock component, which cannot be stopped. */
#define STRANDED_NS INT64_C(5000000000)

static void explain_timeout(const coll_gpu_pending_t *pending)
{
    coll_gpu_team_t *team = pending->team;
    coll_gpu_ring_t *serial = &team->segment.ring[COLL_GPU_SERIAL];
    coll_gpu_slot_t slot =
        pending->request != NULL ? pending->request->task.slot : coll_gpu_ring_latest(serial);
    bool seen = !team->members.inter && slot.ring != NULL;
    char late[5 * COLL_GPU_MAX_FAN] = "";

    for (int rank = 0, length = 0; seen && rank < team->members.size; rank++) {
        coll_gpu_status_t arrival = coll_gpu_bootstrap_arrival(team, &slot, rank);
        seen = arrival != COLL_GPU_FALLBACK;
        if (arrival == COLL_GPU_IN_PROGRESS && rank != team->members.rank) {
            length += sprintf(late + length, "%s%d", length ? ", " : "", rank);
        }
    }
    const char *cause = *late != '\0'
                            ? "Ranks that have not arrived: "
                            : "All ranks have arrived. Check that they make the same call, "
                              "that their default streams drain, and that they stay inside MPI";
    coll_gpu_log_call_error(
        team->comm, pending->call, "not done after %g s (coll_gpu_timeout). %s%s.",
        (double)team->settings.timeout_ns / 1e9,
        seen ? cause : "It cannot be seen which ranks are late in this call", late);
}

static void report_death(coll_gpu_team_t *team, const coll_gpu_call_t *call, int rank)
{
    coll_gpu_log_call_error(team->comm, call, "the process of rank %d has died.", rank);
    coll_gpu_team_abort(team, coll_gpu_services.peer_died);
}

/* `ranks` are those of the flag's members, or NULL if these are all of the team. */
static void check_peers(coll_gpu_team_t *team, const coll_gpu_abort_flag_t *flag,
                        const coll_gpu_call_t *call, const int *ranks)
{
    if (coll_gpu_abort_error(flag) != MPI_SUCCESS) {
        coll_gpu_team_abort(team, coll_gpu_abort_error(flag));
    }
    for (int i = 0; flag->words != NULL && i < flag->members && team->aborted == MPI_SUCCESS; i++) {
        if (coll_gpu_abort_has_died(flag, i)) {
            report_death(team, call, ranks != NULL ? ranks[i] : i);
        }
    }
}

/* Until all ranks have joined, the abort flag cannot tell of their deaths. */
static void check_late_peers(coll_gpu_team_t *team, const coll_gpu_task_t *task)
{
    for (int rank = 0; rank < team->members.size && team->aborted == MPI_SUCCESS; rank++) {
        if (coll_gpu_directory_has_ended(coll_gpu_services.card(team->comm, rank)) &&
            coll_gpu_bootstrap_arrival(team, &task->slot, rank) != COLL_GPU_DONE) {
            report_death(team, &task->call, rank);
        }
    }
}

static void check_call(const coll_gpu_pending_t *pending, int64_t now)
{
    coll_gpu_team_t *team = pending->team;
    const coll_gpu_request_t *request = pending->request;
    const coll_gpu_network_t *network = request != NULL ? request->task.network : NULL;

    if (network != NULL && network->is_ready && network->reason == COLL_GPU_NO_REASON) {
        check_peers(team, &network->segment.abort, pending->call,
                    network->topology.members[network->node].rank);
    }
    if (team->watched_at != now) {
        team->watched_at = now;
        check_peers(team, &team->segment.abort, pending->call, NULL);
        coll_gpu_team_receive_poison(team->whole);
    }
    if (request != NULL && request->task.slot.ring != NULL && team->bootstrap.own != NULL &&
        !team->bootstrap.is_done && coll_gpu_any_on_device(request->task.memory) &&
        team->bootstrap.is_located) {
        check_late_peers(team, &request->task);
    }
    /* A persistent request's init is no call of the user's, until it is started. */
    if (team->aborted == MPI_SUCCESS && team->settings.timeout_ns > 0 &&
        (uint64_t)pending->waited > team->settings.timeout_ns &&
        (request == NULL || !request->initializing || request->started)) {
        explain_timeout(pending);
        coll_gpu_team_abort(team, MPI_ERR_OTHER);
    }
}

void coll_gpu_watchdog_check(coll_gpu_pending_t *pending, int64_t now, int64_t elapsed)
{
    coll_gpu_team_t *team = pending->team;
    const coll_gpu_request_t *request = pending->request;
    int interruption = coll_gpu_services.interruption(team->comm);
    bool first_sight = pending->waited == 0;

    pending->waited += first_sight ? 1 : elapsed;
    if (interruption != MPI_SUCCESS) {
        coll_gpu_team_abort(team, interruption); /* and the library ends its own messages */
    } else if (!first_sight && team->aborted == MPI_SUCCESS) {
        check_call(pending, now);
    } else if (!first_sight && (request == NULL || request->task.commitments > 0)) {
        pending->stranded += elapsed;
        if (pending->stranded > STRANDED_NS) {
            coll_gpu_log_call_error(
                team->comm, pending->call,
                "the call has failed, and Open MPI's own part of it cannot be stopped.");
            coll_gpu_services.abort(team->comm, team->aborted);
        }
    }
}
