/*
 * The copies between a call's buffers and its host copy.
 */
#include "coll_gpu/exec/host_copy.h"

#include "coll_gpu/device/launch.h"

#include <string.h>

/* The most that a kernel packs at a time, for a host copy that is not pinned. */
#define PACKED_BYTES (4 * COLL_GPU_MIB)

typedef struct copier {
    coll_gpu_host_copy_t *host_copy;
    const coll_gpu_call_t *call;
    const coll_gpu_memory_t *memory;
    coll_gpu_context_t *context;
    coll_gpu_launch_t *launch;
    bool to_host;          /* to the copy, that is, which may be on the device */
    bool by_cpu;           /* it may touch all of the buffer in hand */
    bool queued;           /* something is on the stream */
    coll_gpu_block_t user; /* the block in hand, and its host copy */
    coll_gpu_block_t host;
} copier_t;

static bool is_on_host(uint64_t address, uint64_t *bytes)
{
    coll_gpu_memory_t memory = {0};

    coll_gpu_query_address(address, &memory);
    if (memory.kind != COLL_GPU_PAGEABLE) {
        *bytes = coll_gpu_min(*bytes, memory.allocation.base + memory.allocation.size - address);
    }
    return !coll_gpu_memory_on_device(&memory);
}

/*
 * From byte `first` of `user`: one copy if both blocks are contiguous. The CPU takes what is on the
 * host, however it is registered.
 */
static coll_gpu_status_t copy_pieces(const copier_t *copier, coll_gpu_kind_t kind,
                                     const coll_gpu_block_t *user, uint64_t first)
{
    const coll_gpu_block_t *host = &copier->host;

    for (uint64_t index = first, bytes = 0; index < user->bytes; index += bytes) {
        bytes = user->bytes - index;
        uint64_t own = user->address + coll_gpu_pattern_locate(&user->pattern, index, &bytes);
        uint64_t copy = host->address + coll_gpu_pattern_locate(&host->pattern, index, &bytes);
        uint64_t from = copier->to_host ? own : copy;
        uint64_t to = copier->to_host ? copy : own;

        if (copier->by_cpu || kind < COLL_GPU_DEVICE ||
            (kind > COLL_GPU_DEVICE && is_on_host(own, &bytes))) {
            memcpy((void *)(uintptr_t)to, (void *)(uintptr_t)from, bytes);
        } else {
            copier->launch->queued = true;
            COLL_GPU_TRY(coll_gpu_stream_copy(copier->context->stream, to, from, bytes));
        }
    }
    return COLL_GPU_DONE;
}

/* `host` is where the GPU finds these bytes of the other side. */
static void copy_by_gpu(const copier_t *copier, uint64_t skip, uint64_t bytes,
                        coll_gpu_operand_t host)
{
    coll_gpu_operand_t device = coll_gpu_operand(copier->user.address, skip, &copier->user.pattern);

    coll_gpu_launch_copy(copier->launch, copier->to_host ? &device : &host,
                         copier->to_host ? &host : &device, bytes);
}

/* For a host copy that is not pinned. It waits for each part, as any pageable copy does. */
static coll_gpu_status_t copy_packed(const copier_t *copier, const coll_gpu_staging_t *packed)
{
    for (uint64_t skip = 0; skip < copier->user.bytes; skip += PACKED_BYTES) {
        uint64_t bytes = coll_gpu_min(PACKED_BYTES, copier->user.bytes - skip);
        /* The user's block as the CPU sees it: packed, and with only this part present. */
        coll_gpu_block_t row = {.address = (uintptr_t)packed->region.base - skip,
                                .bytes = skip + bytes};

        if (!copier->to_host) {
            copy_pieces(copier, COLL_GPU_PINNED, &row, skip);
        }
        copy_by_gpu(copier, skip, bytes, (coll_gpu_operand_t){.address = packed->address});
        coll_gpu_launch_fence(copier->launch);
        COLL_GPU_TRY(coll_gpu_stream_synchronize(copier->launch->stream));
        COLL_GPU_TRY(copier->launch->result);
        if (copier->to_host) {
            copy_pieces(copier, COLL_GPU_PINNED, &row, skip);
        }
    }
    return COLL_GPU_DONE;
}

