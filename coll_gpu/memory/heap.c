#include "coll_gpu/memory/heap.h"

#include "coll_gpu/memory/liveness.h"
#include "coll_gpu/util.h"

#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#define FIRST_ARENA (16 * COLL_GPU_MIB)
#define GROWTH 4 /* pages cost nothing until they are used */
#define USERS UINT64_C(0xffff)

/* A segment: this process's own, or a peer's. */
typedef struct coll_gpu_arena {
    struct coll_gpu_arena *next;
    coll_gpu_region_t region;
    int id;
    size_t used;   /* bytes that have been given out, if it is our own */
    size_t blocks; /* in use by this process */
    char **pinned;
    size_t pinned_count;
    size_t pinned_capacity;
} arena_t;

/* A block that this process has made and left. */
typedef struct coll_gpu_spare {
    struct coll_gpu_spare *next;
    arena_t *arena;
    coll_gpu_region_t region;
} spare_t;

static arena_t *arenas;
static arena_t *newest; /* of our own */
static spare_t *spares;

/*
 * A block's first line: its nonce, with the count of its users in the low bits. Leaving releases a
 * process's use of the block, and its maker acquires a count of 0 before it wipes the block.
 */
static _Atomic uint64_t *header_of(const coll_gpu_region_t *region)
{
    return (_Atomic uint64_t *)region->base;
}

static size_t with_header(size_t bytes)
{
    return coll_gpu_round_up(COLL_GPU_CACHE_LINE + bytes, (uint64_t)getpagesize());
}

/* All, or those whose maker has ended. A request that was never freed keeps its block's. */
static void drop_arenas(bool all)
{
    for (arena_t **link = &arenas, *arena = NULL; (arena = *link) != NULL;) {
        bool goes = all || (arena->blocks == 0 && coll_gpu_liveness_has_ended(arena->id + 1));
        for (; goes && arena->pinned_count > 0; arena->pinned_count--) {
            coll_gpu_host_unpin(arena->pinned[arena->pinned_count - 1]);
        }
        if (!goes || arena->blocks > 0) {
            link = &arena->next;
            continue;
        }
        *link = arena->next;
        coll_gpu_region_unmap(&arena->region);
        free(arena->pinned);
        free(arena);
    }
}

/* With a size it makes a segment, and without one attaches that of the id. */
static arena_t *add_arena(size_t bytes, int id)
{
    arena_t *arena = calloc(1, sizeof *arena);

    if (arena == NULL || !(bytes > 0 ? coll_gpu_region_share(bytes, &id, &arena->region)
                                     : coll_gpu_region_attach(id, &arena->region))) {
        free(arena);
        return NULL;
    }
    arena->id = id;
    arena->next = arenas;
    return arenas = arena;
}

static spare_t *take_spare(size_t bytes)
{
    for (spare_t **link = &spares, *spare = NULL; (spare = *link) != NULL; link = &spare->next) {
        if (spare->region.bytes == bytes &&
            (atomic_load_explicit(header_of(&spare->region), memory_order_acquire) & USERS) == 0) {
            *link = spare->next;
            memset(spare->region.base + COLL_GPU_CACHE_LINE, 0, bytes - COLL_GPU_CACHE_LINE);
            return spare;
        }
    }
    return NULL;
}

static spare_t *cut_block(size_t bytes)
{
    if (newest == NULL || newest->used + bytes > newest->region.bytes) {
        size_t size = newest != NULL ? GROWTH * newest->region.bytes : FIRST_ARENA;
        arena_t *arena = add_arena(coll_gpu_max(size, bytes), 0);

        if (arena == NULL) {
            return NULL;
        }
        newest = arena;
    }
    spare_t *spare = malloc(sizeof *spare);
    if (spare != NULL) {
        *spare = (spare_t){.arena = newest,
                           .region = {.base = newest->region.base + newest->used, .bytes = bytes}};
        newest->used += bytes;
    }
    return spare;
}

