/*
 * The cache's tables belong to the engine. The keeper has its own list of the mappings, and may
 * close one that has no user, but leaves its record for the engine to drop. So a hit takes no lock.
 */
#include "coll_gpu/memory/ipc.h"

#include "coll_gpu/memory/catalog.h"
#include "coll_gpu/memory/keeper.h"
#include "coll_gpu/settings.h"
#include "coll_gpu/util.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

#define BUCKETS 1024
#define MAX_MAPPINGS 4096
#define DEVICE_FRACTION 8
#define CLOSED (-1)

/* A peer that has had memory mapped here. */
typedef struct exporter {
    struct exporter *next;
    uint64_t name;
    coll_gpu_catalog_t *catalog;
    size_t records;
    /* The keeper's: whether the catalog was abandoned, as of this sweep. */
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
    CUdeviceptr base;
    /* Or CLOSED. It leaves 0 only by compare-and-swap; above 0 only the engine writes it. */
    atomic_int users;
    bool unwanted;
};

uint64_t coll_gpu_ipc_cache_bytes = COLL_GPU_AUTOMATIC;

static uint64_t own_name;                                /* of the catalog, once there is one */
static CUipcMemHandle handles[COLL_GPU_CATALOG_ENTRIES]; /* of its entries: making one is slow */

static exporter_t *exporters;
static LIST_HEAD(bucket, coll_gpu_mapping) buckets[BUCKETS];
static TAILQ_HEAD(, coll_gpu_mapping) oldest_first = TAILQ_HEAD_INITIALIZER(oldest_first);
static size_t records;
static bool needs_trim;

/*
 * The keeper's list. The engine adds at its head at any time, by a store that releases the record,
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
        coll_gpu_cuda.cuIpcCloseMemHandle(mapping->base);
        coll_gpu_context_leave(scope);
    }
    mapping->context->mapped_bytes -= mapping->allocation.size;
    coll_gpu_catalog_count(mapping->exporter->catalog, mapping->allocation.id, -1);
    return true;
}

/* The keeper's round. What is in use now is closed in a later one. */
static void sweep(void)
{
    static uint64_t sweeps;

    sweeps++;
    pthread_mutex_lock(&closing);
    for (coll_gpu_mapping_t *m = latest; m != NULL; m = m->earlier) {
        exporter_t *exporter = m->exporter;

        if (exporter->sweep != sweeps) {
            exporter->sweep = sweeps;
            exporter->gone = coll_gpu_catalog_is_abandoned(exporter->catalog);
        }
        if (exporter->gone || !coll_gpu_catalog_lists(exporter->catalog, m->allocation.id)) {
            close_if_unused(m);
        }
    }
    pthread_mutex_unlock(&closing);
}

static bool need_keeper(void)
{
    if (own_name == 0) {
        own_name = coll_gpu_catalog_create();
        if (own_name != 0 && !coll_gpu_keeper_start(sweep)) {
            coll_gpu_catalog_destroy();
            own_name = 0;
        }
    }
    return own_name != 0;
}