static coll_gpu_status_t copy_block(const copier_t *copier, coll_gpu_kind_t kind,
                                    const coll_gpu_staging_t *staging)
{
    const coll_gpu_block_t *host = &copier->host;
    bool contiguous = coll_gpu_pattern_is_contiguous(&copier->user.pattern);

    if (copier->by_cpu || kind != COLL_GPU_DEVICE || host->bytes == 0 ||
        (contiguous ? staging->address == 0
                    : coll_gpu_context_need_kernels(copier->context, copier->launch->policy) !=
                          COLL_GPU_DONE)) {
        return copy_pieces(copier, kind, &copier->user, 0);
    }
    if (staging->address != 0) {
        uint64_t address =
            staging->address + (host->address - (uintptr_t)coll_gpu_staging_base(staging));

        copy_by_gpu(copier, 0, host->bytes, coll_gpu_operand(address, 0, &host->pattern));
        return COLL_GPU_DONE;
    }

    coll_gpu_staging_t *packed = coll_gpu_pool_take(PACKED_BYTES);
    coll_gpu_status_t result = packed != NULL && coll_gpu_pool_pin(packed, true) != 0
                                   ? copy_packed(copier, packed)
                                   : copy_pieces(copier, kind, &copier->user, 0);
    if (result != COLL_GPU_DONE) {
        coll_gpu_stream_synchronize(copier->launch->stream); /* a kernel may still be using it */
    }
    coll_gpu_pool_give_back(packed);
    return result;
}

static bool flatten(const coll_gpu_call_t *call, coll_gpu_view_t view, int index,
                    coll_gpu_block_t *block)
{
    coll_gpu_elements_t elements;

    coll_gpu_view_elements(call, view, index, &elements);
    return coll_gpu_elements_flatten(&elements, block);
}

static coll_gpu_status_t copy_view(copier_t *copier, int side)
{
    coll_gpu_view_t view = coll_gpu_view_merge(copier->call, copier->call->view[side]);
    coll_gpu_staging_t *staging = copier->host_copy->copy[view.buffer].staging;

    if (staging == NULL || view.blocks == 0) {
        return COLL_GPU_DONE;
    }

    const coll_gpu_memory_t *memory = &copier->memory[view.buffer];
    copier->by_cpu = !coll_gpu_memory_on_device(memory) ||
                     (copier->host_copy->by_cpu && staging->context == NULL &&
                      coll_gpu_host_copy_suits_cpu(memory, copier->context));
    if (coll_gpu_memory_on_device(memory) && staging->context == NULL) {
        coll_gpu_pool_pin(staging, false); /* if this fails, the copies are only slower */
    }
    coll_gpu_launch_begin(copier->launch, copier->context, (coll_gpu_arithmetic_t){0},
                          COLL_GPU_LARGE, (coll_gpu_policy_t){COLL_GPU_ENGINE, .coalesce = true});
    copier->launch->from_host = !copier->to_host && staging->context == NULL;
    for (int i = 0; i < view.blocks; i++) {
        if (!flatten(copier->call, view, i, &copier->user) ||
            !flatten(&copier->host_copy->call, view, i, &copier->host)) {
            return COLL_GPU_FALLBACK;
        }
        COLL_GPU_TRY(copy_block(copier, memory->kind, staging));
    }
    COLL_GPU_TRY(coll_gpu_launch_end(copier->launch, NULL, 0));
    copier->queued |= copier->launch->queued;
    return COLL_GPU_DONE;
}

coll_gpu_status_t coll_gpu_host_copy_transfer(coll_gpu_host_copy_t *host_copy,
                                              const coll_gpu_call_t *call,
                                              const coll_gpu_memory_t *memory,
                                              coll_gpu_context_t *context, int side)
{
    coll_gpu_launch_t launch;
    copier_t copier = {host_copy, call,    memory,
                       context,   &launch, .to_host = side != COLL_GPU_TARGET};

    COLL_GPU_TRY(context != NULL ? coll_gpu_context_need_stream(context) : COLL_GPU_DONE);
    COLL_GPU_TRY(copy_view(&copier, side == COLL_GPU_SOURCE ? side : COLL_GPU_TARGET));
    /* Stock code lets a rank expect more than it is sent, and does not say how much came. */
    bool keeps_target = side == COLL_GPU_SOURCE && (call->reads_target || call->op == NULL);
    COLL_GPU_TRY(keeps_target ? copy_view(&copier, COLL_GPU_TARGET) : COLL_GPU_DONE);
    return copier.queued ? COLL_GPU_IN_PROGRESS : COLL_GPU_DONE;
}