static void use(arena_t *arena, coll_gpu_region_t region, spare_t *spare,
                coll_gpu_heap_block_t *block)
{
    *block = (coll_gpu_heap_block_t){.data = region.base + COLL_GPU_CACHE_LINE,
                                     .region = region,
                                     .arena = arena,
                                     .spare = spare};
    arena->blocks++;
}

bool coll_gpu_heap_create(size_t bytes, coll_gpu_heap_name_t *name, coll_gpu_heap_block_t *block)
{
    spare_t *spare = take_spare(with_header(bytes));

    if (spare == NULL && (spare = cut_block(with_header(bytes))) == NULL) {
        return false;
    }
    *name = (coll_gpu_heap_name_t){
        .nonce = coll_gpu_random() & ~USERS,
        .offset = (uint32_t)((spare->region.base - spare->arena->region.base) / getpagesize()),
        .id = spare->arena->id};
    atomic_store_explicit(header_of(&spare->region), name->nonce + 1, memory_order_release);
    use(spare->arena, spare->region, spare, block);
    return true;
}

bool coll_gpu_heap_join(size_t bytes, const coll_gpu_heap_name_t *name,
                        coll_gpu_heap_block_t *block)
{
    size_t offset = (size_t)name->offset * (size_t)getpagesize();
    arena_t *arena = arenas;

    while (arena != NULL && arena->id != name->id) {
        arena = arena->next;
    }
    if (arena == NULL) {
        drop_arenas(false);
        arena = add_arena(0, name->id);
    }
    /* In another IPC namespace the same id may name something else. */
    if (arena == NULL || offset + with_header(bytes) > arena->region.bytes) {
        return false;
    }
    coll_gpu_region_t region = {.base = arena->region.base + offset, .bytes = with_header(bytes)};
    uint64_t seen = atomic_load_explicit(header_of(&region), memory_order_relaxed);
    do {
        if ((seen & ~USERS) != name->nonce || (seen & USERS) == 0) {
            return false;
        }
    } while (!atomic_compare_exchange_weak_explicit(header_of(&region), &seen, seen + 1,
                                                    memory_order_acquire, memory_order_relaxed));
    use(arena, region, NULL, block);
    return true;
}

void coll_gpu_heap_leave(coll_gpu_heap_block_t *block)
{
    atomic_fetch_sub_explicit(header_of(&block->region), 1, memory_order_release);
    block->arena->blocks--;
    if (block->spare != NULL) {
        block->spare->next = spares;
        spares = block->spare;
    }
    *block = (coll_gpu_heap_block_t){0};
}

static uint64_t pin(coll_gpu_heap_block_t *block)
{
    arena_t *arena = block->arena;

    block->region.was_pinned = true; /* perhaps in an earlier use */
    uint64_t address = coll_gpu_region_address(&block->region);
    if (address == 0) {
        char **pinned = coll_gpu_grow(arena->pinned, arena->pinned_count, sizeof *pinned,
                                      &arena->pinned_capacity);
        if (pinned == NULL) {
            return 0;
        }
        arena->pinned = pinned;
        address = coll_gpu_region_pin(&block->region);
        pinned[arena->pinned_count] = block->region.base;
        arena->pinned_count += address != 0;
    }
    return address != 0 ? address + COLL_GPU_CACHE_LINE : 0;
}

uint64_t coll_gpu_heap_pin(coll_gpu_heap_block_t *block, const coll_gpu_context_t *context)
{
    if (block->pinned_in != context) {
        coll_gpu_pointer_t pointer;

        block->device_address = pin(block);
        /* Another context may have pinned it, and its reset would unpin it without a word. */
        coll_gpu_pointer_query((uintptr_t)block->data, &pointer);
        block->pinned_in =
            block->device_address != 0 && pointer.pinned && pointer.context == context->handle
                ? context
                : NULL;
    }
    return block->device_address;
}

void coll_gpu_heap_free_all(void)
{
    while (spares != NULL) {
        spare_t *spare = spares;
        spares = spare->next;
        free(spare);
    }
    drop_arenas(true);
    newest = NULL;
}
