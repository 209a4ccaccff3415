/*
 * A working set that is over the quota keeps what it has, for replacing the oldest allocation would
 * miss in every call of a cycle. An allocation loses its place only when it seems to have been
 * given up. Time is counted in exports, so ranks that make the same calls keep the same buffers.
 */
#include "coll_gpu/memory/quota.h"

#include "coll_gpu/memory/socket.h"

#include <string.h>
#include <sys/queue.h>

#define BUCKETS 1024
#define DEVICES 64 /* any more share quotas */
#define DEVICE_FRACTION 8
#define SHORTEST_PERIOD 16
#define LONGEST_PERIOD 16384

/* In bytes, for one GPU. It is not a context's, since virtual memory outlives those. */
typedef struct quota {
    uint64_t wanted;  /* all that calls would have peers map */
    uint64_t charged; /* that peers may keep mapped */
    uint64_t granted; /* the rank may charge this much, even if its part is less */
} quota_t;

/* One for each entry of the export table. */
typedef struct record {
    LIST_ENTRY(record) in_bucket;
    coll_gpu_caching_t caching;
    uint64_t used_at;
    uint64_t period;            /* the longest time between two uses */
    coll_gpu_export_t exported; /* with no owner, while it is in no list */
    TAILQ_ENTRY(record) by_address;
    quota_t *quota;
} record_t;

uint64_t coll_gpu_ipc_cache_bytes = COLL_GPU_AUTOMATIC;

static record_t records[COLL_GPU_EXPORTS_ENTRIES];
static LIST_HEAD(, record) buckets[BUCKETS];
static TAILQ_HEAD(, record) lowest_first = TAILQ_HEAD_INITIALIZER(lowest_first);
static uint64_t now;
static uint64_t additions;
static size_t cached_count;
static quota_t quotas[DEVICES + 1]; /* the last is for the component's own memory, and no limit */
static int node_ranks;              /* the most ranks that a call has found on this node */

uint64_t coll_gpu_ipc_budget(const coll_gpu_context_t *context)
{
    return coll_gpu_ipc_cache_bytes != COLL_GPU_AUTOMATIC ? coll_gpu_ipc_cache_bytes
                                                          : context->memory_bytes / DEVICE_FRACTION;
}

static quota_t *quota_of(const coll_gpu_context_t *context)
{
    return &quotas[context != NULL ? context->device % DEVICES : DEVICES];
}

uint64_t coll_gpu_quota_wanted(const coll_gpu_context_t *context)
{
    return quota_of(context)->wanted;
}

/* Of what one rank keeps of the others. Until a call has counted the ranks, they are `guessed`. */
static uint64_t part_of(uint64_t whole, int counted, int guessed)
{
    return whole / (coll_gpu_max(counted > 0 ? counted : guessed, 2) - 1);
}

static uint64_t limit_of(const coll_gpu_context_t *context, int ranks)
{
    int counted = coll_gpu_ipc_cache_bytes == COLL_GPU_AUTOMATIC ? context->sharers : node_ranks;

    return coll_gpu_max(part_of(coll_gpu_ipc_budget(context), counted, ranks),
                        quota_of(context)->granted);
}

/* The bytes of the allocation that lie beyond `*end`, which it then moves. Spans may overlap. */
static uint64_t extend(uint64_t *end, const coll_gpu_allocation_t *allocation)
{
    uint64_t from = coll_gpu_max(*end, allocation->base);

    *end = coll_gpu_max(*end, allocation->base + allocation->size);
    return *end - from;
}

/* Allocations of different GPUs never overlap. */
static void recount(void)
{
    uint64_t wanted_end = 0;
    uint64_t charged_end = 0;
    const record_t *record = NULL;

    cached_count = 0;
    for (size_t i = 0; i < COLL_GPU_LENGTH(quotas); i++) {
        quotas[i].wanted = quotas[i].charged = 0;
    }
    TAILQ_FOREACH(record, &lowest_first, by_address)
    {
        cached_count += record->caching != COLL_GPU_UNCACHED;
        record->quota->wanted += extend(&wanted_end, &record->exported.allocation);
        if (record->caching == COLL_GPU_CACHED) {
            record->quota->charged += extend(&charged_end, &record->exported.allocation);
        }
    }
}

static void set_caching(record_t *record, coll_gpu_caching_t caching)
{
    record->caching = caching;
    coll_gpu_exports_set_caching(record->exported.entry, caching);
}

