#include "coll_gpu/team/ordering.h"

#include "coll_gpu/device/table.h"

#include <sched.h>

#define GRAPH_END_NS 100000000

typedef struct coll_gpu_table_hold {
    coll_gpu_table_t *table;
    uint64_t until; /* so many blocks have ended */
    bool captured;
} hold_t;

coll_gpu_ordering_t *coll_gpu_orderings;

static _Atomic uint64_t *count_of(const coll_gpu_ordering_t *ordering,
                                  const coll_gpu_channel_set_t *set, int rank)
{
    return &ordering->monitor.flag.words->member[rank].enqueued[set - ordering->set];
}

/* On the reaper's thread. No kernel waits long once the flag is raised. */
static bool is_matched(const void *owner)
{
    const coll_gpu_ordering_t *ordering = owner;
    bool matched = true;

    for (const coll_gpu_channel_set_t *set = ordering->set; set < ordering->set + 2; set++) {
        for (int i = 0; i < set->group.count; i++) {
            matched &= *count_of(ordering, set, set->group.member[i]) >=
                       *count_of(ordering, set, set->group.rank);
        }
    }
    return matched || coll_gpu_abort_error(&ordering->monitor.flag) != MPI_SUCCESS;
}

void coll_gpu_ordering_begin_call(coll_gpu_ordering_t *ordering)
{
    coll_gpu_backlog_lock(&ordering->backlog);
}

void coll_gpu_ordering_end_call(coll_gpu_ordering_t *ordering, const coll_gpu_channel_set_t *set,
                                bool captured)
{
    atomic_fetch_add_explicit(count_of(ordering, set, set->group.rank), !captured,
                              memory_order_relaxed);
    coll_gpu_backlog_unlock();
}

/* The stream may be gone, so the kernels count themselves. None runs after a fault or a reset. */
uint64_t coll_gpu_ordering_count_ended(const coll_gpu_ordering_t *ordering)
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
        drop_holds(ordering, coll_gpu_ordering_count_ended(ordering), ordering->stream.graphs > 0);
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
    coll_gpu_backlog_forget(&ordering->backlog);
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
    ordering->monitor = (coll_gpu_monitor_t){0};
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
    if (coll_gpu_ordering_count_ended(ordering) < ordering->launched) {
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
    for (coll_gpu_ordering_t **link = &coll_gpu_orderings, *ordering; (ordering = *link) != NULL;) {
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

    for (const coll_gpu_ordering_t *other = coll_gpu_orderings; other != NULL;
         other = other->next) {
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
        ordering->backlog = (coll_gpu_backlog_t){.is_empty = is_matched, .owner = ordering};
        ordering->next = coll_gpu_orderings;
        coll_gpu_orderings = ordering;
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
}

void coll_gpu_ordering_close_all(void)
{
    for (coll_gpu_ordering_t *ordering = coll_gpu_orderings; ordering != NULL;
         ordering = ordering->next) {
        coll_gpu_context_t *context = ordering->stream.context;

        if (ordering->mode == COLL_GPU_ENQUEUED) {
            if (coll_gpu_context_is_alive(context)) {
                coll_gpu_scope_t scope = coll_gpu_context_use(context);

                coll_gpu_context_synchronize();
                coll_gpu_context_leave(scope);
            }
            let_go_of_peers(ordering);
            coll_gpu_abort_quit(&ordering->monitor.flag);
        }
        coll_gpu_ordering_close(ordering);
    }
    free_unused();
}
