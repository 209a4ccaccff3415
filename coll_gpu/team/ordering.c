#include "coll_gpu/team/ordering.h"

#include "coll_gpu/device/table.h"

#include <sched.h>
#include <stdio.h>

#define GRAPH_END_NS 100000000

typedef struct coll_gpu_table_hold {
    coll_gpu_table_t *table;
    uint64_t until; /* so many blocks have ended */
    bool captured;
} hold_t;

static coll_gpu_ordering_t *orderings;

static bool has_channels(const coll_gpu_ordering_t *ordering)
{
    return ordering->set[0].own != NULL;
}

/* The stream may be gone, so the kernels count themselves. None runs after a fault or a reset. */
static uint64_t count_ended(const coll_gpu_ordering_t *ordering)
{
    const coll_gpu_context_t *context = ordering->stream.context;
    coll_gpu_status_t status = COLL_GPU_FAILED;
    uint64_t ended = 0;

    if (ordering->launched > 0 && coll_gpu_context_is_alive(context)) {
        coll_gpu_scope_t scope = coll_gpu_context_use(context);

        status = coll_gpu_context_copy(context, (uintptr_t)&ended,
                                       coll_gpu_ordering_watch_address(ordering) +
                                           offsetof(coll_gpu_watch_t, ended),
                                       sizeof ended);
        coll_gpu_context_leave(scope);
    }
    return status == COLL_GPU_DONE ? ended : ordering->launched;
}

/* Drops the holds that only so many ended blocks have needed. */
static void drop_holds(coll_gpu_ordering_t *ordering, uint64_t ended, bool has_graphs)
{
    for (size_t i = ordering->hold_count; i-- > 0;) {
        hold_t *hold = &ordering->holds[i];

        if (hold->until <= ended && !(hold->captured && has_graphs)) {
            coll_gpu_table_let_go(hold->table);
            *hold = ordering->holds[--ordering->hold_count];
        }
    }
}

bool coll_gpu_ordering_hold(coll_gpu_ordering_t *ordering, coll_gpu_table_t *table, bool captured)
{
    for (hold_t *hold = ordering->holds; hold < ordering->holds + ordering->hold_count; hold++) {
        if (hold->table == table) {
            *hold = (hold_t){table, ordering->launched, hold->captured || captured};
            return true;
        }
    }
    if (ordering->hold_count == ordering->hold_capacity && ordering->hold_count > 0) {
        drop_holds(ordering, count_ended(ordering), ordering->stream.graphs > 0);
    }

    hold_t *holds = coll_gpu_grow(ordering->holds, ordering->hold_count, sizeof *holds,
                                  &ordering->hold_capacity);
    if (holds != NULL) {
        table->holds++;
        holds[ordering->hold_count++] = (hold_t){table, ordering->launched, captured};
        ordering->holds = holds;
    }
    return holds != NULL;
}

/* None of its kernels will run again. */
static void let_go_of_peers(coll_gpu_ordering_t *ordering)
{
    coll_gpu_monitor_stop(&ordering->monitor);
    drop_holds(ordering, UINT64_MAX, false);
    ordering->share = ordering->widest = ordering->captured = 0;
    ordering->launched = ordering->awaited = 0;
    for (coll_gpu_channel_set_t *set = ordering->set; set < ordering->set + 2; set++) {
        for (int rank = 0; rank < COLL_GPU_CHANNEL_RANKS; rank++) {
            if (set->mapping[rank] != NULL) {
                coll_gpu_ipc_release(set->mapping[rank]);
            }
            free(set->outline[rank]);
            set->mapping[rank] = NULL;
            set->outline[rank] = NULL;
        }
    }
}

void coll_gpu_ordering_close(coll_gpu_ordering_t *ordering)
{
    let_go_of_peers(ordering);
    for (coll_gpu_channel_set_t *set = ordering->set; set < ordering->set + 2; set++) {
        coll_gpu_pool_give_back(set->own);
        set->own = NULL;
    }
    if (ordering->segment.data != NULL) {
        coll_gpu_heap_leave(&ordering->segment);
    }
    free(ordering->holds);
    ordering->holds = NULL;
    ordering->hold_capacity = 0;
    ordering->mode = COLL_GPU_SYNCHRONOUS;
}

