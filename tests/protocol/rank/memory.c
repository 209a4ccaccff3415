/*
 * Stands in for coll_gpu/memory/. All ranks have one address space, so a mapping moves nothing.
 */
#include "coll_gpu/memory/links.h"
#include "coll_gpu/memory/liveness.h"
#include "rank.h"

static coll_gpu_staging_t banks[2];
static coll_gpu_region_t peer_bank;
static int segments;
static int mappings; /* in use */
static bool has_mapped;

void coll_gpu_query_buffer(const coll_gpu_call_t *call, int buffer, coll_gpu_memory_t *memory)
{
    uint64_t base = (uintptr_t)call->buffer[buffer].base;
    uint64_t bytes = call->buffer[buffer].count * sizeof(float);
    bool on_host = is_among(current->call->on_host);

    memset(memory, 0, sizeof *memory);
    if (call->buffer[buffer].blocks > 0) {
        memory->kind = on_host ? COLL_GPU_PAGEABLE : COLL_GPU_DEVICE;
        memory->exportable = !on_host && !is_among(current->call->pooled);
        memory->allocation = (coll_gpu_allocation_t){base, base, bytes};
        memory->bytes = bytes;
        memory->low = base;
        memory->high = base + bytes;
    }
}

coll_gpu_status_t coll_gpu_ipc_offer(coll_gpu_context_t *context, int ranks,
                                     const coll_gpu_allocation_t *allocation,
                                     coll_gpu_export_t *exported, bool *cached)
{
    (void)context, (void)ranks;
    *cached = true;
    *exported = (coll_gpu_export_t){.owner = 1 + (uint64_t)self, .allocation = *allocation};
    return COLL_GPU_DONE;
}

coll_gpu_status_t coll_gpu_links_find(coll_gpu_context_t *context,
                                      const coll_gpu_export_t *exported, bool may_wait,
                                      coll_gpu_link_t *link)
{
    (void)context, (void)exported, (void)may_wait;
    *link = is_among(current->call->on_pcie) ? COLL_GPU_PCIE : COLL_GPU_NVLINK;
    return COLL_GPU_DONE;
}

coll_gpu_status_t coll_gpu_ipc_map(coll_gpu_context_t *context, const coll_gpu_export_t *exported,
                                   unsigned flags, coll_gpu_mapping_t **mapping)
{
    (void)flags;
    require(exported->owner != 0, "a descriptor lacks an export");
    if (is_among(current->call->no_ipc | current->call->starved)) {
        return is_among(current->call->starved) ? COLL_GPU_FALLBACK : COLL_GPU_FAILED;
    }
    *mapping = (coll_gpu_mapping_t *)context;
    mappings++;
    if (coll_gpu_ipc_is_over_budget(context)) {
        shared->owes_eviction[self] = has_mapped = true;
    }
    return COLL_GPU_DONE;
}

uint64_t coll_gpu_ipc_address(const coll_gpu_mapping_t *mapping, uint64_t address)
{
    (void)mapping;
    return address;
}

void coll_gpu_ipc_release(coll_gpu_mapping_t *mapping)
{
    (void)mapping;
    mappings--;
}

uint64_t coll_gpu_ipc_budget(const coll_gpu_context_t *context)
{
    (void)context;
    return UINT64_MAX;
}

uint64_t coll_gpu_quota_wanted(const coll_gpu_context_t *context)
{
    (void)context;
    return 0;
}

bool coll_gpu_ipc_is_over_budget(const coll_gpu_context_t *context)
{
    (void)context;
    return is_among(current->call->evicting);
}

void coll_gpu_ipc_trim(void)
{
    if (has_mapped && mappings == 0) {
        shared->owes_eviction[self] = has_mapped = false;
    }
}

void coll_gpu_quota_divide(coll_gpu_context_t *context, uint64_t own_bytes,
                           coll_gpu_demand_t on_gpu, coll_gpu_demand_t on_node)
{
    (void)own_bytes, (void)on_node;
    context->sharers = (int)coll_gpu_max(context->sharers, on_gpu.ranks);
}

