/*
 * The cache's tables belong to the engine. The reaper shares the list of all mappings, and may
 * close one that has no user, but leaves its record for the engine to drop. So a hit takes no lock.
 */
#include "coll_gpu/memory/ipc.h"

#include "coll_gpu/memory/backlog.h"
#include "coll_gpu/memory/probe.h"
#include "coll_gpu/memory/reaper.h"
#include "coll_gpu/memory/socket.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

#define BUCKETS 1024
#define CLOSED (-1)
/* Closing a mapping waits for all kernels, and stalls launches. So this much may stay. */
#define STALE_BYTES (64 * COLL_GPU_MIB)
/* In milliseconds, for a span's owner, whose driver is held up while any of its threads frees. */
#define SHORT_PATIENCE 20
#define LONG_PATIENCE 5000

/* A peer that has had memory mapped here. */
typedef struct exporter {
    struct exporter *next;
    uint64_t name;
    coll_gpu_exports_t *table;
    size_t records;
    /* The reaper's: whether the table was abandoned, as of this sweep. */
    uint64_t sweep;
    bool gone;
} exporter_t;

struct coll_gpu_mapping {
    LIST_ENTRY(coll_gpu_mapping) in_bucket;
    coll_gpu_mapping_t *_Atomic earlier;
    coll_gpu_context_t *context;
    exporter_t *exporter;
    size_t entry;
    coll_gpu_allocation_t allocation;
    uint64_t block_id;
    bool serves_block; /* the driver has refused to map another allocation in it */
    uint64_t base;
    /* Or CLOSED. It leaves 0 only by compare-and-swap; above 0 only the engine writes it. */
    atomic_int users;
    bool unwanted;
};

static bool has_reaper; /* and an export table */
static exporter_t *exporters;
static LIST_HEAD(bucket, coll_gpu_mapping) buckets[BUCKETS];
static size_t records;
static bool needs_trim;

/*
 * All mappings. The engine adds at its head at any time, by a store that releases the record,
 * and removes only while it holds `closing`.
 */
static coll_gpu_mapping_t *_Atomic latest;
/* Held to close mappings, which may wait for the GPU. */
static pthread_mutex_t closing = PTHREAD_MUTEX_INITIALIZER;

/* Returns whether it is closed now. The caller holds `closing`. */
static bool close_if_unused(coll_gpu_mapping_t *mapping)
{
    int users = 0;

    if (!atomic_compare_exchange_strong(&mapping->users, &users, CLOSED)) {
        return users == CLOSED;
    }
    if (coll_gpu_is_span(&mapping->allocation)) {
        coll_gpu_span_close(mapping->base, mapping->allocation.size, mapping->allocation.size);
    } else if (coll_gpu_context_is_alive(mapping->context)) {
        coll_gpu_scope_t scope = coll_gpu_context_enter(mapping->context->handle);
        coll_gpu_handle_close(mapping->base);
        coll_gpu_context_leave(scope);
    }
    coll_gpu_exports_count(mapping->exporter->table, mapping->entry, -1);
    return true;
}

static bool is_listed(const coll_gpu_mapping_t *m)
{
    return coll_gpu_exports_has(m->exporter->table, m->entry, m->allocation.id);
}

static bool is_cached(const coll_gpu_exports_t *table, size_t entry, uint64_t id)
{
    return coll_gpu_exports_has(table, entry, id) &&
           coll_gpu_exports_caching(table, entry) != COLL_GPU_UNCACHED;
}

/* Whether its owner has freed it, or does not let it be kept. */
static bool is_disowned(const coll_gpu_mapping_t *m)
{
    return !is_cached(m->exporter->table, m->entry, m->allocation.id);
}

/* What is in use now is for a later round. */
static bool is_stale(const coll_gpu_mapping_t *m, uint64_t round)
{
    exporter_t *exporter = m->exporter;

    if (exporter->sweep != round) {
        exporter->sweep = round;
        exporter->gone = coll_gpu_exports_is_abandoned(exporter->table);
    }
    return m->users == 0 && (exporter->gone || is_disowned(m));
}

/* Its owner is waiting in a free, and this process may be waiting for its owner. */
static bool is_recalled(const coll_gpu_mapping_t *m)
{
    return !m->exporter->gone && !is_listed(m) &&
           coll_gpu_exports_caching(m->exporter->table, m->entry) == COLL_GPU_UNTIL_RECALL;
}