/* It quits the abort flag once its own kernels are done. The peers' may still use its channels. */
static bool is_unused(coll_gpu_ordering_t *ordering)
{
    coll_gpu_abort_flag_t flag = ordering->monitor.flag;
    bool unused = ordering->stream.graphs == 0;

    if (!unused || ordering->mode != COLL_GPU_ENQUEUED) {
        return unused;
    }
    if (count_ended(ordering) < ordering->launched) {
        return false;
    }
    let_go_of_peers(ordering);
    for (int i = 0; i < flag.members; i++) {
        unused &= i == flag.member || coll_gpu_abort_liveness(&flag, i) == 0 ||
                  coll_gpu_abort_has_died(&flag, i);
    }
    coll_gpu_abort_quit(&flag);
    return unused;
}

static void free_unused(void)
{
    for (coll_gpu_ordering_t **link = &orderings, *ordering; (ordering = *link) != NULL;) {
        if (ordering->retired && is_unused(ordering)) {
            *link = ordering->next;
            coll_gpu_ordering_close(ordering);
            free(ordering);
        } else {
            link = &ordering->next;
        }
    }
}

/*
 * The driver tells of a graph's end a little after it was destroyed. Without this wait, the mode
 * and the share of the next communicator would depend on that delay.
 */
static void await_last_graphs(void)
{
    int64_t until = coll_gpu_nanoseconds() + GRAPH_END_NS;

    for (const coll_gpu_ordering_t *other = orderings; other != NULL; other = other->next) {
        while (other->retired && other->stream.graphs > 0 && coll_gpu_nanoseconds() < until) {
            sched_yield();
        }
    }
}

coll_gpu_ordering_t *coll_gpu_ordering_create(void)
{
    coll_gpu_ordering_t *ordering = calloc(1, sizeof *ordering);

    await_last_graphs();
    free_unused();
    if (ordering != NULL) {
        ordering->next = orderings;
        orderings = ordering;
    }
    return ordering;
}

void coll_gpu_ordering_retire(coll_gpu_ordering_t *ordering, coll_gpu_segment_t *segment)
{
    ordering->retired = true;
    if (ordering->mode == COLL_GPU_ENQUEUED) {
        ordering->segment = segment->block;
        segment->header = NULL;
    }
    free_unused();

    /* What it had goes to the others, unless kernels of a retired one may still need that. */
    for (const coll_gpu_ordering_t *other = orderings; other != NULL; other = other->next) {
        if (other->retired && other->launched > 0) {
            return;
        }
    }
    for (const coll_gpu_ordering_t *other = orderings; other != NULL; other = other->next) {
        if (!other->retired && other->mode == COLL_GPU_ENQUEUED) {
            coll_gpu_ordering_claim(other);
        }
    }
}

void coll_gpu_ordering_close_all(void)
{
    for (coll_gpu_ordering_t *ordering = orderings; ordering != NULL; ordering = ordering->next) {
        coll_gpu_context_t *context = ordering->stream.context;

        if (ordering->mode == COLL_GPU_ENQUEUED) {
            if (coll_gpu_context_is_alive(context)) {
                coll_gpu_scope_t scope = coll_gpu_context_use(context);

                coll_gpu_context_synchronize();
                coll_gpu_context_leave(scope);
            }
            coll_gpu_monitor_stop(&ordering->monitor);
            coll_gpu_abort_quit(&ordering->monitor.flag);
        }
        coll_gpu_ordering_close(ordering);
    }
    free_unused();
}

static bool are_rivals(const coll_gpu_ordering_t *a, const coll_gpu_ordering_t *b)
{
    return a->stream.context == b->stream.context && has_channels(a);
}

/* A graph's grids cannot shrink. */
static unsigned share_at(const coll_gpu_ordering_t *ordering, unsigned level)
{
    return (unsigned)coll_gpu_max(ordering->stream.graphs > 0 ? ordering->captured : 0,
                                  ordering->retired ? 0 : level);
}

