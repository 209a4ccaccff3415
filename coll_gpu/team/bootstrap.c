#include "coll_gpu/team/bootstrap.h"

#include "coll_gpu/plan/encode.h"
#include "coll_gpu/team/members.h"
#include "coll_gpu/team/team.h"

_Static_assert(COLL_GPU_MAX_FAN <= COLL_GPU_FLAG_NOTE, "a flag's note counts the ranks of a node");

void coll_gpu_bootstrap_init(coll_gpu_team_t *team)
{
    const coll_gpu_members_t *members = &team->members;

    team->bootstrap.oob = (coll_gpu_oob_t){.comm = team->comm,
                                           .channel = COLL_GPU_TEAM_CHANNEL,
                                           .rank = members->rank,
                                           .size = members->size};
    if (members->neighbors != NULL) {
        team->bootstrap.own =
            team->whole->bootstrap.own != NULL ? coll_gpu_members_list_neighborhood(team) : NULL;
    } else if (!members->inter && members->size > 1 && members->size <= COLL_GPU_MAX_FAN) {
        team->bootstrap.own =
            coll_gpu_directory_add(coll_gpu_services.key(team->comm), members->has_stream);
    }
    for (int i = 0; team->bootstrap.own != NULL && i < COLL_GPU_RINGS; i++) {
        team->segment.ring[i].own = &team->bootstrap.own->cursor[i];
    }
}

void coll_gpu_bootstrap_release(coll_gpu_team_t *team)
{
    for (int rank = 0; team->bootstrap.listings != NULL && rank < team->members.size; rank++) {
        coll_gpu_arena_release(team->bootstrap.listings[rank]);
    }
    free(team->bootstrap.listings);
}

/* Why a rank takes no part in calls across nodes. Without a driver it could not agree. */
static coll_gpu_reason_t why_absent(const coll_gpu_oob_t *oob, int rank)
{
    const coll_gpu_card_t *card = coll_gpu_services.card(oob->comm, rank);

    if (card == NULL) {
        return COLL_GPU_NO_COMPONENT;
    }
    return card->has_driver ? COLL_GPU_NO_REASON : COLL_GPU_NO_DRIVER;
}

/* All ranks read the same cards in the same order, and so stop at the same one. */
static coll_gpu_reason_t read_cards(const coll_gpu_team_t *team)
{
    const coll_gpu_card_t *first = coll_gpu_services.card(team->comm, 0);

    for (int rank = 0; rank < team->members.size; rank++) {
        const coll_gpu_card_t *card = coll_gpu_services.card(team->comm, rank);

        if (first == NULL || card == NULL) {
            return COLL_GPU_NO_COMPONENT;
        }
        if (card->node != first->node && !coll_gpu_services.surely_on_one_node(team->comm)) {
            return coll_gpu_driver_is_present() ? COLL_GPU_SEVERAL_NODES : COLL_GPU_NO_DRIVER;
        }
    }
    if (team->members.size > COLL_GPU_MAX_FAN ||
        coll_gpu_members_rows(&team->members) > COLL_GPU_MAX_FAN) {
        return COLL_GPU_TOO_MANY_RANKS;
    }
    return team->bootstrap.own != NULL || team->members.size == 1 ? COLL_GPU_NO_REASON
                                                                  : COLL_GPU_NO_SHARED_MEMORY;
}

/* For good. The rank will opt out of every call, and its listing says why. */
static coll_gpu_status_t refuse(coll_gpu_team_t *team, coll_gpu_reason_t reason)
{
    team->bootstrap.reason = reason;
    if (team->bootstrap.own != NULL) {
        atomic_store_explicit(&team->bootstrap.own->reason, (int)reason, memory_order_relaxed);
    }
    return COLL_GPU_FALLBACK;
}

coll_gpu_reason_t coll_gpu_bootstrap_locate(coll_gpu_team_t *team)
{
    if (!team->bootstrap.is_located) {
        team->bootstrap.is_located = true;
        refuse(team, read_cards(team));
    }
    return team->bootstrap.reason;
}

bool coll_gpu_bootstrap_all_have_component(coll_gpu_team_t *team)
{
    while (team->bootstrap.with_cards < team->members.peers &&
           coll_gpu_services.card(team->comm, team->bootstrap.with_cards) != NULL) {
        team->bootstrap.with_cards++;
    }
    return team->bootstrap.with_cards == team->members.peers;
}

bool coll_gpu_bootstrap_spans_nodes(coll_gpu_team_t *team)
{
    if (!team->bootstrap.is_located && !team->bootstrap.is_local) {
        team->bootstrap.is_local =
            !coll_gpu_driver_is_present() || coll_gpu_services.surely_on_one_node(team->comm);
    }
    return !team->bootstrap.is_local && coll_gpu_bootstrap_locate(team) == COLL_GPU_SEVERAL_NODES;
}

