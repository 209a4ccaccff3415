#include "space.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define ARENA_BYTES ((uint64_t)256 << 30)
#define SCRIBBLE_BYTES ((uint64_t)256 << 10)
#define INACCESSIBLE (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)

static CUdeviceptr arena; /* the arena of the bytes follows it */
static sim_range_t *ranges;
static unsigned long long last_id;
static unsigned accesses;
static pthread_cond_t quiet = PTHREAD_COND_INITIALIZER;

CUresult sim_space_init(void)
{
    void *start = mmap(NULL, 2 * ARENA_BYTES + SIM_UNIT, PROT_NONE, INACCESSIBLE, -1, 0);
    if (start == MAP_FAILED) {
        sim_log("cannot reserve 512 GiB of addresses (see ulimit -v): %s", strerror(errno));
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    arena = sim_round_up((uintptr_t)start, SIM_UNIT);
    return CUDA_SUCCESS;
}

unsigned long long sim_space_new_id(void)
{
    return ++last_id;
}

bool sim_space_in_arena(CUdeviceptr address)
{
    return address - arena < ARENA_BYTES;
}

void *sim_space_host(CUdeviceptr address)
{
    return sim_pointer(sim_space_in_arena(address) ? address + ARENA_BYTES : address);
}

void sim_space_scribble(CUdeviceptr base, uint64_t size)
{
    memset(sim_space_host(base), 0xa5, size < SCRIBBLE_BYTES ? size : SCRIBBLE_BYTES);
}

void sim_space_add(const sim_range_t *model)
{
    sim_range_t **link = &ranges;
    while (*link && (*link)->base < model->base) {
        link = &(*link)->next;
    }
    sim_range_t *range = sim_calloc(sizeof *range);
    *range = *model;
    range->id = sim_space_new_id();
    range->next = *link;
    *link = range;
}

/* A unit stays free after each range, so that an overrun does not land in the next one. */
static CUresult first_fit(uint64_t size, uint64_t alignment, CUdeviceptr *base)
{
    if (size > ARENA_BYTES || alignment > ARENA_BYTES) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *base = sim_round_up(arena, alignment);
    for (const sim_range_t *range = ranges; range; range = range->next) {
        if (range->base >= *base + size + SIM_UNIT) {
            break;
        }
        if (sim_space_in_arena(range->base)) {
            *base = sim_round_up(range->base + range->size + SIM_UNIT, alignment);
        }
    }
    return *base + size <= arena + ARENA_BYTES ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult sim_space_place(const sim_range_t *model, uint64_t alignment, CUdeviceptr *base)
{
    sim_range_t range = *model;
    CUresult status = first_fit(range.size, alignment, &range.base);
    if (status == CUDA_SUCCESS && range.backing) {
        status = sim_backing_map(range.backing, sim_space_host(range.base), range.size);
    }
    if (status == CUDA_SUCCESS) {
        sim_space_add(&range);
        *base = range.base;
    } else if (range.backing) {
        sim_backing_release(range.backing);
    }
    return status;
}

sim_range_t *sim_space_ranges(void)
{
    return ranges;
}

sim_range_t *sim_space_find_overlap(CUdeviceptr base, uint64_t size)
{
    sim_range_t *range = ranges;
    while (range && range->base + range->size <= base) {
        range = range->next;
    }
    return range && (range->base <= base || range->base - base < size) ? range : NULL;
}

sim_range_t *sim_space_find(CUdeviceptr address)
{
    return sim_space_find_overlap(address, 1);
}

sim_mapping_t *sim_space_find_mapping(const sim_range_t *range, CUdeviceptr address)
{
    sim_mapping_t *mapping = range ? range->mappings : NULL;
    while (mapping && address - mapping->base >= mapping->size) {
        mapping = mapping->next;
    }
    return mapping;
}

static bool kernel_may_touch(CUcontext context, const sim_range_t *range)
{
    switch (range->kind) {
    case SIM_DEVICE:
        return range->context == context || context->peers[range->device] == range->context->id;
    case SIM_IMPORTED:
    case SIM_REGISTERED:
        return range->context == context || range->portable;
    case SIM_POOL:
        return range->device == context->device;
    default:
        return true;
    }
}

/* The run of accessible mappings that starts with the one at `address`. */
static sim_window_t mapped_run(const sim_range_t *range, unsigned accessors, CUdeviceptr address)
{
    const sim_mapping_t *mapping = sim_space_find_mapping(range, address);
    sim_window_t run = {.base = mapping ? mapping->base : address};
    while (mapping && mapping->accessors & accessors) {
        run.size += mapping->size;
        mapping = sim_space_find_mapping(range, run.base + run.size);
    }
    return run;
}

bool sim_space_window(CUcontext context, sim_agent_t agent, CUdeviceptr address, uint64_t size,
                      sim_window_t *window)
{
    const sim_range_t *range = sim_space_find(address);
    if (!range || (agent == SIM_BY_KERNEL && !kernel_may_touch(context, range))) {
        return false;
    }
    if (range->kind == SIM_RESERVED) {
        *window = mapped_run(range, agent == SIM_BY_KERNEL ? 1U << context->device : ~0U, address);
    } else {
        *window = (sim_window_t){.base = range->base, .size = range->size};
    }
    const sim_mapping_t *mapping = sim_space_find_mapping(range, address);
    const sim_backing_t *backing = mapping ? mapping->backing : range->backing;
    if (backing && backing->name.card != sim_settings.card[context->device] &&
        backing->name.pid != sim_process()) {
        window->link = sim_link_to(context->device, backing->name.card);
    }
    window->host = sim_space_host(window->base);
    uint64_t offset = address - window->base;
    return offset < window->size && size <= window->size - offset;
}

void sim_space_begin_access(void)
{
    accesses++;
    sim_unlock();
}

void sim_space_end_access(void)
{
    sim_lock();
    if (--accesses == 0) {
        pthread_cond_broadcast(&quiet);
    }
}

void sim_space_quiesce(void)
{
    while (accesses) {
        sim_sleep(&quiet, SIM_FOREVER);
    }
}

void sim_space_unmap(CUdeviceptr base, uint64_t size)
{
    if (mmap(sim_space_host(base), size, PROT_NONE, INACCESSIBLE | MAP_FIXED, -1, 0) ==
        MAP_FAILED) {
        sim_log("cannot unmap device memory: %s", strerror(errno));
    }
}

void sim_space_remove(sim_range_t *range)
{
    sim_range_t **link = &ranges;
    while (*link != range) {
        link = &(*link)->next;
    }
    *link = range->next;
    if (range->backing) {
        sim_space_unmap(range->base, range->size);
        sim_backing_release(range->backing);
    } else if (range->kind == SIM_MANAGED || range->kind == SIM_PINNED) {
        munmap(sim_pointer(range->base), range->size);
    }
    free(range);
}

void sim_space_remove_owned(CUcontext context)
{
    sim_space_quiesce();
    for (sim_range_t *range = ranges, *next; range; range = next) {
        next = range->next;
        if (range->context == context) {
            sim_space_remove(range);
        }
    }
}
