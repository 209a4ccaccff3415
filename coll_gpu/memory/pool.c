#include "coll_gpu/memory/pool.h"

#include "coll_gpu/plan/channel.h"

#define PART_UNIT 256          /* as CUDA aligns its allocations */
#define SMALLEST_SCRATCH 65536 /* whole pages on any host */
/* Bounds on the host scratch that is pinned only to make copies quicker: for each, and for all. */
#define LARGEST_PINNED (64 * COLL_GPU_MIB)
#define ALL_PINNED (256 * COLL_GPU_MIB)

static coll_gpu_staging_t *buffers; /* all, but for host scratch that is in use */
static coll_gpu_staging_t *parts;   /* the device copies that are in use, by rising address */
static uint64_t pinned_bytes;       /* of host scratch */

static coll_gpu_staging_t **link_to(coll_gpu_purpose_t purpose, const coll_gpu_context_t *context,
                                    uint64_t bytes)
{
    coll_gpu_staging_t **link = &buffers;

    while (*link != NULL &&
           ((*link)->purpose != purpose || (*link)->context != context || (*link)->bytes != bytes ||
            (purpose == COLL_GPU_STREAM_CHANNEL && (*link)->holder != NULL))) {
        link = &(*link)->next;
    }
    return link;
}

static void keep(coll_gpu_staging_t *staging)
{
    staging->next = buffers;
    buffers = staging;
}

static coll_gpu_reason_t allocate(coll_gpu_staging_t *staging)
{
    if (staging->context != NULL) {
        return coll_gpu_device_allocate(staging->bytes, &staging->address) == COLL_GPU_DONE
                   ? COLL_GPU_NO_REASON
                   : COLL_GPU_OUT_OF_MEMORY;
    }
    bool shared = coll_gpu_region_share(staging->bytes, &staging->region);
    staging->exported.allocation.id = (uint64_t)staging->region.id;
    return shared ? COLL_GPU_NO_REASON : COLL_GPU_NO_SHARED_MEMORY;
}

static coll_gpu_reason_t add(coll_gpu_purpose_t purpose, coll_gpu_context_t *context,
                             uint64_t bytes, coll_gpu_staging_t **staging)
{
    coll_gpu_staging_t *made = malloc(sizeof *made);

    if (made == NULL) {
        return COLL_GPU_OUT_OF_MEMORY;
    }
    *made = (coll_gpu_staging_t){.purpose = purpose, .context = context, .bytes = bytes};

    coll_gpu_reason_t reason = allocate(made);
    if (reason != COLL_GPU_NO_REASON) {
        free(made);
        return reason;
    }
    keep(*staging = made);
    return COLL_GPU_NO_REASON;
}

coll_gpu_reason_t coll_gpu_pool_export(const coll_gpu_context_t *context, uint64_t address,
                                       coll_gpu_export_t *exported)
{
    coll_gpu_pointer_t pointer = {.exportable = true, .allocation = exported->allocation};

    if (exported->owner == 0) {
        coll_gpu_pointer_query(address, &pointer);
    }
    coll_gpu_status_t status =
        pointer.exportable ? coll_gpu_ipc_export(&pointer.allocation, exported) : COLL_GPU_FAILED;
    exported->gpu = coll_gpu_gpu_of(context);
    return coll_gpu_driver_reason(status, COLL_GPU_NO_IPC);
}

/* Again for each use, since another allocation may have taken its entry in the export table. */
static coll_gpu_reason_t export_bank(coll_gpu_staging_t *bank)
{
    coll_gpu_reason_t reason = coll_gpu_pool_export(bank->context, bank->address, &bank->exported);

    bank->exported.only_written = bank->purpose != COLL_GPU_DEVICE_BANK;
    return reason;
}

static coll_gpu_reason_t clear_flags(coll_gpu_staging_t *channel)
{
    static const char zeros[COLL_GPU_FLAGS_BYTES];

    channel->epoch = coll_gpu_context_copy(channel->context, channel->address, (uintptr_t)zeros,
                                           sizeof zeros) == COLL_GPU_DONE;
    return channel->epoch != 0 ? COLL_GPU_NO_REASON : COLL_GPU_OUT_OF_MEMORY;
}