static bool has_other_settings(coll_gpu_team_t *team, const coll_gpu_settings_t *settings, int rank)
{
    const char *name = coll_gpu_services.settings_differ(&team->settings, settings);
    char message[200];

    if (name != NULL) {
        snprintf(message, sizeof message,
                 "coll_gpu_%s differs from rank %d's. Give all ranks the same value.", name, rank);
        coll_gpu_services.log_error(team->comm, message);
    }
    return name != NULL;
}

bool coll_gpu_bootstrap_has_begun(coll_gpu_team_t *team)
{
    bool begun = team->bootstrap.is_done;

    if (!begun && team->bootstrap.own != NULL &&
        coll_gpu_bootstrap_locate(team) == COLL_GPU_NO_REASON) {
        bool links = coll_gpu_members_link(team) != COLL_GPU_FALLBACK;

        for (int rank = 0; links && rank < team->members.size; rank++) {
            coll_gpu_listing_t *listing = team->bootstrap.listings[rank];

            begun |= listing != NULL &&
                     atomic_load_explicit(&listing->waiting, memory_order_relaxed) != 0;
        }
    }
    return begun;
}

static bool open_segment(coll_gpu_team_t *team, coll_gpu_heap_name_t *name)
{
    /* A slot grows with the ranks, and a communicator should cost each at most 64 KiB. */
    int by_default = team->members.size <= 8 ? 8 : 4;
    int slots = team->settings.slots != COLL_GPU_AUTOMATIC ? (int)team->settings.slots : by_default;

    if (!coll_gpu_segment_open(&team->segment, slots, name)) {
        return false;
    }
    coll_gpu_segment_header_t *header = team->segment.header;
    int first = coll_gpu_ring_first(team->segment.ring);
    if (team->members.rank == first) {
        header->settings = team->settings;
    } else if (has_other_settings(team, &header->settings, first)) {
        atomic_store_explicit(&header->settings_differ, true, memory_order_relaxed);
    }
    atomic_fetch_add_explicit(&header->joined, 1, memory_order_release);
    return true;
}

static coll_gpu_status_t join(coll_gpu_team_t *team)
{
    coll_gpu_listing_t *first = team->bootstrap.listings[coll_gpu_ring_first(team->segment.ring)];
    bool creates = first == team->bootstrap.own;

    if (!creates && !atomic_load_explicit(&first->has_segment, memory_order_acquire)) {
        return COLL_GPU_IN_PROGRESS;
    }
    if (!open_segment(team, &first->segment)) {
        return refuse(team, COLL_GPU_NO_SHARED_MEMORY);
    }
    if (creates) {
        atomic_store_explicit(&first->has_segment, true, memory_order_release);
    }
    return COLL_GPU_DONE;
}

static uint64_t name_of_call(const coll_gpu_team_t *team, const coll_gpu_slot_t *slot)
{
    return (slot->number + 1) * COLL_GPU_RINGS + (uint64_t)(slot->ring - team->segment.ring);
}

/*
 * No call can have run on the GPU until all ranks have joined. So if that is still not so after a
 * rank was seen to have opted out of this call or a later one, it has opted out of this one.
 */
static coll_gpu_status_t await_peers(coll_gpu_team_t *team, const coll_gpu_slot_t *slot)
{
    bool opted_out = false;

    for (int rank = 0; rank < team->members.size; rank++) {
        coll_gpu_listing_t *listing = team->bootstrap.listings[rank];

        if (listing == NULL) {
            continue;
        }
        opted_out |= coll_gpu_slot_has_opted_out(slot, rank);
        team->bootstrap.error = atomic_load_explicit(&listing->error, memory_order_relaxed);
        if (team->bootstrap.error != MPI_SUCCESS) {
            return COLL_GPU_FAILED;
        }
        int reason = atomic_load_explicit(&listing->reason, memory_order_relaxed);
        if (reason != COLL_GPU_NO_REASON) {
            return refuse(team, (coll_gpu_reason_t)reason);
        }
    }
    if (team->segment.header == NULL) {
        COLL_GPU_TRY(opted_out                   ? COLL_GPU_FALLBACK
                     : team->bootstrap.is_linked ? join(team)
                                                 : COLL_GPU_IN_PROGRESS);
    }
    coll_gpu_segment_header_t *header = team->segment.header;
    int members = team->members.size - coll_gpu_rank_set_count(&team->segment.ring->absent);
    if (atomic_load_explicit(&header->joined, memory_order_acquire) < members) {
        return opted_out ? COLL_GPU_FALLBACK : COLL_GPU_IN_PROGRESS;
    }
    bool differ = atomic_load_explicit(&header->settings_differ, memory_order_relaxed);
    team->bootstrap.is_done = true;
    team->bootstrap.reason = differ ? COLL_GPU_MISMATCHED_SETTINGS : COLL_GPU_NO_REASON;
    return differ ? COLL_GPU_FALLBACK : COLL_GPU_DONE;
}

