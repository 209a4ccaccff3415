#include "coll_gpu/memory/query.h"

#define SMALLEST_PAGE 4096
#define ALLOCATION_ALIGNMENT 256

bool coll_gpu_query_address(uint64_t address, coll_gpu_memory_t *memory)
{
    coll_gpu_pointer_t pointer;
    coll_gpu_status_t status = coll_gpu_pointer_query(address, &pointer);

    memory->exportable = pointer.exportable;
    memory->allocator = pointer.allocator;
    if (pointer.known) {
        memory->kind = pointer.pinned ? COLL_GPU_PINNED : COLL_GPU_DEVICE;
        memory->context = pointer.context;
        memory->device = pointer.device;
        memory->allocation = pointer.allocation;
    } else {
        bool on_host = status != COLL_GPU_FAILED || coll_gpu_cpu_can_read(address);

        memory->kind = on_host ? COLL_GPU_PAGEABLE : COLL_GPU_UNKNOWN;
        memory->allocation =
            (coll_gpu_allocation_t){0, address & -(uint64_t)SMALLEST_PAGE, SMALLEST_PAGE};
    }
    return status == COLL_GPU_DONE;
}

static bool holds(const coll_gpu_allocation_t *allocation, uint64_t address)
{
    return address - allocation->base < allocation->size;
}

static bool share_a_context(const coll_gpu_memory_t *a, const coll_gpu_memory_t *b)
{
    return a->device == b->device &&
           (a->context == b->context || a->context == NULL || b->context == NULL);
}

/* `found` is what the walk has seen so far; it keeps the context of its first device memory. */
static void include(coll_gpu_memory_t *found, const coll_gpu_memory_t *next)
{
    bool pageable = found->kind == COLL_GPU_PAGEABLE || found->kind == COLL_GPU_PARTLY_PAGEABLE ||
                    next->kind == COLL_GPU_PAGEABLE;

    if (!coll_gpu_memory_on_device(found) && next->kind > found->kind) {
        found->kind = next->kind;
        found->context = next->context;
        found->device = next->device;
    } else if (next->kind == COLL_GPU_DEVICE && !share_a_context(found, next)) {
        found->kind = COLL_GPU_PARTLY_FOREIGN;
    }
    if (pageable) {
        found->kind =
            coll_gpu_memory_on_device(found) ? COLL_GPU_PARTLY_PAGEABLE : COLL_GPU_PAGEABLE;
    }
}

/* Whether no array can go on past its end, as one in virtual memory can. */
static bool stands_alone(const coll_gpu_memory_t *memory)
{
    return memory->exportable || memory->allocator == COLL_GPU_FROM_POOL;
}

typedef struct walk {
    coll_gpu_memory_t *found;
    coll_gpu_memory_t latest;
    bool joins; /* its type may make one piece of variables that happen to adjoin */
} walk_t;

/* `runs_on` says that the address goes on with a piece. */
static void cross_over(walk_t *walk, uint64_t address, bool runs_on)
{
    coll_gpu_memory_t before = walk->latest;

    coll_gpu_query_address(address, &walk->latest);
    if (walk->latest.kind == COLL_GPU_UNKNOWN) {
        walk->found->kind = COLL_GPU_UNKNOWN;
    } else if ((runs_on && !walk->joins && stands_alone(&before)) ||
               (before.kind == COLL_GPU_DEVICE && walk->latest.kind == COLL_GPU_PAGEABLE &&
                !coll_gpu_cpu_can_read(address))) {
        walk->found->kind = COLL_GPU_OVERRUN;
        walk->found->allocation = before.allocation;
    } else {
        include(walk->found, &walk->latest);
        if (walk->latest.allocator != walk->found->allocator) {
            walk->found->allocator = COLL_GPU_FROM_SEVERAL;
        }
    }
    /* The driver refuses a copy that runs out of a registration, even into another. */
    if (runs_on && before.kind == COLL_GPU_PINNED && walk->found->kind < COLL_GPU_OVERRUN) {
        include(walk->found, &(coll_gpu_memory_t){.kind = COLL_GPU_PAGEABLE});
    }
}

