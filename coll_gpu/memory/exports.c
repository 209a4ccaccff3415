#include "coll_gpu/memory/exports.h"

#include "coll_gpu/memory/liveness.h"
#include "coll_gpu/memory/region.h"

#include <limits.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SUBSCRIBERS 256 /* any more are not woken, and find out in their next round */
#define RECALL_NANOSECONDS 100000000

/* Its atomics are sequentially consistent: whoever is woken sees what was struck out before. */
struct coll_gpu_exports {
    uint64_t name; /* a random number above its segment's id */
    int liveness;
    atomic_bool destroyed;
    _Atomic uint32_t wakeups;
    _Atomic uint32_t answered;
    atomic_bool overdue; /* a peer has waited in vain, so none waits until the next answer */
    _Atomic uint64_t subscriber[SUBSCRIBERS]; /* the names of their own tables, or 0 */

    _Atomic uint32_t mappings[COLL_GPU_EXPORTS_ENTRIES];
    _Atomic uint64_t buffer_id[COLL_GPU_EXPORTS_ENTRIES]; /* or 0; written after the base */
    _Atomic uint64_t base[COLL_GPU_EXPORTS_ENTRIES];
};

/* Stored after the table is filled in, for threads that recall without the lock. */
static coll_gpu_exports_t *_Atomic own;
static coll_gpu_export_t known[COLL_GPU_EXPORTS_ENTRIES]; /* making a handle is slow */

static size_t entry_of(uint64_t buffer_id)
{
    return buffer_id % COLL_GPU_EXPORTS_ENTRIES;
}

static coll_gpu_exports_t *attach(uint64_t name)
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

uint64_t coll_gpu_exports_entry(const coll_gpu_exports_t *table, uint64_t buffer_id)
{
    return table->buffer_id[entry_of(buffer_id)];
}

coll_gpu_status_t coll_gpu_exports_add(const coll_gpu_allocation_t *allocation,
                                       coll_gpu_export_t *exported)
{
    size_t i = entry_of(allocation->id);

    if (own->buffer_id[i] != allocation->id) {
        coll_gpu_ipc_handle_t handle;

        COLL_GPU_TRY(coll_gpu_handle_export(allocation->base, &handle));
        known[i] = (coll_gpu_export_t){own->name, *allocation,
                                       coll_gpu_pointer_block_id(allocation->base), handle};
        own->base[i] = allocation->base;
        own->buffer_id[i] = allocation->id;
    }
    *exported = known[i];
    return COLL_GPU_DONE;
}

static bool strike_out(coll_gpu_exports_t *table, uint64_t buffer_id)
{
    return atomic_compare_exchange_strong(&table->buffer_id[entry_of(buffer_id)], &buffer_id, 0);
}

bool coll_gpu_exports_withdraw(uint64_t buffer_id)
{
    return strike_out(own, buffer_id) && own->mappings[entry_of(buffer_id)] > 0;
}

void coll_gpu_exports_audit(void)
{
    coll_gpu_exports_t *table = own;

    for (size_t i = 0; i < COLL_GPU_EXPORTS_ENTRIES; i++) {
        uint64_t buffer_id = table->mappings[i] > 0 ? table->buffer_id[i] : 0;

        if (buffer_id != 0 && coll_gpu_pointer_buffer_id(table->base[i]) != buffer_id) {
            strike_out(table, buffer_id);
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

static uint32_t wake_reaper(coll_gpu_exports_t *table)
{
    uint32_t wakeups = ++table->wakeups;

    wake(&table->wakeups);
    return wakeups;
}

void coll_gpu_exports_wake(void)
{
    wake_reaper(own);
}

uint32_t coll_gpu_exports_answer_and_sleep(uint32_t wakeups, int64_t until)
{
    own->overdue = false;
    if (atomic_exchange(&own->answered, wakeups) != wakeups) {
        wake(&own->answered);
    }
    sleep_on(&own->wakeups, wakeups, until);
    return own->wakeups;
}

/*
 * Has a subscriber's reaper make a round, and awaits its answer unless `until` is 0. An answer does
 * not mean that it could close anything.
 */
static void call_on(uint64_t name, int64_t until)
{
    coll_gpu_exports_t *table = attach(name);

    if (table == NULL) {
        return;
    }
    uint32_t wakeups = wake_reaper(table);
    while (until != 0 && !table->overdue && !coll_gpu_exports_is_abandoned(table)) {
        uint32_t answered = table->answered;

        if ((int32_t)(answered - wakeups) >= 0) {
            break;
        }
        if (coll_gpu_nanoseconds() < until) {
            sleep_on(&table->answered, answered, until);
        } else {
            table->overdue = true;
        }
    }
    shmdt(table);
}

void coll_gpu_exports_wake_subscribers(void)
{
    for (size_t i = 0; i < SUBSCRIBERS; i++) {
        call_on(own->subscriber[i], 0);
    }
}

void coll_gpu_exports_recall(uint64_t address)
{
    coll_gpu_exports_t *table = own;
    uint64_t buffer_id = table != NULL ? coll_gpu_pointer_buffer_id(address) : 0;

    /* One that was withdrawn before may still be mapped. */
    if (buffer_id == 0 ||
        !(strike_out(table, buffer_id) || coll_gpu_exports_entry(table, buffer_id) == 0)) {
        return;
    }
    int64_t until = coll_gpu_nanoseconds() + RECALL_NANOSECONDS;
    for (size_t i = 0; i < SUBSCRIBERS && table->mappings[entry_of(buffer_id)] > 0; i++) {
        call_on(table->subscriber[i], until);
    }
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
    coll_gpu_exports_t *table = attach(name);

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

void coll_gpu_exports_count(coll_gpu_exports_t *table, uint64_t buffer_id, int change)
{
    table->mappings[entry_of(buffer_id)] += (uint32_t)change;
}

bool coll_gpu_exports_is_abandoned(const coll_gpu_exports_t *table)
{
    return table->destroyed || coll_gpu_liveness_has_ended(table->liveness);
}
