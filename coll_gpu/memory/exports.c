#include "coll_gpu/memory/exports.h"

#include "coll_gpu/memory/liveness.h"
#include "coll_gpu/memory/probe.h"
#include "coll_gpu/memory/region.h"

#include <limits.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SUBSCRIBERS 256 /* any more are not woken, and find out in their next round */
#define RECALL_NANOSECONDS 100000000
#define LONG_RECALL_NANOSECONDS 2000000000 /* for memory that is outside the budget */
#define EMPTY_ADDRESS 4096                 /* below any that Linux maps */

typedef struct entry {
    _Atomic uint64_t id; /* or 0; written after the base and the size */
    _Atomic uint64_t base;
    _Atomic uint64_t size;
    _Atomic uint32_t mappings;
    _Atomic coll_gpu_caching_t caching;
} entry_t;

/* Its atomics are sequentially consistent: whoever is woken sees what was struck out before. */
struct coll_gpu_exports {
    uint64_t name; /* a random number above its segment's id */
    int liveness;
    atomic_bool destroyed;
    _Atomic uint32_t wakeups;
    _Atomic uint32_t answered;
    _Atomic int64_t asked_at; /* when a peer first called on it since its last answer, or 0 */
    _Atomic uint64_t subscriber[SUBSCRIBERS]; /* the names of their own tables, or 0 */

    atomic_bool has_news; /* set after the striking out, which a forked child may do too */
    _Atomic uint64_t room;
    _Atomic size_t entries; /* no later one has been used */
    entry_t entry[COLL_GPU_AREA_ENTRY + 1];
    coll_gpu_probe_t probe[COLL_GPU_PROBES];
};

bool coll_gpu_exports_may_be_hooked;

/* Stored after the table is filled in, for threads that recall without the lock. */
static coll_gpu_exports_t *_Atomic own;
static _Thread_local bool heard_probe;

coll_gpu_exports_t *coll_gpu_exports_attach(uint64_t name)
{
    coll_gpu_region_t region;

    if (name == 0 || !coll_gpu_region_attach((int)(name & INT_MAX), &region)) {
        return NULL;
    }
    coll_gpu_exports_t *table = (coll_gpu_exports_t *)region.base;
    if (table->name != name) {
        shmdt(table);
        return NULL;
    }
    return table;
}

void coll_gpu_exports_detach(coll_gpu_exports_t *table)
{
    shmdt(table);
}

bool coll_gpu_exports_create(void)
{
    coll_gpu_region_t region;
    int liveness = coll_gpu_liveness_id();

    if (liveness < 0 || !coll_gpu_region_share(sizeof(coll_gpu_exports_t), &region)) {
        return false;
    }
    coll_gpu_exports_t *table = (coll_gpu_exports_t *)region.base;
    table->name = coll_gpu_random() << 32 | (uint64_t)region.id;
    table->liveness = liveness;
    own = table;
    return true;
}

void coll_gpu_exports_destroy(void)
{
    own->destroyed = true;
    shmdt(atomic_exchange(&own, NULL));
}

uint64_t coll_gpu_exports_name(void)
{
    return own->name;
}

void coll_gpu_exports_list(const coll_gpu_export_t *exported)
{
    entry_t *entry = &own->entry[exported->entry];

    entry->id = 0;
    entry->caching = COLL_GPU_UNCACHED;
    entry->base = exported->allocation.base;
    entry->size = exported->allocation.size;
    entry->id = exported->allocation.id;
    own->entries = coll_gpu_max(own->entries, exported->entry + 1);
}

void coll_gpu_exports_list_area(uint64_t id, coll_gpu_caching_t caching)
{
    own->entry[COLL_GPU_AREA_ENTRY].caching = caching;
    own->entry[COLL_GPU_AREA_ENTRY].id = id;
}

coll_gpu_probe_t *coll_gpu_exports_probes(coll_gpu_exports_t *table)
{
    return (table != NULL ? table : own)->probe;
}

bool coll_gpu_exports_has(const coll_gpu_exports_t *table, size_t entry, uint64_t id)
{
    return table->entry[entry].id == id;
}

bool coll_gpu_exports_lists(const coll_gpu_export_t *exported)
{
    return coll_gpu_exports_has(own, exported->entry, exported->allocation.id);
}

void coll_gpu_exports_set_caching(size_t entry, coll_gpu_caching_t caching)
{
    own->entry[entry].caching = caching;
}

coll_gpu_caching_t coll_gpu_exports_caching(const coll_gpu_exports_t *table, size_t entry)
{
    return table->entry[entry].caching;
}

void coll_gpu_exports_set_room(uint64_t bytes)
{
    own->room = bytes;
}

uint64_t coll_gpu_exports_room(const coll_gpu_exports_t *table)
{
    return table->room;
}

bool coll_gpu_exports_is_mapped(size_t entry)
{
    return own->entry[entry].mappings > 0;
}

bool coll_gpu_exports_take_news(void)
{
    return own->has_news && atomic_exchange(&own->has_news, false);
}

/*
 * Strikes the entry out if it reaches into the range, and is freed or `doomed` to be. The engine
 * may be rewriting it, but has then changed its id.
 */