coll_gpu_status_t coll_gpu_bootstrap_on_node(coll_gpu_team_t *team, const coll_gpu_slot_t *slot)
{
    if (team->bootstrap.is_done || team->bootstrap.reason != COLL_GPU_NO_REASON) {
        return team->bootstrap.reason == COLL_GPU_NO_REASON ? COLL_GPU_DONE : COLL_GPU_FALLBACK;
    }
    if (team->members.size == 1) {
        team->bootstrap.is_done = open_segment(team, &(coll_gpu_heap_name_t){0});
        return team->bootstrap.is_done ? COLL_GPU_DONE : refuse(team, COLL_GPU_NO_SHARED_MEMORY);
    }
    atomic_store_explicit(&team->bootstrap.own->waiting, name_of_call(team, slot),
                          memory_order_relaxed);

    return coll_gpu_members_link(team) == COLL_GPU_FALLBACK
               ? refuse(team, COLL_GPU_NO_SHARED_MEMORY)
               : await_peers(team, slot);
}

/*
 * A dissemination that passes over the ranks that take no part. Whoever would have heard from one
 * knows of it by its card, and that is all that the others need to learn.
 */
static void greet(coll_gpu_oob_t *oob, void *data)
{
    coll_gpu_team_t *team = data;
    coll_gpu_greeting_t *own = team->bootstrap.greetings;
    coll_gpu_greeting_t *news = own + 1;
    bool from_next =
        oob->heard == 2 && news->reason == COLL_GPU_SEVERAL_NODES && oob->error == MPI_SUCCESS;

    if (oob->heard == 1) {
        own->reason = COLL_GPU_SEVERAL_NODES;
        memcpy(&own->settings, &team->settings, sizeof own->settings);
    }
    own->reason = coll_gpu_max(own->reason, news->reason);
    if (from_next && has_other_settings(team, &news->settings, (oob->rank + 1) % oob->size)) {
        own->reason = COLL_GPU_MISMATCHED_SETTINGS;
    }
    if (oob->heard < oob->size) {
        bool tells = why_absent(oob, coll_gpu_oob_behind(oob)) == COLL_GPU_NO_REASON;
        news->reason = why_absent(oob, coll_gpu_oob_ahead(oob));
        coll_gpu_oob_begin_round(oob, tells ? own : NULL,
                                 news->reason == COLL_GPU_NO_REASON ? news : NULL, sizeof *own);
    }
}

coll_gpu_status_t coll_gpu_bootstrap_across_nodes(coll_gpu_team_t *team)
{
    if (!team->bootstrap.is_done) {
        coll_gpu_status_t status = coll_gpu_oob_exchange(&team->bootstrap.oob, greet, team);

        team->bootstrap.error = team->bootstrap.oob.error;
        COLL_GPU_TRY(status);
        team->bootstrap.is_done = true;
        team->bootstrap.reason = (coll_gpu_reason_t)team->bootstrap.greetings->reason;
    }
    return team->bootstrap.reason == COLL_GPU_SEVERAL_NODES ? COLL_GPU_DONE : COLL_GPU_FALLBACK;
}

coll_gpu_status_t coll_gpu_bootstrap_arrival(coll_gpu_team_t *team, const coll_gpu_slot_t *slot,
                                             int rank)
{
    if (coll_gpu_bootstrap_locate(team) != COLL_GPU_NO_REASON || team->bootstrap.own == NULL ||
        coll_gpu_members_link(team) == COLL_GPU_FALLBACK) {
        return COLL_GPU_FALLBACK;
    }
    if (team->bootstrap.listings[rank] == NULL) {
        return coll_gpu_ring_has(slot->ring, rank) ? COLL_GPU_IN_PROGRESS : COLL_GPU_DONE;
    }

    uint64_t waiting =
        atomic_load_explicit(&team->bootstrap.listings[rank]->waiting, memory_order_relaxed);
    bool arrived = (!team->bootstrap.is_done && waiting == name_of_call(team, slot)) ||
                   coll_gpu_slot_has_opted_out(slot, rank) || coll_gpu_slot_was_posted(slot, rank);

    return arrived ? COLL_GPU_DONE : COLL_GPU_IN_PROGRESS;
}