/* A stream runs one kernel at a time, so only the greatest of its orderings' shares counts. */
static unsigned add_shares(const coll_gpu_ordering_t *ordering, unsigned level)
{
    unsigned sum = 0;

    for (const coll_gpu_ordering_t *rival = orderings; rival != NULL; rival = rival->next) {
        uint64_t counted = 0;

        for (const coll_gpu_ordering_t *other = orderings; other != rival; other = other->next) {
            if (are_rivals(other, ordering) && other->stream.id == rival->stream.id) {
                counted = coll_gpu_max(counted, share_at(other, level));
            }
        }
        if (are_rivals(rival, ordering)) {
            sum += (unsigned)(coll_gpu_max(counted, share_at(rival, level)) - counted);
        }
    }
    return sum;
}

bool coll_gpu_ordering_claim(const coll_gpu_ordering_t *ordering)
{
    unsigned level = ordering->budget;

    while (level > 0 && add_shares(ordering, level) > ordering->budget) {
        level--;
    }
    for (coll_gpu_ordering_t *rival = orderings; rival != NULL && level > 0; rival = rival->next) {
        if (are_rivals(rival, ordering)) {
            rival->share = share_at(rival, level);
            rival->captured = (unsigned)coll_gpu_min(rival->captured, rival->share);
            rival->awaited = rival->widest > rival->share ? rival->launched : rival->awaited;
            rival->widest = (unsigned)coll_gpu_min(rival->widest, rival->share);
        }
    }
    return level > 0;
}

bool coll_gpu_ordering_has_room(const coll_gpu_ordering_t *ordering)
{
    for (coll_gpu_ordering_t *rival = orderings; rival != NULL; rival = rival->next) {
        if (are_rivals(rival, ordering) && rival->awaited > 0) {
            if (count_ended(rival) < rival->awaited) {
                return false;
            }
            rival->awaited = 0;
        }
    }
    return true;
}

coll_gpu_reason_t coll_gpu_ordering_watch(coll_gpu_ordering_t *ordering,
                                          coll_gpu_segment_t *segment, uint64_t timeout_ns)
{
    coll_gpu_abort_words_t *words = segment->abort.words;
    uint64_t base = coll_gpu_heap_pin(&segment->block, ordering->stream.context);
    uint64_t shift = base - (uintptr_t)segment->block.data;
    coll_gpu_watch_t watch = {.timeout_ns = timeout_ns,
                              .abort = shift + (uintptr_t)&words->error,
                              .fault =
                                  shift + (uintptr_t)&words->member[segment->abort.member].fault,
                              .liveness = shift + (uintptr_t)&words->member[0].liveness,
                              .stride = sizeof words->member[0],
                              .mismatch_error = MPI_ERR_ARG,
                              .other_error = MPI_ERR_OTHER};

    bool watches =
        base != 0 &&
        coll_gpu_context_copy(ordering->stream.context, coll_gpu_ordering_watch_address(ordering),
                              (uintptr_t)&watch, sizeof watch) == COLL_GPU_DONE &&
        coll_gpu_monitor_start(&ordering->monitor, segment->abort, coll_gpu_services.peer_died);
    return watches ? COLL_GPU_NO_REASON : COLL_GPU_OUT_OF_MEMORY;
}

void coll_gpu_ordering_explain(coll_gpu_ordering_t *ordering, coll_gpu_comm_t *comm)
{
    static const char *const causes[] = {
        [COLL_GPU_PEER_DIFFERS] = "had made another call, or passed another root, op, type or size",
        [COLL_GPU_PEER_HAS_LEFT] = "had freed the communicator without making the call",
        [COLL_GPU_PEER_IS_OVERDUE] = "had not come in time (coll_gpu_timeout)",
        [COLL_GPU_PEER_HAS_DIED] = "had died"};
    const coll_gpu_abort_flag_t *flag = &ordering->monitor.flag;
    char message[300] = "";

    if (ordering->mode != COLL_GPU_ENQUEUED || ordering->explained ||
        coll_gpu_abort_error(flag) == MPI_SUCCESS) {
        return;
    }
    int length = sprintf(message, "the communicator has failed, and its queued calls are void.");
    for (int rank = 0; rank < flag->members && !ordering->explained; rank++) {
        unsigned fault = flag->words->member[rank].fault;

        if ((ordering->explained = fault != COLL_GPU_NO_FAULT)) {
            sprintf(message + length, " Rank %d found that rank %u %s.", rank, fault >> 8,
                    causes[fault & UINT8_MAX]);
        }
    }
    ordering->explained = true;
    coll_gpu_services.log_error(comm, message);
}