coll_gpu_reason_t coll_gpu_pool_find(coll_gpu_purpose_t purpose, coll_gpu_context_t *context,
                                     uint64_t bytes, coll_gpu_staging_t **staging)
{
    context = purpose == COLL_GPU_HOST_BANK ? NULL : context;
    bytes = coll_gpu_round_up(bytes, COLL_GPU_ALLOCATION_BLOCK);

    coll_gpu_staging_t *found = *link_to(purpose, context, bytes);
    coll_gpu_reason_t reason =
        found == NULL ? add(purpose, context, bytes, &found) : COLL_GPU_NO_REASON;
    if (reason == COLL_GPU_NO_REASON && (purpose == COLL_GPU_STREAM_CHANNEL ||
                                         (purpose == COLL_GPU_CHANNEL && found->epoch == 0))) {
        reason = clear_flags(found);
    }
    if (reason != COLL_GPU_NO_REASON) {
        return reason;
    }
    *staging = found;
    if (purpose == COLL_GPU_HOST_BANK) {
        uint64_t address = coll_gpu_region_pin(&found->region);

        found->address = address != 0 ? address : found->address; /* its holder may be using it */
        return address != 0 ? COLL_GPU_NO_REASON : COLL_GPU_OUT_OF_MEMORY;
    }
    return purpose <= COLL_GPU_CHANNEL || purpose == COLL_GPU_STREAM_CHANNEL ? export_bank(found)
                                                                             : COLL_GPU_NO_REASON;
}

static void destroy(coll_gpu_staging_t *staging)
{
    if (staging->purpose == COLL_GPU_HOST_SCRATCH && staging->region.was_pinned) {
        pinned_bytes -= staging->bytes;
    }
    if (staging->context == NULL) {
        coll_gpu_region_unmap(&staging->region);
    } else if (coll_gpu_context_is_alive(staging->context)) {
        coll_gpu_scope_t scope = coll_gpu_context_use(staging->context);
        coll_gpu_device_free(staging->address);
        coll_gpu_context_leave(scope);
    }
    free(staging);
}

coll_gpu_region_t *coll_gpu_pool_attach(const coll_gpu_export_t *exported)
{
    coll_gpu_arena_t *arena = coll_gpu_arena_find((int)exported->allocation.id);

    return arena != NULL ? &arena->region : NULL;
}

/* Sizes are powers of two, so that a program's buffers are of few sizes. */
coll_gpu_staging_t *coll_gpu_pool_take(size_t bytes)
{
    size_t size = SMALLEST_SCRATCH;

    while (size < bytes && size < LARGEST_PINNED) {
        size *= 2;
    }
    size = coll_gpu_round_up(coll_gpu_max(size, bytes), size);

    coll_gpu_staging_t **link = link_to(COLL_GPU_HOST_SCRATCH, NULL, size);
    coll_gpu_staging_t *staging = *link;
    if (staging != NULL) {
        *link = staging->next;
        return staging;
    }
    staging = calloc(1, sizeof *staging);
    if (staging == NULL || !coll_gpu_region_map(size, &staging->region)) {
        free(staging);
        return NULL;
    }
    staging->purpose = COLL_GPU_HOST_SCRATCH;
    staging->bytes = size;
    return staging;
}

/* The first gap that holds it. Contexts share one address space, and so one list. */
coll_gpu_staging_t *coll_gpu_pool_take_on_device(coll_gpu_context_t *context, size_t bytes,
                                                 uint64_t limit)
{
    coll_gpu_staging_t **link = &parts;
    coll_gpu_staging_t *whole = NULL;
    uint64_t size = coll_gpu_round_up(bytes, PART_UNIT);

    if (size > limit ||
        coll_gpu_pool_find(COLL_GPU_DEVICE_COPIES, context, limit, &whole) != COLL_GPU_NO_REASON) {
        return NULL;
    }

    uint64_t start = whole->address;
    for (; *link != NULL && (*link)->address < start + size; link = &(*link)->next) {
        start = coll_gpu_max(start, (*link)->address + (*link)->bytes);
    }

    coll_gpu_staging_t *part =
        start + size <= whole->address + whole->bytes ? malloc(sizeof *part) : NULL;
    if (part != NULL) {
        *part = (coll_gpu_staging_t){*link, COLL_GPU_DEVICE_COPY, context, size, .address = start};
        *link = part;
    }
    return part;
}

uint64_t coll_gpu_pool_pin(coll_gpu_staging_t *staging, bool needed)
{
    bool was_pinned = staging->region.was_pinned;

    if (was_pinned || needed ||
        (staging->bytes <= LARGEST_PINNED && pinned_bytes + staging->bytes <= ALL_PINNED)) {
        staging->address = coll_gpu_region_pin(&staging->region);
    }
    pinned_bytes += staging->region.was_pinned && !was_pinned ? staging->bytes : 0;
    return staging->address;
}

void coll_gpu_pool_give_back(coll_gpu_staging_t *staging)
{
    if (staging == NULL) {
        return;
    }
    staging->holder = NULL;
    if (staging->purpose == COLL_GPU_HOST_SCRATCH) {
        (staging->region.was_pinned ? keep : destroy)(staging);
    } else if (staging->purpose == COLL_GPU_DEVICE_COPY) {
        coll_gpu_staging_t **link = &parts;

        while (*link != staging) {
            link = &(*link)->next;
        }
        *link = staging->next;
        free(staging);
    }
}

void coll_gpu_pool_free_all(void)
{
    for (coll_gpu_staging_t *next = NULL; buffers != NULL; buffers = next) {
        next = buffers->next;
        destroy(buffers);
    }
}