/* A recount must follow. */
static void forget(record_t *record)
{
    LIST_REMOVE(record, in_bucket);
    TAILQ_REMOVE(&lowest_first, record, by_address);
    *record = (record_t){0};
}

static void forget_freed(void)
{
    if (!coll_gpu_exports_take_news()) {
        return;
    }
    for (record_t *next = TAILQ_FIRST(&lowest_first), *record = NULL; (record = next) != NULL;) {
        next = TAILQ_NEXT(record, by_address);
        if (!coll_gpu_exports_lists(&record->exported)) {
            forget(record);
        }
    }
    recount();
}

void coll_gpu_quota_forget_all(void)
{
    while (!TAILQ_EMPTY(&lowest_first)) {
        forget(TAILQ_FIRST(&lowest_first));
    }
    memset(quotas, 0, sizeof quotas);
    cached_count = 0;
}

/* An entry that nobody has a use for, or else the oldest of the many that are not cached. */
static record_t *find_entry(void)
{
    record_t *oldest = NULL;

    for (size_t i = 0; i < COLL_GPU_EXPORTS_ENTRIES; i++) {
        record_t *record = &records[i];

        if (record->exported.owner == 0 && !coll_gpu_exports_is_mapped(i)) {
            return record;
        }
        if (oldest == NULL || oldest->caching != COLL_GPU_UNCACHED ||
            (record->caching == COLL_GPU_UNCACHED && record->used_at < oldest->used_at)) {
            oldest = record;
        }
    }
    if (oldest->exported.owner != 0) {
        forget(oldest);
    }
    return oldest;
}

static void insert(record_t *record)
{
    const coll_gpu_allocation_t *allocation = &record->exported.allocation;
    record_t *above = TAILQ_FIRST(&lowest_first);

    LIST_INSERT_HEAD(&buckets[allocation->id % BUCKETS], record, in_bucket);
    while (above != NULL && above->exported.allocation.base < allocation->base) {
        above = TAILQ_NEXT(above, by_address);
    }
    if (above != NULL) {
        TAILQ_INSERT_BEFORE(above, record, by_address);
    } else {
        TAILQ_INSERT_TAIL(&lowest_first, record, by_address);
    }
    recount();
}

static bool has_entries_left(int ranks)
{
    return cached_count < part_of(COLL_GPU_MAX_MAPPINGS, node_ranks, ranks);
}

static bool fits(const coll_gpu_context_t *context, int ranks, uint64_t bytes)
{
    return context == NULL || (has_entries_left(ranks) &&
                               quota_of(context)->charged + bytes <= limit_of(context, ranks));
}

static coll_gpu_status_t add(coll_gpu_context_t *context, int ranks,
                             const coll_gpu_allocation_t *allocation, record_t **record)
{
    coll_gpu_export_t exported = {.owner = coll_gpu_exports_name(), .allocation = *allocation};

    exported.gpu = context != NULL ? coll_gpu_gpu_of(context) : 0;
    if (!coll_gpu_is_span(allocation)) {
        COLL_GPU_TRY(coll_gpu_handle_export(allocation->base, &exported.handle));
        exported.block_id = coll_gpu_pointer_block_id(allocation->base);
    } else if (!coll_gpu_socket_listen(exported.owner)) {
        return COLL_GPU_FAILED;
    }
    /* A freed one at the same addresses would hide this one's charge. Any other may make room. */
    if (fits(context, ranks, allocation->size)) {
        coll_gpu_exports_audit(allocation->base, allocation->size);
    } else {
        coll_gpu_exports_audit(0, UINT64_MAX);
    }
    forget_freed();
    *record = find_entry();
    exported.entry = (uint32_t)(*record - records);
    coll_gpu_exports_list(&exported);
    **record = (record_t){.used_at = now,
                          .period = SHORTEST_PERIOD,
                          .exported = exported,
                          .quota = quota_of(context)};
    insert(*record);
    additions += context != NULL;
    return COLL_GPU_DONE;
}

uint64_t coll_gpu_quota_additions(void)
{
    return additions;
}

/* Whether it has missed two turns, and has not been used since the time of the rival's last use. */
static bool yields_to(const record_t *record, const record_t *rival)
{
    return record->caching != COLL_GPU_UNCACHED && record->used_at < rival->used_at &&
           now - record->used_at > 2 * coll_gpu_min(record->period, LONGEST_PERIOD);
}