/* The reaper's way to close. A span's close waits for no kernel. */
static bool reap(coll_gpu_mapping_t *m)
{
    if (coll_gpu_is_span(&m->allocation)) {
        return close_if_unused(m);
    }
    if (!coll_gpu_backlog_lock_if_empty()) {
        return m->users == CLOSED;
    }
    bool closed = close_if_unused(m);
    coll_gpu_backlog_unlock();
    return closed;
}

/* The reaper's round. Returns whether all that is recalled is closed. */
static bool sweep(void)
{
    static uint64_t round;
    uint64_t stale_bytes = 0;
    bool all_closed = true;
    bool may_stall = true;

    round++;
    pthread_mutex_lock(&closing);
    for (coll_gpu_mapping_t *m = latest; m != NULL; m = m->earlier) {
        bool stale = is_stale(m, round);

        if (is_recalled(m)) {
            all_closed &= reap(m);
        } else if (stale) {
            stale_bytes += coll_gpu_round_up(m->allocation.size, COLL_GPU_ALLOCATION_BLOCK);
        }
    }
    for (coll_gpu_mapping_t *m = latest; m != NULL && stale_bytes > STALE_BYTES; m = m->earlier) {
        if (is_stale(m, round) && (coll_gpu_is_span(&m->allocation) ||
                                   (may_stall = may_stall && coll_gpu_reaper_may_close()))) {
            reap(m);
        }
    }
    pthread_mutex_unlock(&closing);
    return all_closed;
}

static bool need_reaper(void)
{
    if (!has_reaper && coll_gpu_exports_create()) {
        has_reaper = coll_gpu_reaper_start(sweep);
        if (!has_reaper) {
            coll_gpu_exports_destroy();
        }
    }
    return has_reaper;
}

coll_gpu_status_t coll_gpu_ipc_offer(coll_gpu_context_t *context, int ranks,
                                     const coll_gpu_allocation_t *allocation,
                                     coll_gpu_export_t *exported, bool *cached)
{
    /* An importer needs the reaper for any span, and for its first mapping from this GPU. */
    if (!need_reaper() || (!coll_gpu_reaper_resume() && coll_gpu_is_span(allocation))) {
        return COLL_GPU_FALLBACK;
    }
    return coll_gpu_quota_export(context, ranks, allocation, exported, cached);
}

bool coll_gpu_ipc_is_over_budget(const coll_gpu_context_t *context)
{
    return context->unwanted_mappings > 0;
}

static void set_unwanted(coll_gpu_mapping_t *m, bool unwanted)
{
    m->context->unwanted_mappings += unwanted - m->unwanted;
    m->unwanted = unwanted;
    needs_trim |= unwanted && m->users <= 0;
}

static void drop_closed_records(void)
{
    for (coll_gpu_mapping_t *_Atomic *link = &latest, *m = NULL; (m = *link) != NULL;) {
        if (m->users != CLOSED) {
            link = &m->earlier;
            continue;
        }
        *link = m->earlier;
        LIST_REMOVE(m, in_bucket);
        m->context->unwanted_mappings -= m->unwanted;
        m->exporter->records--;
        records--;
        free(m);
    }
}

void coll_gpu_ipc_trim(void)
{
    if (!needs_trim) {
        return;
    }
    needs_trim = false;
    pthread_mutex_lock(&closing);
    for (coll_gpu_mapping_t *m = latest; m != NULL; m = m->earlier) {
        if (m->unwanted) {
            close_if_unused(m);
        }
    }
    drop_closed_records();
    pthread_mutex_unlock(&closing);
}

/* Whether two allocations have a stretch of this size in common. */
static bool overlap(const coll_gpu_allocation_t *a, const coll_gpu_allocation_t *b, uint64_t unit)
{
    return a->base / unit <= (b->base + b->size - 1) / unit &&
           b->base / unit <= (a->base + a->size - 1) / unit;
}

/*
 * Marks for closing the unused mappings of one owner that share a stretch of this size with its
 * export, or with NULL all unused ones. Returns whether there are any, or any that the reaper has
 * closed.
 */
