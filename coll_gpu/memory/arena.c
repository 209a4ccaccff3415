#include "coll_gpu/memory/liveness.h"
#include "coll_gpu/memory/region.h"
#include "coll_gpu/util.h"

static coll_gpu_arena_t *arenas;

/* A request that was never freed is still a user when the engine stops. */
void coll_gpu_arena_drop(bool all)
{
    for (coll_gpu_arena_t **link = &arenas, *arena = NULL; (arena = *link) != NULL;) {
        bool goes = all || (arena->users == 0 && coll_gpu_liveness_has_ended(arena->region.id + 1));

        while (goes && arena->pinned_count > 0) {
            coll_gpu_host_unpin(arena->pinned[--arena->pinned_count]);
        }
        if (!goes || arena->users > 0) {
            link = &arena->next;
            continue;
        }
        *link = arena->next;
        coll_gpu_region_unmap(&arena->region);
        free(arena->pinned);
        free(arena);
    }
}

/* With a size it makes a region, and without one attaches that of the id. */
static coll_gpu_arena_t *add(size_t bytes, int id)
{
    coll_gpu_arena_t *arena = calloc(1, sizeof *arena);

    if (arena == NULL || !(bytes > 0 ? coll_gpu_region_share(bytes, &arena->region)
                                     : coll_gpu_region_attach(id, &arena->region))) {
        free(arena);
        return NULL;
    }
    arena->next = arenas;
    return arenas = arena;
}

coll_gpu_arena_t *coll_gpu_arena_create(size_t bytes)
{
    return add(bytes, 0);
}

/* An id is not used again while this process has its region. */
coll_gpu_arena_t *coll_gpu_arena_find(int id)
{
    for (coll_gpu_arena_t *arena = arenas; arena != NULL; arena = arena->next) {
        if (arena->region.id == id) {
            return arena;
        }
    }
    coll_gpu_arena_drop(false);
    return add(0, id);
}

uint64_t coll_gpu_arena_pin(coll_gpu_arena_t *arena, coll_gpu_region_t *part)
{
    char **pinned =
        coll_gpu_grow(arena->pinned, arena->pinned_count, sizeof *pinned, &arena->pinned_capacity);

    if (pinned == NULL) {
        return 0;
    }
    arena->pinned = pinned;
    part->was_pinned = true;

    uint64_t address = coll_gpu_host_address(part->base);
    if (address == 0 && (address = coll_gpu_region_pin(part)) != 0) {
        pinned[arena->pinned_count++] = part->base;
    }
    return address;
}

void coll_gpu_arena_release(const void *address)
{
    for (coll_gpu_arena_t *arena = arenas; arena != NULL; arena = arena->next) {
        arena->users -= (uintptr_t)address - (uintptr_t)arena->region.base < arena->region.bytes;
    }
}