/* Uncaches so many bytes: of allocations that yield to the rival, or of any if there is none. */
static void evict(const quota_t *quota, uint64_t bytes, const record_t *rival)
{
    uint64_t evicted = 0;

    for (record_t *record = TAILQ_FIRST(&lowest_first); record != NULL && evicted < bytes;
         record = TAILQ_NEXT(record, by_address)) {
        if (record->quota == quota &&
            (rival != NULL ? yields_to(record, rival) : record->caching == COLL_GPU_CACHED)) {
            set_caching(record, COLL_GPU_UNCACHED);
            evicted += record->exported.allocation.size;
        }
    }
    if (evicted > 0) {
        recount();
    }
}

static coll_gpu_caching_t find_place(const record_t *record, coll_gpu_context_t *context, int ranks)
{
    const coll_gpu_allocation_t *allocation = &record->exported.allocation;

    if (coll_gpu_ipc_cache_bytes == 0) {
        return COLL_GPU_UNCACHED;
    }
    if (fits(context, ranks, allocation->size)) {
        return COLL_GPU_CACHED;
    }
    if (coll_gpu_ipc_cache_bytes == COLL_GPU_AUTOMATIC && has_entries_left(ranks) &&
        coll_gpu_exports_hears_frees(coll_gpu_is_span(allocation))) {
        return COLL_GPU_UNTIL_RECALL;
    }
    /* One use may be its only one. */
    if (record->used_at != now && allocation->size <= limit_of(context, ranks)) {
        evict(record->quota, allocation->size, record);
    }
    return fits(context, ranks, allocation->size) ? COLL_GPU_CACHED : COLL_GPU_UNCACHED;
}

static void admit(record_t *record, coll_gpu_context_t *context, int ranks)
{
    coll_gpu_caching_t caching = find_place(record, context, ranks);

    if (caching != COLL_GPU_UNCACHED) {
        set_caching(record, caching);
        recount();
    }
    if (context != NULL) {
        uint64_t limit = limit_of(context, ranks);

        coll_gpu_exports_set_room(limit - coll_gpu_min(limit, record->quota->charged));
    }
}

coll_gpu_status_t coll_gpu_quota_export(coll_gpu_context_t *context, int ranks,
                                        const coll_gpu_allocation_t *allocation,
                                        coll_gpu_export_t *exported, bool *cached)
{
    record_t *record = NULL;

    now++;
    forget_freed();
    LIST_FOREACH(record, &buckets[allocation->id % BUCKETS], in_bucket)
    {
        if (record->exported.allocation.id == allocation->id) {
            break;
        }
    }
    COLL_GPU_TRY(record != NULL ? COLL_GPU_DONE : add(context, ranks, allocation, &record));
    if (record->caching == COLL_GPU_UNCACHED) {
        admit(record, context, ranks);
    }
    record->period = coll_gpu_max(record->period, now - record->used_at);
    record->used_at = now;
    *exported = record->exported;
    *cached = record->caching != COLL_GPU_UNCACHED;
    return COLL_GPU_DONE;
}

/*
 * A rank is granted what the others leave of the budget, but no more than it has told them that it
 * wants. So they cannot all take the same spare room at once.
 */
void coll_gpu_quota_divide(coll_gpu_context_t *context, uint64_t own_bytes,
                           coll_gpu_demand_t on_gpu, coll_gpu_demand_t on_node)
{
    quota_t *quota = quota_of(context);
    bool by_gpu = coll_gpu_ipc_cache_bytes == COLL_GPU_AUTOMATIC;
    uint64_t budget = coll_gpu_ipc_budget(context);

    context->sharers = (int)coll_gpu_max(context->sharers, on_gpu.ranks);
    node_ranks = (int)coll_gpu_max(node_ranks, on_node.ranks);
    if (by_gpu ? on_gpu.ranks == context->sharers : on_node.ranks == node_ranks) {
        uint64_t others = (by_gpu ? on_gpu : on_node).bytes - own_bytes;

        quota->granted = coll_gpu_min(own_bytes, budget - coll_gpu_min(budget, others));
    }
    if (quota->charged > quota->granted && quota->charged > limit_of(context, 0)) {
        evict(quota, quota->charged - limit_of(context, 0), NULL);
    }
}