static bool mark_unused(const coll_gpu_export_t *near, uint64_t unit)
{
    for (coll_gpu_mapping_t *m = latest; m != NULL; m = m->earlier) {
        if (m->users == CLOSED ||
            (m->users == 0 &&
             (near == NULL || (m->exporter->name == near->owner &&
                               overlap(&m->allocation, &near->allocation, unit))))) {
            set_unwanted(m, true);
        }
    }
    return needs_trim;
}

/*
 * The reaper may not keep up with an owner that goes on passing new allocations. So after each new
 * mapping, those that the owner has disowned must fit in what its quota leaves.
 */
static void mark_excess(const exporter_t *exporter)
{
    uint64_t bytes = 0;

    for (const coll_gpu_mapping_t *m = latest; m != NULL; m = m->earlier) {
        if (m->exporter == exporter && m->users != CLOSED && is_disowned(m)) {
            bytes += m->allocation.size;
        }
    }
    if (bytes <= coll_gpu_exports_room(exporter->table) && records <= COLL_GPU_MAX_MAPPINGS) {
        return;
    }
    for (coll_gpu_mapping_t *m = latest; m != NULL; m = m->earlier) {
        if (m->exporter == exporter && is_disowned(m)) {
            set_unwanted(m, true);
        }
    }
}

/* Forgets the exporters of which nothing is mapped: all of them, or those that have gone. */
static void forget_exporters(bool all)
{
    for (exporter_t **link = &exporters, *exporter = NULL; (exporter = *link) != NULL;) {
        if (exporter->records > 0 || !(all || coll_gpu_exports_is_abandoned(exporter->table))) {
            link = &exporter->next;
            continue;
        }
        *link = exporter->next;
        coll_gpu_exports_unsubscribe(exporter->table);
        free(exporter);
    }
}

static exporter_t *find_exporter(uint64_t name)
{
    for (exporter_t *known = exporters; known != NULL; known = known->next) {
        if (known->name == name) {
            return known;
        }
    }
    forget_exporters(false);

    exporter_t *exporter = need_reaper() ? malloc(sizeof *exporter) : NULL;
    coll_gpu_exports_t *table = exporter != NULL ? coll_gpu_exports_subscribe(name) : NULL;
    if (table == NULL) {
        free(exporter);
        return NULL;
    }
    *exporter = (exporter_t){.next = exporters, .name = name, .table = table};
    return exporters = exporter;
}

/*
 * Mappings can stand in the way of another: one whose addresses the owner has used again, that of a
 * freed neighbor in the same block of small allocations, or one in another context.
 */
static coll_gpu_status_t make_way_and_open(const coll_gpu_export_t *exported,
                                           coll_gpu_status_t result, uint64_t *base)
{
    const struct {
        const coll_gpu_export_t *near;
        uint64_t unit;
    } attempts[] = {{exported, 1}, {exported, COLL_GPU_ALLOCATION_BLOCK}, {NULL, 0}};

    for (size_t i = 0; i < COLL_GPU_LENGTH(attempts) && result != COLL_GPU_DONE; i++) {
        if (mark_unused(attempts[i].near, attempts[i].unit)) {
            coll_gpu_ipc_trim();
            result = coll_gpu_handle_open(&exported->handle, base, &(bool){false});
        }
    }
    return result;
}

/* Fails if the reaper has closed it. */
static bool add_user(coll_gpu_mapping_t *mapping)
{
    int users = atomic_load_explicit(&mapping->users, memory_order_relaxed);

    return users != CLOSED && atomic_compare_exchange_strong(&mapping->users, &users, users + 1);
}

static struct bucket *bucket_of(const coll_gpu_export_t *exported)
{
    uint64_t key = exported->block_id != 0 ? exported->block_id : exported->allocation.id;

    return &buckets[(exported->owner + key) % BUCKETS];
}

static bool holds(const coll_gpu_allocation_t *outer, const coll_gpu_allocation_t *inner)
{
    return outer->base <= inner->base && inner->base + inner->size <= outer->base + outer->size;
}

/*
 * The driver maps a small allocation's whole block. Once it has `refused` to map a later allocation
 * at the same place in that block, the first mapping serves for both.
 */
