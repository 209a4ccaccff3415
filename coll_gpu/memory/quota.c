#include "coll_gpu/memory/quota.h"

#include "coll_gpu/memory/catalog.h"
#include "coll_gpu/memory/ipc.h"
#include "coll_gpu/settings.h"
#include "coll_gpu/util.h"

#include <sys/queue.h>

/* One for each entry of the catalog. That of a freed allocation stays until it is the oldest. */
typedef struct charge {
    TAILQ_ENTRY(charge) by_age;
    coll_gpu_context_t *context; /* or NULL, while it is in no list */
    uint64_t buffer_id;
    uint64_t bytes;
    uint64_t call;
} charge_t;

static charge_t charges[COLL_GPU_CATALOG_ENTRIES];
static TAILQ_HEAD(, charge) oldest_first = TAILQ_HEAD_INITIALIZER(oldest_first);
static uint64_t calls;

static void drop(charge_t *charge)
{
    TAILQ_REMOVE(&oldest_first, charge, by_age);
    charge->context->exported_bytes -= charge->bytes;
    charge->context = NULL;
}

void coll_gpu_quota_charge(coll_gpu_context_t *context, const coll_gpu_allocation_t *allocation)
{
    charge_t *charge = &charges[allocation->id % COLL_GPU_CATALOG_ENTRIES];

    if (charge->context != NULL) {
        drop(charge);
    }
    *charge = (charge_t){
        .context = context, .buffer_id = allocation->id, .bytes = allocation->size, .call = calls};
    context->exported_bytes += charge->bytes;
    TAILQ_INSERT_TAIL(&oldest_first, charge, by_age);
}

static bool is_over_quota(const coll_gpu_context_t *context)
{
    return coll_gpu_ipc_cache_bytes == COLL_GPU_AUTOMATIC &&
           context->exported_bytes * coll_gpu_max(context->sharers, 1) >
               coll_gpu_ipc_budget(context);
}

void coll_gpu_quota_enforce(coll_gpu_context_t *context)
{
    charge_t *next = TAILQ_FIRST(&oldest_first);
    bool any_mapped = false;

    while (is_over_quota(context) && next != NULL && next->call != calls) {
        charge_t *oldest = next;

        next = TAILQ_NEXT(oldest, by_age);
        if (oldest->context == context) {
            any_mapped |= coll_gpu_catalog_withdraw(oldest->buffer_id);
            drop(oldest);
        }
    }
    if (any_mapped) {
        coll_gpu_catalog_ring_subscribers();
    }
    calls++;
}