CUresult coll_gpu_ipc_export(const coll_gpu_allocation_t *allocation, coll_gpu_export_t *exported)
{
    CUipcMemHandle *known = &handles[allocation->id % COLL_GPU_CATALOG_ENTRIES];

    if (!need_keeper()) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    if (!coll_gpu_catalog_has(allocation->id)) {
        CUipcMemHandle handle;

        CU_TRY(cuIpcGetMemHandle(&handle, allocation->base));
        *known = handle;
        coll_gpu_catalog_add(allocation);
    }
    *exported = (coll_gpu_export_t){own_name, *allocation, *known};
    return CUDA_SUCCESS;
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
    for (coll_gpu_mapping_t *_Atomic *link = &latest; *link != NULL;) {
        coll_gpu_mapping_t *m = *link;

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
 * export, or with NULL all unused ones. Returns whether there are any, or any that the keeper has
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
    for (exporter_t **link = &exporters; *link != NULL;) {
        exporter_t *exporter = *link;

        if (exporter->records > 0 || !(all || coll_gpu_catalog_is_abandoned(exporter->catalog))) {
            link = &exporter->next;
            continue;
        }
        *link = exporter->next;
        coll_gpu_catalog_unsubscribe(exporter->catalog);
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

    exporter_t *exporter = need_keeper() ? malloc(sizeof *exporter) : NULL;
    coll_gpu_catalog_t *catalog = exporter != NULL ? coll_gpu_catalog_subscribe(name) : NULL;
    if (catalog == NULL) {
        free(exporter);
        return NULL;
    }
    *exporter = (exporter_t){.next = exporters, .name = name, .catalog = catalog};
    exporters = exporter;
    return exporter;
}

/*
 * A mapping whose addresses the owner has used again is of freed memory, and goes first. Others can
 * stand in the way too: mostly that of a freed neighbor in the same block of small allocations, or
 * else one in another context.
 */
static CUresult open_handle(const coll_gpu_export_t *exported, bool may_close, CUdeviceptr *base)
{
    const struct {
        const coll_gpu_export_t *near;
        uint64_t unit;
    } attempts[] = {{exported, 1}, {exported, COLL_GPU_ALLOCATION_BLOCK}, {NULL, 0}};
    CUresult result = CUDA_ERROR_MAP_FAILED;

    for (size_t i = 0; i < (may_close ? COLL_GPU_LENGTH(attempts) : 1) && result != CUDA_SUCCESS;
         i++) {
        if (mark_unused(attempts[i].near, attempts[i].unit) || i == 0) {
            if (may_close) {
                coll_gpu_ipc_trim();
            }
            result = coll_gpu_cuda.cuIpcOpenMemHandle(base, exported->handle,
                                                      CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
        }
    }
    return result;
}

static CUresult open_mapping(coll_gpu_context_t *context, const coll_gpu_export_t *exported,
                             bool may_close, coll_gpu_mapping_t **mapping)
{
    exporter_t *exporter = find_exporter(exported->owner);
    coll_gpu_mapping_t *m = exporter != NULL ? malloc(sizeof *m) : NULL;
    CUdeviceptr base = 0;
    CUresult result =
        m != NULL ? open_handle(exported, may_close, &base) : CUDA_ERROR_OUT_OF_MEMORY;

    if (result != CUDA_SUCCESS) {
        free(m);
        return result;
    }
    *m = (coll_gpu_mapping_t){.earlier = latest,
                              .context = context,
                              .exporter = exporter,
                              .allocation = exported->allocation,
                              .base = base,
                              .users = 1};
    coll_gpu_catalog_count(exporter->catalog, m->allocation.id, 1);
    context->mapped_bytes += m->allocation.size;
    exporter->records++;
    records++;
    latest = *mapping = m;
    return CUDA_SUCCESS;
}

/* Fails if the keeper has closed it. */
static bool add_user(coll_gpu_mapping_t *mapping)
{
    int users = atomic_load_explicit(&mapping->users, memory_order_relaxed);

    return users != CLOSED && atomic_compare_exchange_strong(&mapping->users, &users, users + 1);
}

CUresult coll_gpu_ipc_map(coll_gpu_context_t *context, const coll_gpu_export_t *exported,
                          bool may_close, coll_gpu_mapping_t **mapping)
{
    struct bucket *bucket = &buckets[(exported->owner + exported->allocation.id) % BUCKETS];
    coll_gpu_mapping_t *m = LIST_FIRST(bucket);

    while (m != NULL &&
           (m->allocation.id != exported->allocation.id || m->exporter->name != exported->owner ||
            m->context != context || !add_user(m))) {
        m = LIST_NEXT(m, in_bucket);
    }
    if (m != NULL) {
        TAILQ_REMOVE(&oldest_first, m, by_age);
    } else {
        CUresult result = open_mapping(context, exported, may_close, &m);
        if (result != CUDA_SUCCESS) {
            return result;
        }
        LIST_INSERT_HEAD(bucket, m, in_bucket);
    }
    TAILQ_INSERT_TAIL(&oldest_first, m, by_age);
    m->unwanted = false;
    *mapping = m;
    return CUDA_SUCCESS;
}

uint64_t coll_gpu_ipc_base(const coll_gpu_mapping_t *mapping)
{
    return mapping->base;
}

void coll_gpu_ipc_release(coll_gpu_mapping_t *mapping)
{
    int users = atomic_load_explicit(&mapping->users, memory_order_relaxed);

    /* The keeper cannot close one that is struck out while in use. */
    mapping->unwanted =
        coll_gpu_catalog_is_vacant(mapping->exporter->catalog, mapping->allocation.id);
    needs_trim |= mapping->unwanted || records > MAX_MAPPINGS ||
                  coll_gpu_ipc_is_over_budget(mapping->context);
    /* Orders the mapping's use before the keeper's close. */
    atomic_store_explicit(&mapping->users, users - 1, memory_order_release);
}

void coll_gpu_ipc_close_all(void)
{
    if (own_name == 0) {
        return;
    }
    coll_gpu_keeper_stop();
    for (coll_gpu_mapping_t *m = latest; m != NULL; m = m->earlier) {
        m->users = m->users == CLOSED ? CLOSED : 0; /* of requests that were never freed */
    }
    mark_unused(NULL, 0);
    coll_gpu_ipc_trim();
    forget_exporters(true);
    coll_gpu_catalog_destroy();
    own_name = 0;
}
