#include "coll_gpu/team/bootstrap.h"

#include "coll_gpu/plan/encode.h"
#include "coll_gpu/team/team.h"

_Static_assert(COLL_GPU_MAX_FAN <= COLL_GPU_FLAG_NOTE, "a flag's note counts the ranks of a node");

void coll_gpu_bootstrap_init(coll_gpu_bootstrap_t *bootstrap, coll_gpu_team_t *team)
{
    const coll_gpu_members_t *members = &team->members;

    *bootstrap = (coll_gpu_bootstrap_t){
        .team = team, .oob = {team->comm, COLL_GPU_TEAM_CHANNEL, members->rank, members->size}};
    if (!members->inter && members->size > 1 && members->size <= COLL_GPU_MAX_FAN) {
        bootstrap->own = coll_gpu_directory_add(coll_gpu_services.key(team->comm));
    }
    for (int i = 0; bootstrap->own != NULL && i < COLL_GPU_RINGS; i++) {
        team->segment.ring[i].own = &bootstrap->own->cursor[i];
    }
}

void coll_gpu_bootstrap_release(coll_gpu_bootstrap_t *bootstrap)
{
    while (bootstrap->linked > 0) {
        coll_gpu_arena_release(bootstrap->listings[--bootstrap->linked]);
    }
    free(bootstrap->listings);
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
static coll_gpu_reason_t read_cards(const coll_gpu_bootstrap_t *bootstrap)
{
    coll_gpu_comm_t *comm = bootstrap->team->comm;
    const coll_gpu_card_t *first = coll_gpu_services.card(comm, 0);

    for (int rank = 0; rank < bootstrap->team->members.size; rank++) {
        const coll_gpu_card_t *card = coll_gpu_services.card(comm, rank);

        if (first == NULL || card == NULL) {
            return COLL_GPU_NO_COMPONENT;
        }
        if (card->node != first->node && !coll_gpu_services.surely_on_one_node(comm)) {
            return coll_gpu_driver_is_present() ? COLL_GPU_SEVERAL_NODES : COLL_GPU_NO_DRIVER;
        }
    }
    if (bootstrap->team->members.size > COLL_GPU_MAX_FAN) {
        return COLL_GPU_TOO_MANY_RANKS;
    }
    return bootstrap->own != NULL || bootstrap->team->members.size == 1 ? COLL_GPU_NO_REASON
                                                                        : COLL_GPU_NO_SHARED_MEMORY;
}

/* For good. The rank will opt out of every call, and its listing says why. */
static coll_gpu_status_t refuse(coll_gpu_bootstrap_t *bootstrap, coll_gpu_reason_t reason)
{
    bootstrap->reason = reason;
    if (bootstrap->own != NULL) {
        atomic_store_explicit(&bootstrap->own->reason, (int)reason, memory_order_relaxed);
    }
    return COLL_GPU_FALLBACK;
}

coll_gpu_reason_t coll_gpu_bootstrap_locate(coll_gpu_bootstrap_t *bootstrap)
{
    if (!bootstrap->is_located) {
        bootstrap->is_located = true;
        refuse(bootstrap, read_cards(bootstrap));
    }
    return bootstrap->reason;
}

bool coll_gpu_bootstrap_all_have_component(coll_gpu_bootstrap_t *bootstrap)
{
    while (bootstrap->with_cards < bootstrap->team->members.peers &&
           coll_gpu_services.card(bootstrap->team->comm, bootstrap->with_cards) != NULL) {
        bootstrap->with_cards++;
    }
    return bootstrap->with_cards == bootstrap->team->members.peers;
}

bool coll_gpu_bootstrap_spans_nodes(coll_gpu_bootstrap_t *bootstrap)
{
    if (!bootstrap->is_located && !bootstrap->is_local) {
        bootstrap->is_local = !coll_gpu_driver_is_present() ||
                              coll_gpu_services.surely_on_one_node(bootstrap->team->comm);
    }
    return !bootstrap->is_local && coll_gpu_bootstrap_locate(bootstrap) == COLL_GPU_SEVERAL_NODES;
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

/* Finds the peers' listings. One that is missing is about to be made, with the communicator. */
static coll_gpu_status_t link_listings(coll_gpu_bootstrap_t *bootstrap)
{
    int size = bootstrap->team->members.size;

    if (bootstrap->listings == NULL) {
        bootstrap->listings = calloc((size_t)size, sizeof(coll_gpu_listing_t *));
    }
    if (bootstrap->listings == NULL || !coll_gpu_segment_need_cursors(&bootstrap->team->segment)) {
        return COLL_GPU_FALLBACK;
    }
    for (; bootstrap->linked < size; bootstrap->linked++) {
        int rank = bootstrap->linked;

        COLL_GPU_TRY(coll_gpu_directory_find(coll_gpu_services.card(bootstrap->team->comm, rank),
                                             bootstrap->own, &bootstrap->listings[rank]));
        for (int i = 0; i < COLL_GPU_RINGS; i++) {
            bootstrap->team->segment.cursors[i * size + rank] =
                &bootstrap->listings[rank]->cursor[i];
        }
    }
    return COLL_GPU_DONE;
}

bool coll_gpu_bootstrap_has_begun(coll_gpu_bootstrap_t *bootstrap)
{
    bool begun = bootstrap->is_done;

    if (!begun && bootstrap->own != NULL &&
        coll_gpu_bootstrap_locate(bootstrap) == COLL_GPU_NO_REASON) {
        link_listings(bootstrap);
        for (int rank = 0; rank < bootstrap->linked; rank++) {
            begun |= atomic_load_explicit(&bootstrap->listings[rank]->waiting,
                                          memory_order_relaxed) != 0;
        }
    }
    return begun;
}

static bool open_segment(coll_gpu_team_t *team, coll_gpu_heap_name_t *name)
{
    /* A slot grows with the ranks, and a communicator should cost each at most 64 KiB. */
    int by_default = team->members.size <= 8 ? 8 : 4;
    int slots = team->settings.slots > 0 ? (int)team->settings.slots : by_default;

    if (!coll_gpu_segment_open(&team->segment, slots, name)) {
        return false;
    }
    coll_gpu_segment_header_t *header = team->segment.header;
    if (team->members.rank == 0) {
        header->settings = team->settings;
    } else if (has_other_settings(team, &header->settings, 0)) {
        atomic_store_explicit(&header->settings_differ, true, memory_order_relaxed);
    }
    atomic_fetch_add_explicit(&header->joined, 1, memory_order_release);
    return true;
}

static coll_gpu_status_t join(coll_gpu_bootstrap_t *bootstrap)
{
    coll_gpu_listing_t *first = bootstrap->listings[0];
    bool creates = first == bootstrap->own;

    if (!creates && !atomic_load_explicit(&first->has_segment, memory_order_acquire)) {
        return COLL_GPU_IN_PROGRESS;
    }
    if (!open_segment(bootstrap->team, &first->segment)) {
        return refuse(bootstrap, COLL_GPU_NO_SHARED_MEMORY);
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
static coll_gpu_status_t await_peers(coll_gpu_bootstrap_t *bootstrap, const coll_gpu_slot_t *slot)
{
    bool opted_out = false;

    for (int rank = 0; rank < bootstrap->team->members.size; rank++) {
        coll_gpu_listing_t *listing = bootstrap->listings[rank];

        opted_out |= coll_gpu_slot_has_opted_out(slot, rank);
        bootstrap->error = atomic_load_explicit(&listing->error, memory_order_relaxed);
        if (bootstrap->error != MPI_SUCCESS) {
            return COLL_GPU_FAILED;
        }
        int reason = atomic_load_explicit(&listing->reason, memory_order_relaxed);
        if (reason != COLL_GPU_NO_REASON) {
            return refuse(bootstrap, (coll_gpu_reason_t)reason);
        }
    }
    if (bootstrap->team->segment.header == NULL) {
        COLL_GPU_TRY(opted_out ? COLL_GPU_FALLBACK : join(bootstrap));
    }
    coll_gpu_segment_header_t *header = bootstrap->team->segment.header;
    if (atomic_load_explicit(&header->joined, memory_order_acquire) <
        bootstrap->team->members.size) {
        return opted_out ? COLL_GPU_FALLBACK : COLL_GPU_IN_PROGRESS;
    }
    bool differ = atomic_load_explicit(&header->settings_differ, memory_order_relaxed);
    bootstrap->is_done = true;
    bootstrap->reason = differ ? COLL_GPU_MISMATCHED_SETTINGS : COLL_GPU_NO_REASON;
    return differ ? COLL_GPU_FALLBACK : COLL_GPU_DONE;
}

coll_gpu_status_t coll_gpu_bootstrap_on_node(coll_gpu_bootstrap_t *bootstrap,
                                             const coll_gpu_slot_t *slot)
{
    if (bootstrap->is_done || bootstrap->reason != COLL_GPU_NO_REASON) {
        return bootstrap->reason == COLL_GPU_NO_REASON ? COLL_GPU_DONE : COLL_GPU_FALLBACK;
    }
    if (bootstrap->team->members.size == 1) {
        bootstrap->is_done = open_segment(bootstrap->team, &(coll_gpu_heap_name_t){0});
        return bootstrap->is_done ? COLL_GPU_DONE : refuse(bootstrap, COLL_GPU_NO_SHARED_MEMORY);
    }
    atomic_store_explicit(&bootstrap->own->waiting, name_of_call(bootstrap->team, slot),
                          memory_order_relaxed);

    coll_gpu_status_t status = link_listings(bootstrap);
    if (status == COLL_GPU_FALLBACK) {
        return refuse(bootstrap, COLL_GPU_NO_SHARED_MEMORY);
    }
    return status == COLL_GPU_DONE ? await_peers(bootstrap, slot) : status;
}

/*
 * A dissemination that passes over the ranks that take no part. Whoever would have heard from one
 * knows of it by its card, and that is all that the others need to learn.
 */
static void greet(coll_gpu_oob_t *oob, void *data)
{
    coll_gpu_bootstrap_t *bootstrap = data;
    coll_gpu_greeting_t *own = bootstrap->greetings;
    coll_gpu_greeting_t *news = own + 1;
    bool from_next =
        oob->heard == 2 && news->reason == COLL_GPU_SEVERAL_NODES && oob->error == MPI_SUCCESS;

    if (oob->heard == 1) {
        own->reason = COLL_GPU_SEVERAL_NODES;
        memcpy(&own->settings, &bootstrap->team->settings, sizeof own->settings);
    }
    own->reason = coll_gpu_max(own->reason, news->reason);
    if (from_next &&
        has_other_settings(bootstrap->team, &news->settings, (oob->rank + 1) % oob->size)) {
        own->reason = COLL_GPU_MISMATCHED_SETTINGS;
    }
    if (oob->heard < oob->size) {
        bool tells = why_absent(oob, coll_gpu_oob_behind(oob)) == COLL_GPU_NO_REASON;
        news->reason = why_absent(oob, coll_gpu_oob_ahead(oob));
        coll_gpu_oob_begin_round(oob, tells ? own : NULL,
                                 news->reason == COLL_GPU_NO_REASON ? news : NULL, sizeof *own);
    }
}

coll_gpu_status_t coll_gpu_bootstrap_across_nodes(coll_gpu_bootstrap_t *bootstrap)
{
    if (!bootstrap->is_done) {
        coll_gpu_status_t status = coll_gpu_oob_exchange(&bootstrap->oob, greet, bootstrap);

        bootstrap->error = bootstrap->oob.error;
        COLL_GPU_TRY(status);
        bootstrap->is_done = true;
        bootstrap->reason = (coll_gpu_reason_t)bootstrap->greetings->reason;
    }
    return bootstrap->reason == COLL_GPU_SEVERAL_NODES ? COLL_GPU_DONE : COLL_GPU_FALLBACK;
}

coll_gpu_status_t coll_gpu_bootstrap_arrival(coll_gpu_bootstrap_t *bootstrap,
                                             const coll_gpu_slot_t *slot, int rank)
{
    if (coll_gpu_bootstrap_locate(bootstrap) != COLL_GPU_NO_REASON || bootstrap->own == NULL ||
        link_listings(bootstrap) != COLL_GPU_DONE) {
        return COLL_GPU_FALLBACK;
    }
    uint64_t waiting =
        atomic_load_explicit(&bootstrap->listings[rank]->waiting, memory_order_relaxed);
    bool arrived = (!bootstrap->is_done && waiting == name_of_call(bootstrap->team, slot)) ||
                   coll_gpu_slot_has_opted_out(slot, rank) || coll_gpu_slot_was_posted(slot, rank);

    return arrived ? COLL_GPU_DONE : COLL_GPU_IN_PROGRESS;
}