static bool strike_out(entry_t *entry, uint64_t address, uint64_t bytes, bool doomed)
{
    coll_gpu_allocation_t listed = {.id = entry->id};

    listed.base = entry->base;
    listed.size = entry->size;
    if (listed.id == 0 ||
        (listed.base - address >= bytes && address - listed.base >= listed.size) ||
        (!doomed && coll_gpu_allocation_exists(&listed)) ||
        !atomic_compare_exchange_strong(&entry->id, &listed.id, 0)) {
        return false;
    }
    own->has_news = true;
    return true;
}

void coll_gpu_exports_audit(uint64_t address, uint64_t bytes)
{
    coll_gpu_exports_t *table = own;

    for (size_t i = 0; i < table->entries; i++) {
        strike_out(&table->entry[i], address, bytes, false);
    }
}

static void wake(_Atomic uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX);
}

/* Sleeps while the word has this value, until a time of coll_gpu_nanoseconds. It may end early. */
static void sleep_on(_Atomic uint32_t *word, uint32_t value, int64_t until)
{
    struct timespec end = {until / 1000000000, until % 1000000000};

    syscall(SYS_futex, word, FUTEX_WAIT_BITSET, value, &end, NULL, FUTEX_BITSET_MATCH_ANY);
}

uint32_t coll_gpu_exports_wake_owner(coll_gpu_exports_t *table)
{
    uint32_t wakeups = ++table->wakeups;

    wake(&table->wakeups);
    return wakeups;
}

void coll_gpu_exports_wake(void)
{
    coll_gpu_exports_wake_owner(own);
}

void coll_gpu_exports_answer(uint32_t wakeups)
{
    own->asked_at = 0;
    if (atomic_exchange(&own->answered, wakeups) != wakeups) {
        wake(&own->answered);
    }
}

uint32_t coll_gpu_exports_sleep(uint32_t wakeups, int64_t until)
{
    sleep_on(&own->wakeups, wakeups, until);
    return own->wakeups;
}

/*
 * Has a subscriber's reaper make a round, and awaits its answer. Patience counts from the first
 * call that it has not answered, so a reaper that is stuck holds up one free and not each.
 */
static void call_on(uint64_t name, int64_t began, int64_t patience)
{
    coll_gpu_exports_t *table = coll_gpu_exports_attach(name);
    int64_t asked_at = 0;

    if (table == NULL) {
        return;
    }
    if (!atomic_compare_exchange_strong(&table->asked_at, &asked_at, coll_gpu_nanoseconds())) {
        began = asked_at < began ? asked_at : began;
    }
    uint32_t wakeups = coll_gpu_exports_wake_owner(table);
    for (uint32_t answered = 0; (int32_t)((answered = table->answered) - wakeups) < 0 &&
                                coll_gpu_nanoseconds() < began + patience &&
                                !coll_gpu_exports_is_abandoned(table);) {
        sleep_on(&table->answered, answered, began + patience);
    }
    shmdt(table);
}

static void recall(const coll_gpu_exports_t *table, const entry_t *entry)
{
    int64_t began = coll_gpu_nanoseconds();

    for (size_t i = 0; i < SUBSCRIBERS && entry->mappings > 0; i++) {
        call_on(table->subscriber[i], began,
                entry->caching == COLL_GPU_UNTIL_RECALL ? LONG_RECALL_NANOSECONDS
                                                        : RECALL_NANOSECONDS);
    }
}

void coll_gpu_exports_recall(uint64_t address, uint64_t bytes)
{
    coll_gpu_exports_t *table = own;

    heard_probe |= address == EMPTY_ADDRESS;
    for (size_t i = 0; table != NULL && i < table->entries; i++) {
        if (strike_out(&table->entry[i], address, bytes, true)) {
            recall(table, &table->entry[i]);
        }
    }
}

/* UCX cannot be asked whether its hooks are in place. They announce a free before they try it. */
bool coll_gpu_exports_hears_frees(bool of_spans)
{
    static bool probed[2];
    static bool hears[2];

    if (coll_gpu_exports_may_be_hooked && !probed[of_spans]) {
        heard_probe = false;
        coll_gpu_free_in_vain(EMPTY_ADDRESS, of_spans);
        hears[of_spans] = heard_probe;
        probed[of_spans] = true;
    }
    return coll_gpu_exports_may_be_hooked && hears[of_spans];
}

static void replace_subscriber(coll_gpu_exports_t *table, uint64_t from, uint64_t to)
{
    for (size_t i = 0; i < SUBSCRIBERS; i++) {
        if (atomic_compare_exchange_strong(&table->subscriber[i], &(uint64_t){from}, to)) {
            return;
        }
    }
}

coll_gpu_exports_t *coll_gpu_exports_subscribe(uint64_t name)
{
    coll_gpu_exports_t *table = coll_gpu_exports_attach(name);

    if (table != NULL) {
        replace_subscriber(table, 0, own->name);
    }
    return table;
}

void coll_gpu_exports_unsubscribe(coll_gpu_exports_t *table)
{
    replace_subscriber(table, own->name, 0);
    shmdt(table);
}

void coll_gpu_exports_count(coll_gpu_exports_t *table, size_t entry, int change)
{
    atomic_fetch_add(&table->entry[entry].mappings, (uint32_t)change);
}

bool coll_gpu_exports_is_abandoned(const coll_gpu_exports_t *table)
{
    return table->destroyed || coll_gpu_liveness_has_ended(table->liveness);
}
