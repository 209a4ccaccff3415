#include "coll_gpu/team/team.h"

#include "coll_gpu/team/budget.h"

/* A message from a rank that has failed to give its data to a call on the host. */
typedef struct coll_gpu_poison {
    uint64_t number;
    int rank;
} poison_t;

/* The team has its communicator and members, and is otherwise zeros. */
static void set_up(coll_gpu_team_t *team, const coll_gpu_settings_t *settings)
{
    const coll_gpu_members_t *members = &team->members;

    memcpy(&team->settings, settings, sizeof *settings); /* padding too, as it is sent to others */
    TAILQ_INIT(&team->queue);
    coll_gpu_segment_init(&team->segment, members->rank, members->size,
                          coll_gpu_members_rows(members));
    coll_gpu_bootstrap_init(team);
    for (int i = 0; i < COLL_GPU_RINGS; i++) {
        coll_gpu_team_add_network(team, &team->network[i]);
    }
}

void coll_gpu_team_init(coll_gpu_team_t *team, coll_gpu_comm_t *comm, coll_gpu_members_t members,
                        const coll_gpu_settings_t *settings)
{
    *team = (coll_gpu_team_t){.comm = comm, .members = members, .whole = team};
    set_up(team, settings);
}

void coll_gpu_team_init_neighborhood(coll_gpu_team_t *team, coll_gpu_team_t *whole,
                                     const coll_gpu_neighbors_t *neighbors)
{
    *team = (coll_gpu_team_t){.comm = whole->comm, .members = whole->members, .whole = whole};
    team->members.neighbors = neighbors;
    set_up(team, &whole->settings);
    whole->neighborhood = team;
    if (whole->aborted != MPI_SUCCESS) {
        coll_gpu_team_abort(team, whole->aborted);
    }
}

void coll_gpu_team_release(coll_gpu_team_t *team)
{
    team->whole->neighborhood = NULL;
    coll_gpu_bootstrap_release(team);
    if (team->ordering != NULL) {
        coll_gpu_ordering_retire(team->ordering, &team->segment);
        coll_gpu_budget_restore();
    }
    coll_gpu_segment_leave(&team->segment);
    for (int i = 0; i < COLL_GPU_RINGS; i++) {
        coll_gpu_network_release(&team->network[i]);
    }
    free(team->poison);
}

/* When the channels run out, those of the oldest persistent requests come again. */
void coll_gpu_team_add_network(coll_gpu_team_t *team, coll_gpu_network_t *network)
{
    const coll_gpu_members_t *members = &team->members;
    uint64_t most = (uint64_t)(coll_gpu_services.channels() - COLL_GPU_FIRST_NETWORK_CHANNEL) /
                    COLL_GPU_NETWORK_CHANNELS;

    team->networks = team->networks < most ? team->networks : COLL_GPU_RINGS;
    int channel =
        COLL_GPU_FIRST_NETWORK_CHANNEL + (int)team->networks++ * COLL_GPU_NETWORK_CHANNELS;
    *network = (coll_gpu_network_t){
        .oob = {
            .comm = team->comm, .channel = channel, .rank = members->rank, .size = members->size}};
}

static void announce_abort(coll_gpu_team_t *team, int error)
{
    team->aborted = error;
    coll_gpu_abort_raise(&team->segment.abort, error);
    if (team->bootstrap.own != NULL) {
        /* For the ranks that have not joined yet. */
        atomic_store_explicit(&team->bootstrap.own->error, error, memory_order_relaxed);
    }
}

/* The first error stands. */
void coll_gpu_team_abort(coll_gpu_team_t *team, int error)
{
    int earlier =
        team->aborted != MPI_SUCCESS ? team->aborted : coll_gpu_abort_error(&team->segment.abort);

    announce_abort(team->whole, earlier != MPI_SUCCESS ? earlier : error);
    if (team->whole->neighborhood != NULL) {
        announce_abort(team->whole->neighborhood, team->whole->aborted);
    }
}

int coll_gpu_team_abandon_call(coll_gpu_team_t *team, int error)
{
    if (team->segment.header == NULL || !team->bootstrap.is_done) {
        coll_gpu_services.log_error(team->comm, "this rank cannot take part in a call, nor tell "
                                                "the others, who would wait for ever.");
        coll_gpu_services.abort(team->comm, error);
    }
    coll_gpu_team_abort(team, error);
    return error;
}

void coll_gpu_team_enqueue(coll_gpu_team_t *team, coll_gpu_turn_t *turn)
{
    *turn = (coll_gpu_turn_t){.queued = true, .owes_tag = team->whole != team};
    TAILQ_INSERT_TAIL(&team->whole->queue, turn, link);
}

void coll_gpu_team_dequeue(coll_gpu_team_t *team, coll_gpu_turn_t *turn)
{
    if (!turn->queued) {
        return;
    }

    coll_gpu_turn_t *ahead = TAILQ_PREV(turn, coll_gpu_queue, link);
    int tags = turn->owes_tag + turn->tags_behind;
    if (ahead != NULL) {
        ahead->tags_behind += tags;
    }
    for (; ahead == NULL && tags > 0; tags--) {
        coll_gpu_services.skip_stock_tag(team->comm);
    }
    TAILQ_REMOVE(&team->whole->queue, turn, link);
    turn->queued = false;
}

void coll_gpu_team_receive_poison(coll_gpu_team_t *team)
{
    poison_t received = {0};

    while (coll_gpu_services.receive_poison(team->comm, &received.rank, &received.number)) {
        poison_t *poison = reallocarray(team->poison, team->poison_count + 1, sizeof *poison);

        if (poison == NULL) {
            coll_gpu_services.abort(team->comm, MPI_ERR_NO_MEM);
            return;
        }
        poison[team->poison_count++] = received;
        team->poison = poison;
    }
}

/* A message with no number may be about any call that has none, and so it stays. */
int coll_gpu_check_poison(const coll_gpu_pending_t *pending, int error)
{
    coll_gpu_team_t *team = pending->team->whole;

    for (size_t i = team->poison_count; i-- > 0;) {
        if (team->poison[i].number != pending->number) {
            continue;
        }
        coll_gpu_log_call_error(team->comm, pending->call,
                                "rank %d has failed to give its data, so the result is void.",
                                team->poison[i].rank);
        error = error != MPI_SUCCESS ? error : MPI_ERR_OTHER;
        if (pending->number != COLL_GPU_UNNUMBERED) {
            team->poison[i] = team->poison[--team->poison_count];
        }
    }
    return error;
}