static coll_gpu_mapping_t *use_cached(const coll_gpu_context_t *context,
                                      const coll_gpu_export_t *exported, unsigned flags,
                                      bool refused)
{
    coll_gpu_mapping_t *m = NULL;

    LIST_FOREACH(m, bucket_of(exported), in_bucket)
    {
        bool same = m->allocation.id == exported->allocation.id && m->entry == exported->entry;
        bool serves =
            (m->serves_block || refused) && m->block_id != 0 && m->block_id == exported->block_id &&
            ((flags & COLL_GPU_FOR_ENGINE) == 0 || holds(&m->allocation, &exported->allocation));

        if ((same || serves) && m->exporter->name == exported->owner && m->context == context &&
            add_user(m)) {
            m->serves_block |= !same;
            if (m->unwanted &&
                is_cached(m->exporter->table, exported->entry, exported->allocation.id)) {
                set_unwanted(m, false);
            }
            break;
        }
    }
    return m;
}

static void add_record(coll_gpu_mapping_t *m, const coll_gpu_export_t *exported)
{
    if (pthread_mutex_trylock(&closing) == 0) {
        drop_closed_records();
        pthread_mutex_unlock(&closing);
    }
    coll_gpu_exports_count(m->exporter->table, m->entry, 1);
    m->exporter->records++;
    records++;
    LIST_INSERT_HEAD(bucket_of(exported), m, in_bucket);
    m->earlier = latest;
    latest = m;
    mark_excess(m->exporter);
}

coll_gpu_status_t coll_gpu_ipc_map(coll_gpu_context_t *context, const coll_gpu_export_t *exported,
                                   unsigned flags, coll_gpu_mapping_t **mapping)
{
    if ((*mapping = use_cached(context, exported, flags, false)) != NULL) {
        return COLL_GPU_DONE;
    }
    exporter_t *exporter = find_exporter(exported->owner);
    coll_gpu_mapping_t *m = exporter != NULL ? malloc(sizeof *m) : NULL;
    bool overlaps = false;

    if (m == NULL) {
        return COLL_GPU_FALLBACK;
    }
    *m = (coll_gpu_mapping_t){.context = context,
                              .exporter = exporter,
                              .entry = exported->entry,
                              .allocation = exported->allocation,
                              .block_id = exported->block_id,
                              .users = 1};
    bool is_span = coll_gpu_is_span(&m->allocation);
    bool may_wait = (flags & COLL_GPU_MAY_CLOSE) != 0;
    coll_gpu_status_t result =
        is_span ? coll_gpu_socket_import(exporter->table, exported, context->device,
                                         may_wait ? LONG_PATIENCE : SHORT_PATIENCE, &m->base)
                : coll_gpu_handle_open(&exported->handle, &m->base, &overlaps);
    if (overlaps && (*mapping = use_cached(context, exported, flags, true)) != NULL) {
        free(m);
        return COLL_GPU_DONE;
    }
    if (may_wait && !is_span) {
        result = make_way_and_open(exported, result, &m->base);
    }
    if (result == COLL_GPU_DONE) {
        add_record(m, exported);
        *mapping = m;
    } else {
        free(m);
    }
    return result;
}

uint64_t coll_gpu_ipc_address(const coll_gpu_mapping_t *mapping, uint64_t address)
{
    return mapping->base + (address - mapping->allocation.base);
}

void coll_gpu_ipc_release(coll_gpu_mapping_t *mapping)
{
    int users = atomic_load_explicit(&mapping->users, memory_order_relaxed);

    needs_trim |= mapping->unwanted;
    /* Orders the mapping's use before the reaper's close. */
    atomic_store_explicit(&mapping->users, users - 1, memory_order_release);
    /* The reaper has passed over one that was struck out while in use. */
    if (!mapping->serves_block && !is_listed(mapping)) {
        coll_gpu_exports_wake();
    }
}

void coll_gpu_ipc_close_all(void)
{
    if (!has_reaper) {
        return;
    }
    coll_gpu_reaper_stop();
    for (coll_gpu_mapping_t *m = latest; m != NULL; m = m->earlier) {
        m->users = m->users == CLOSED ? CLOSED : 0; /* of requests that were never freed */
    }
    mark_unused(NULL, 0);
    coll_gpu_ipc_trim();
    forget_exporters(true);
    coll_gpu_socket_close();
    coll_gpu_probe_free_areas();
    coll_gpu_quota_forget_all();
    coll_gpu_exports_destroy();
    has_reaper = false;
}