static void walk_block(walk_t *walk, const coll_gpu_block_t *block)
{
    const coll_gpu_allocation_t *allocation = &walk->latest.allocation;
    bool cut = false;

    for (uint64_t index = 0, bytes = 0;
         index < block->bytes && walk->found->kind < COLL_GPU_OVERRUN; index += bytes) {
        bytes = block->bytes - index;
        uint64_t address =
            block->address + (uint64_t)coll_gpu_pattern_locate(&block->pattern, index, &bytes);

        if (!holds(allocation, address)) {
            cross_over(walk, address, cut);
        }
        /* A piece may run on into another allocation, but not from pageable into device memory. */
        cut = walk->latest.kind != COLL_GPU_PAGEABLE && holds(allocation, address) &&
              !holds(allocation, address + bytes - 1);
        bytes = cut ? allocation->base + allocation->size - address : bytes;
    }
}

/* Looks at every piece of a buffer that may be in several allocations. */
static void walk(const coll_gpu_call_t *call, coll_gpu_view_t view, coll_gpu_memory_t *memory)
{
    walk_t state = {.found = memory, .latest = *memory};

    memory->exportable = false;
    for (int i = 0; i < view.blocks && memory->kind < COLL_GPU_OVERRUN; i++) {
        coll_gpu_elements_t elements;
        coll_gpu_block_t block;

        coll_gpu_view_elements(call, view, i, &elements);
        if (!coll_gpu_elements_flatten(&elements, &block)) {
            /* Staging makes no assumption, and reports the lack of memory. */
            memory->kind = COLL_GPU_PARTLY_PAGEABLE;
            return;
        }
        state.joins = call->buffer[view.buffer].base == MPI_BOTTOM ||
                      elements.info.size > ALLOCATION_ALIGNMENT;
        walk_block(&state, &block);
    }
}

/* Finds the buffer's size and bounds. */
static void measure(const coll_gpu_call_t *call, coll_gpu_view_t view, coll_gpu_memory_t *memory)
{

    for (int i = 0; i < view.blocks; i++) {
        coll_gpu_elements_t elements;
        const coll_gpu_type_info_t *info = &elements.info;

        coll_gpu_view_elements(call, view, i, &elements);
        if (info->size > 0) {
            uint64_t first = elements.address + (uint64_t)info->true_lb;
            uint64_t last = first + (elements.count - 1) * (uint64_t)info->extent;

            memory->bytes += elements.count * info->size;
            memory->low = coll_gpu_min(memory->low, coll_gpu_min(first, last));
            memory->high =
                coll_gpu_max(memory->high, coll_gpu_max(first, last) + (uint64_t)info->true_extent);
            memory->derived |= !info->dense || info->true_lb != 0;
        }
    }
}

/* The commonest buffer of a host call, in few instructions: one run of pageable memory. */
static bool query_plain_host(const coll_gpu_buffer_t *buffer, coll_gpu_memory_t *memory)
{
    coll_gpu_type_info_t info;

    if (buffer->counts != NULL || buffer->absent != NULL || buffer->count == 0 ||
        !coll_gpu_pointer_is_surely_pageable((uintptr_t)buffer->base)) {
        return false;
    }
    coll_gpu_services.type_info(buffer->type, &info);
    if (!info.dense || info.true_lb != 0 || info.size == 0) {
        return false;
    }
    memory->kind = COLL_GPU_PAGEABLE;
    memory->allocator = COLL_GPU_FROM_PAGEABLE;
    memory->bytes = info.size * buffer->count * (size_t)buffer->blocks;
    memory->low = (uintptr_t)buffer->base;
    memory->high = memory->low + memory->bytes;
    return true;
}

void coll_gpu_query_buffer(const coll_gpu_call_t *call, int buffer, coll_gpu_memory_t *memory)
{
    *memory = (coll_gpu_memory_t){.low = UINT64_MAX};
    if (call->buffer[buffer].blocks == 0 || query_plain_host(&call->buffer[buffer], memory)) {
        return;
    }
    coll_gpu_view_t view = coll_gpu_view_merge(call, coll_gpu_view_whole(call, buffer));
    measure(call, view, memory);

    if (memory->bytes == 0 || !coll_gpu_query_address(memory->low, memory)) {
        return;
    }
    if (memory->kind != COLL_GPU_PAGEABLE) {
        if (!holds(&memory->allocation, memory->high - 1)) {
            walk(call, view, memory);
        }
        return;
    }
    /*
     * The driver cannot say where pageable memory ends. MPI lets only absolute addresses join
     * unrelated variables; the far end is tried for programs that use relative ones anyway.
     */
    coll_gpu_memory_t end = {.kind = COLL_GPU_PAGEABLE};
    if (memory->derived) {
        coll_gpu_query_address(memory->high - 1, &end);
    }
    if (call->buffer[buffer].base == MPI_BOTTOM || end.kind != COLL_GPU_PAGEABLE) {
        walk(call, view, memory);
    }
}