coll_gpu_reason_t coll_gpu_pool_find(coll_gpu_purpose_t purpose, coll_gpu_context_t *context,
                                     uint64_t bytes, coll_gpu_staging_t **staging)
{
    int on_host = purpose == COLL_GPU_HOST_BANK;
    coll_gpu_staging_t *bank = *staging = &banks[on_host];

    (void)context;
    current->bank = bank;
    bank->purpose = purpose;
    bank->bytes = bytes;
    bank->address = address_of(0, self, BANK + on_host);
    coll_gpu_ipc_export(&(coll_gpu_allocation_t){0, bank->address, bytes}, &bank->exported);
    bank->exported.only_written = purpose == COLL_GPU_CHANNEL;
    return COLL_GPU_NO_REASON;
}

coll_gpu_region_t *coll_gpu_pool_attach(const coll_gpu_export_t *exported)
{
    require(exported->owner != 0, "a descriptor lacks an export");
    peer_bank.base = (char *)(uintptr_t)exported->allocation.base;
    return &peer_bank;
}

coll_gpu_staging_t *coll_gpu_pool_take(size_t bytes)
{
    coll_gpu_staging_t *staging = calloc(1, sizeof *staging + bytes);

    staging->purpose = COLL_GPU_HOST_SCRATCH;
    staging->region.base = (char *)(staging + 1);
    return staging;
}

uint64_t coll_gpu_pool_pin(coll_gpu_staging_t *staging, bool needed)
{
    (void)staging, (void)needed;
    return 0;
}

void coll_gpu_pool_give_back(coll_gpu_staging_t *staging)
{
    if (staging != NULL && staging->purpose == COLL_GPU_HOST_SCRATCH) {
        free(staging);
    } else if (staging != NULL) {
        staging->holder = NULL;
    }
}

/* Only the directory is such a region. */
bool coll_gpu_region_share(size_t bytes, coll_gpu_region_t *region)
{
    if (bytes > DIRECTORY_BYTES) {
        give_up("there is no room for a directory");
    }
    return coll_gpu_region_attach(self, region);
}

bool coll_gpu_region_attach(int id, coll_gpu_region_t *region)
{
    *region =
        (coll_gpu_region_t){.base = shared->directory[id], .bytes = DIRECTORY_BYTES, .id = id};
    return true;
}

uint64_t coll_gpu_region_pin(coll_gpu_region_t *region)
{
    return (uintptr_t)region->base;
}

/* Only rank 0 creates segments, and it uses none again. */
bool coll_gpu_heap_create(size_t bytes, coll_gpu_heap_name_t *name, coll_gpu_heap_block_t *block)
{
    if (bytes > SEGMENT_BYTES || segments == SEGMENTS) {
        give_up("there is no room for a segment");
    }
    name->id = segments++;
    name->nonce = (uint64_t)segments << 8;
    return coll_gpu_heap_join(bytes, name, block);
}

bool coll_gpu_heap_join(size_t bytes, const coll_gpu_heap_name_t *name,
                        coll_gpu_heap_block_t *block)
{
    (void)bytes;
    require(name->nonce != 0, "a segment has no name");
    block->data = shared->segment[name->id];
    block->region.was_pinned = true;
    return !is_among(scenario->no_segment);
}

void coll_gpu_heap_leave(coll_gpu_heap_block_t *block)
{
    *block = (coll_gpu_heap_block_t){0};
}

uint64_t coll_gpu_heap_pin(coll_gpu_heap_block_t *block, const coll_gpu_context_t *context)
{
    (void)context;
    return (uintptr_t)block->data;
}

int coll_gpu_liveness_id(void)
{
    return 1 + self;
}

bool coll_gpu_liveness_has_ended(int id)
{
    (void)id;
    return false;
}

bool coll_gpu_churn_expects_one_use(uint64_t buffer_id)
{
    (void)buffer_id;
    return false;
}
