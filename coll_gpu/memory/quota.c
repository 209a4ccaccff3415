/*
 * Bounds how much of a GPU's memory stays mapped by peers. Each peer's cache has a budget, but
 * several executors may hold different allocations. So under the default budget each owner has a
 * part: what one executor could keep of each of its peers on the GPU. Once the owners have exported
 * more than their parts together, each withdraws its oldest exports beyond its own.
 */
#include "coll_gpu/memory/ipc.h"
#include "coll_gpu/settings.h"

#include <sys/queue.h>

#define AUDIT_NANOSECONDS 10000000

/* One for each entry of the export table. */
typedef struct charge {
    TAILQ_ENTRY(charge) by_age;
    coll_gpu_context_t *context; /* or NULL, while it is in no list */
    coll_gpu_allocation_t allocation;
} charge_t;

static charge_t charges[COLL_GPU_EXPORTS_ENTRIES];
static TAILQ_HEAD(, charge) oldest_first = TAILQ_HEAD_INITIALIZER(oldest_first);

static void drop(charge_t *charge)
{
    TAILQ_REMOVE(&oldest_first, charge, by_age);
    charge->context->exported_bytes -= charge->allocation.size;
    charge->context = NULL;
}

void coll_gpu_quota_charge(coll_gpu_context_t *context, const coll_gpu_allocation_t *allocation)
{
    charge_t *charge = &charges[allocation->id % COLL_GPU_EXPORTS_ENTRIES];

    if (charge->context != NULL) {
        drop(charge);
    }
    *charge = (charge_t){.context = context, .allocation = *allocation};
    context->exported_bytes += charge->allocation.size;
    TAILQ_INSERT_TAIL(&oldest_first, charge, by_age);
}

/* Returns whether peers have a mapping of it to close. */
static bool withdraw(charge_t *charge)
{
    drop(charge);
    return coll_gpu_exports_withdraw(charge->allocation.id);
}

/* The same for all that are freed. It asks the driver about each, and so is not done every time. */
static bool withdraw_freed(void)
{
    static int64_t next_audit;
    int64_t now = coll_gpu_nanoseconds();
    bool any_mapped = false;

    if (now < next_audit) {
        return false;
    }
    next_audit = now + AUDIT_NANOSECONDS;
    for (charge_t *next = TAILQ_FIRST(&oldest_first), *charge = NULL; (charge = next) != NULL;) {
        next = TAILQ_NEXT(charge, by_age);
        if (coll_gpu_pointer_buffer_id(charge->allocation.base) != charge->allocation.id) {
            any_mapped |= withdraw(charge);
        }
    }
    return any_mapped;
}

void coll_gpu_quota_enforce(coll_gpu_context_t *context, int ranks, uint64_t exported_bytes,
                            const coll_gpu_memory_t *buffers)
{
    /* The ranks that are not in this call are taken to be like those that are. */
    context->sharers = (int)coll_gpu_max(context->sharers, ranks);
    uint64_t part = coll_gpu_ipc_budget(context) / coll_gpu_max(context->sharers - 1, 1);

    if (coll_gpu_ipc_cache_bytes != COLL_GPU_AUTOMATIC || exported_bytes <= part * ranks) {
        return;
    }
    bool any_mapped = withdraw_freed();
    for (charge_t *next = TAILQ_FIRST(&oldest_first);
         next != NULL && context->exported_bytes > part;) {
        charge_t *oldest = next;

        next = TAILQ_NEXT(oldest, by_age);
        if (oldest->context == context && oldest->allocation.id != buffers[0].allocation.id &&
            oldest->allocation.id != buffers[1].allocation.id) {
            any_mapped |= withdraw(oldest);
        }
    }
    if (any_mapped) {
        coll_gpu_exports_wake_subscribers();
    }
}
