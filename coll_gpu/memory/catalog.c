#include "coll_gpu/memory/catalog.h"

#include "coll_gpu/memory/host.h"
#include "coll_gpu/memory/pulse.h"
#include "coll_gpu/util.h"

#include <limits.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SUBSCRIBERS 256 /* any more are not rung, and find out in their next round */
#define RECALL_NANOSECONDS 100000000

/* Its atomics are sequentially consistent: whoever hears a ring sees what was struck out before. */
struct coll_gpu_catalog {
    uint64_t name; /* a random number above its segment's id */
    int pulse;
    atomic_bool destroyed;
    _Atomic uint32_t rings;
    _Atomic uint32_t answered;
    atomic_bool overdue; /* a peer has waited in vain, so none waits until the next answer */
    _Atomic uint64_t subscriber[SUBSCRIBERS]; /* the names of their own catalogs, or 0 */

    _Atomic uint32_t mappings[COLL_GPU_CATALOG_ENTRIES];
    _Atomic uint64_t buffer_id[COLL_GPU_CATALOG_ENTRIES]; /* or 0; written after the base */
    _Atomic uint64_t base[COLL_GPU_CATALOG_ENTRIES];
};

/* Stored after the catalog is filled in, for threads that recall without the lock. */
static coll_gpu_catalog_t *_Atomic own;

static size_t entry_of(uint64_t buffer_id)
{
    return buffer_id % COLL_GPU_CATALOG_ENTRIES;
}

static void detach(coll_gpu_catalog_t *catalog)
{
    coll_gpu_region_unmap(&(coll_gpu_region_t){.base = (char *)catalog, .shared = true});
}

static coll_gpu_catalog_t *attach(uint64_t name)
{
    coll_gpu_region_t region;

    if (!coll_gpu_region_attach((int)(name & INT_MAX), &region)) {
        return NULL;
    }
    coll_gpu_catalog_t *catalog = (coll_gpu_catalog_t *)region.base;
    if (catalog->name != name) {
        detach(catalog);
        return NULL;
    }
    return catalog;
}

uint64_t coll_gpu_catalog_create(void)
{
    coll_gpu_region_t region;
    int pulse = coll_gpu_pulse();
    int id = 0;

    if (pulse < 0 || !coll_gpu_region_share(sizeof(coll_gpu_catalog_t), &id, &region)) {
        return 0;
    }
    coll_gpu_catalog_t *catalog = (coll_gpu_catalog_t *)region.base;
    catalog->name = coll_gpu_random() << 32 | (uint64_t)id;
    catalog->pulse = pulse;
    own = catalog;
    return catalog->name;
}

void coll_gpu_catalog_destroy(void)
{
    own->destroyed = true;
    detach(atomic_exchange(&own, NULL));
}

bool coll_gpu_catalog_lists(const coll_gpu_catalog_t *catalog, uint64_t buffer_id)
{
    return catalog->buffer_id[entry_of(buffer_id)] == buffer_id;
}

bool coll_gpu_catalog_is_vacant(const coll_gpu_catalog_t *catalog, uint64_t buffer_id)
{
    return catalog->buffer_id[entry_of(buffer_id)] == 0;
}

bool coll_gpu_catalog_has(uint64_t buffer_id)
{
    return coll_gpu_catalog_lists(own, buffer_id);
}

void coll_gpu_catalog_add(const coll_gpu_allocation_t *allocation)
{
    own->base[entry_of(allocation->id)] = allocation->base;
    own->buffer_id[entry_of(allocation->id)] = allocation->id;
}

static bool strike_out(coll_gpu_catalog_t *catalog, uint64_t buffer_id)
{
    return atomic_compare_exchange_strong(&catalog->buffer_id[entry_of(buffer_id)], &buffer_id, 0);
}

bool coll_gpu_catalog_withdraw(uint64_t buffer_id)
{
    return strike_out(own, buffer_id) && own->mappings[entry_of(buffer_id)] > 0;
}

