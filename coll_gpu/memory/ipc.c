/*
 * The cache's tables belong to the engine. The reaper has its own list of the mappings, and may
 * close one that has no user, but leaves its record for the engine to drop. So a hit takes no lock.
 */
#include "coll_gpu/memory/ipc.h"

#include "coll_gpu/memory/reaper.h"
#include "coll_gpu/settings.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

#define BUCKETS 1024
#define MAX_MAPPINGS 4096
#define DEVICE_FRACTION 8
#define CLOSED (-1)
/* Closing a mapping waits for all kernels, and stalls launches. So this much may stay. */
#define STALE_BYTES (64 * COLL_GPU_MIB)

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
    TAILQ_ENTRY(coll_gpu_mapping) by_age;
    coll_gpu_mapping_t *_Atomic earlier;
    coll_gpu_context_t *context;
    exporter_t *exporter;
    coll_gpu_allocation_t allocation;
    uint64_t block_id;
    bool serves_block; /* the driver has refused to map another allocation in it */
    uint64_t base;
    /* Or CLOSED. It leaves 0 only by compare-and-swap; above 0 only the engine writes it. */
    atomic_int users;
    bool unwanted;
};

uint64_t coll_gpu_ipc_cache_bytes = COLL_GPU_AUTOMATIC;

static bool has_reaper; /* and an export table */
static exporter_t *exporters;
static LIST_HEAD(bucket, coll_gpu_mapping) buckets[BUCKETS];
static TAILQ_HEAD(, coll_gpu_mapping) oldest_first = TAILQ_HEAD_INITIALIZER(oldest_first);
static size_t records;
static bool needs_trim;

/*
 * The reaper's list. The engine adds at its head at any time, by a store that releases the record,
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
    if (coll_gpu_context_is_alive(mapping->context)) {
        coll_gpu_scope_t scope = coll_gpu_context_enter(mapping->context->handle);
        coll_gpu_handle_close(mapping->base);
        coll_gpu_context_leave(scope);
    }
    mapping->context->mapped_bytes -= mapping->allocation.size;
    coll_gpu_exports_count(mapping->exporter->table, mapping->allocation.id, -1);
    return true;
}

/* Of memory that its owner has freed or withdrawn. What is in use now is for a later round. */
static bool is_stale(const coll_gpu_mapping_t *m, uint64_t round)
{
    exporter_t *exporter = m->exporter;

    if (exporter->sweep != round) {
        exporter->sweep = round;
        exporter->gone = coll_gpu_exports_is_abandoned(exporter->table);
    }
    return m->users == 0 &&
           (exporter->gone ||
            coll_gpu_exports_entry(exporter->table, m->allocation.id) != m->allocation.id);
}

/* The reaper's round. */
static void sweep(void)
{
    static uint64_t round;
    uint64_t stale_bytes = 0;

    round++;
    pthread_mutex_lock(&closing);
    for (const coll_gpu_mapping_t *m = latest; m != NULL; m = m->earlier) {
        stale_bytes += is_stale(m, round)
                           ? coll_gpu_round_up(m->allocation.size, COLL_GPU_ALLOCATION_BLOCK)
                           : 0;
    }
    for (coll_gpu_mapping_t *m = latest; m != NULL && stale_bytes > STALE_BYTES; m = m->earlier) {
        if (is_stale(m, round)) {
            if (!coll_gpu_reaper_may_close()) {
                break;
            }
            close_if_unused(m);
        }
    }
    pthread_mutex_unlock(&closing);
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

coll_gpu_status_t coll_gpu_ipc_export(const coll_gpu_allocation_t *allocation,
                                      coll_gpu_export_t *exported)
{
    return need_reaper() ? coll_gpu_exports_add(allocation, exported) : COLL_GPU_FALLBACK;
}

uint64_t coll_gpu_ipc_budget(const coll_gpu_context_t *context)
{
    return coll_gpu_ipc_cache_bytes != COLL_GPU_AUTOMATIC ? coll_gpu_ipc_cache_bytes
                                                          : context->memory_bytes / DEVICE_FRACTION;
}

bool coll_gpu_ipc_is_over_budget(const coll_gpu_context_t *context)
{
    return context->mapped_bytes > coll_gpu_ipc_budget(context);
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
        TAILQ_REMOVE(&oldest_first, m, by_age);
        m->exporter->records--;
        records--;
        free(m);
    }
}

void coll_gpu_ipc_trim(void)
{
    size_t left = records;
    coll_gpu_mapping_t *m = NULL;

    if (!needs_trim) {
        return;
    }
    needs_trim = false;
    pthread_mutex_lock(&closing);
    TAILQ_FOREACH(m, &oldest_first, by_age)
    {
        left -= (m->unwanted || m->users == CLOSED) && close_if_unused(m);
    }
    TAILQ_FOREACH(m, &oldest_first, by_age)
    {
        if (m->users == 0 && (left > MAX_MAPPINGS || coll_gpu_ipc_is_over_budget(m->context))) {
            left -= close_if_unused(m);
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
    coll_gpu_mapping_t *m = NULL;
    bool any = false;

    TAILQ_FOREACH(m, &oldest_first, by_age)
    {
        int users = m->users;

        m->unwanted |=
            users == 0 && (near == NULL || (m->exporter->name == near->owner &&
                                            overlap(&m->allocation, &near->allocation, unit)));
        any |= m->unwanted || users == CLOSED;
    }
    needs_trim |= any;
    return any;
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
        bool same = m->allocation.id == exported->allocation.id;
        bool serves =
            (m->serves_block || refused) && m->block_id != 0 && m->block_id == exported->block_id &&
            ((flags & COLL_GPU_FOR_ENGINE) == 0 || holds(&m->allocation, &exported->allocation));

        if ((same || serves) && m->exporter->name == exported->owner && m->context == context &&
            add_user(m)) {
            m->serves_block |= !same;
            m->unwanted = false;
            TAILQ_REMOVE(&oldest_first, m, by_age);
            TAILQ_INSERT_TAIL(&oldest_first, m, by_age);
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
    coll_gpu_exports_count(m->exporter->table, m->allocation.id, 1);
    m->context->mapped_bytes += m->allocation.size;
    m->exporter->records++;
    records++;
    LIST_INSERT_HEAD(bucket_of(exported), m, in_bucket);
    TAILQ_INSERT_TAIL(&oldest_first, m, by_age);
    m->earlier = latest;
    latest = m;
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
                              .allocation = exported->allocation,
                              .block_id = exported->block_id,
                              .users = 1};
    coll_gpu_status_t result = coll_gpu_handle_open(&exported->handle, &m->base, &overlaps);
    if (overlaps && (*mapping = use_cached(context, exported, flags, true)) != NULL) {
        free(m);
        return COLL_GPU_DONE;
    }
    if ((flags & COLL_GPU_MAY_CLOSE) != 0) {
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

    needs_trim |= records > MAX_MAPPINGS || coll_gpu_ipc_is_over_budget(mapping->context);
    /* Orders the mapping's use before the reaper's close. */
    atomic_store_explicit(&mapping->users, users - 1, memory_order_release);
    /* The reaper has passed over one that was struck out while in use. */
    if (!mapping->serves_block &&
        coll_gpu_exports_entry(mapping->exporter->table, mapping->allocation.id) == 0) {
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
    coll_gpu_exports_destroy();
    has_reaper = false;
}