void coll_gpu_catalog_audit(void)
{
    coll_gpu_catalog_t *catalog = own;

    for (size_t i = 0; i < COLL_GPU_CATALOG_ENTRIES; i++) {
        uint64_t buffer_id = catalog->mappings[i] > 0 ? catalog->buffer_id[i] : 0;

        if (buffer_id != 0 && coll_gpu_driver_buffer_id(catalog->base[i]) != buffer_id) {
            strike_out(catalog, buffer_id);
        }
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

static uint32_t ring(coll_gpu_catalog_t *catalog)
{
    uint32_t rings = ++catalog->rings;

    wake(&catalog->rings);
    return rings;
}

void coll_gpu_catalog_ring(void)
{
    ring(own);
}

void coll_gpu_catalog_ring_subscribers(void)
{
    for (size_t i = 0; i < SUBSCRIBERS; i++) {
        uint64_t name = own->subscriber[i];
        coll_gpu_catalog_t *catalog = name != 0 ? attach(name) : NULL;

        if (catalog != NULL) {
            ring(catalog);
            detach(catalog);
        }
    }
}

uint32_t coll_gpu_catalog_rings(void)
{
    return own->rings;
}

void coll_gpu_catalog_answer_and_sleep(uint32_t rings, int64_t until)
{
    own->overdue = false;
    if (atomic_exchange(&own->answered, rings) != rings) {
        wake(&own->answered);
    }
    sleep_on(&own->rings, rings, until);
}

/* Has a subscriber's keeper make a round. Its answer does not mean that it could close anything. */
static void call_on(uint64_t name, int64_t until)
{
    coll_gpu_catalog_t *catalog = attach(name);

    if (catalog == NULL) {
        return;
    }
    uint32_t rings = ring(catalog);
    while (!catalog->overdue && !coll_gpu_catalog_is_abandoned(catalog)) {
        uint32_t answered = catalog->answered;

        if ((int32_t)(answered - rings) >= 0) {
            break;
        }
        if (coll_gpu_nanoseconds() < until) {
            sleep_on(&catalog->answered, answered, until);
        } else {
            catalog->overdue = true;
        }
    }
    detach(catalog);
}

void coll_gpu_catalog_recall(uint64_t address)
{
    coll_gpu_catalog_t *catalog = own;
    uint64_t buffer_id = catalog != NULL ? coll_gpu_driver_buffer_id(address) : 0;

    /* One that was withdrawn before may still be mapped. */
    if (buffer_id == 0 ||
        !(strike_out(catalog, buffer_id) || coll_gpu_catalog_is_vacant(catalog, buffer_id))) {
        return;
    }
    int64_t until = coll_gpu_nanoseconds() + RECALL_NANOSECONDS;
    for (size_t i = 0; i < SUBSCRIBERS && catalog->mappings[entry_of(buffer_id)] > 0; i++) {
        uint64_t name = catalog->subscriber[i];

        if (name != 0) {
            call_on(name, until);
        }
    }
}

static void replace_subscriber(coll_gpu_catalog_t *catalog, uint64_t from, uint64_t to)
{
    for (size_t i = 0; i < SUBSCRIBERS; i++) {
        if (atomic_compare_exchange_strong(&catalog->subscriber[i], &(uint64_t){from}, to)) {
            return;
        }
    }
}

coll_gpu_catalog_t *coll_gpu_catalog_subscribe(uint64_t name)
{
    coll_gpu_catalog_t *catalog = attach(name);

    if (catalog != NULL) {
        replace_subscriber(catalog, 0, own->name);
    }
    return catalog;
}

void coll_gpu_catalog_unsubscribe(coll_gpu_catalog_t *catalog)
{
    replace_subscriber(catalog, own->name, 0);
    detach(catalog);
}

void coll_gpu_catalog_count(coll_gpu_catalog_t *catalog, uint64_t buffer_id, int change)
{
    catalog->mappings[entry_of(buffer_id)] += (uint32_t)change;
}

bool coll_gpu_catalog_is_abandoned(const coll_gpu_catalog_t *catalog)
{
    return catalog->destroyed || coll_gpu_pulse_has_stopped(catalog->pulse);
}
