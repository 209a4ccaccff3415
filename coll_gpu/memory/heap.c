#include "coll_gpu/memory/heap.h"

#include "coll_gpu/util.h"

#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#define FIRST_ARENA (16 * COLL_GPU_MIB)
#define GROWTH 4 /* pages cost nothing until they are used */
#define USERS UINT64_C(0xffff)

/* A block's first line. */
typedef struct header {
    /*
     * Its nonce, with the count of its users in the low bits. Leaving releases a process's use of
     * the block, and its maker acquires a count of 0 before it wipes the block.
     */
    _Atomic uint64_t state;
    /* Only its maker uses these. */
    struct header *next;
    coll_gpu_arena_t *arena;
    size_t bytes;
} header_t;

static coll_gpu_arena_t *newest; /* of our own */
static size_t used;              /* bytes of that */
static header_t *spares;         /* the blocks that this process has made and left */

static size_t with_header(size_t bytes)
{
    return coll_gpu_round_up(COLL_GPU_CACHE_LINE + bytes, (uint64_t)getpagesize());
}

static header_t *find_room(size_t bytes)
{
    for (header_t **link = &spares, *spare = NULL; (spare = *link) != NULL; link = &spare->next) {
        if (spare->bytes == bytes &&
            (atomic_load_explicit(&spare->state, memory_order_acquire) & USERS) == 0) {
            *link = spare->next;
            memset((char *)spare + COLL_GPU_CACHE_LINE, 0, bytes - COLL_GPU_CACHE_LINE);
            return spare;
        }
    }
    if (newest == NULL || used + bytes > newest->region.bytes) {
        size_t size = newest != NULL ? GROWTH * newest->region.bytes : FIRST_ARENA;
        coll_gpu_arena_t *arena = coll_gpu_arena_create(coll_gpu_max(size, bytes));

        if (arena == NULL) {
            return NULL;
        }
        newest = arena;
        used = 0;
    }
    header_t *header = (header_t *)(newest->region.base + used);
    header->arena = newest;
    header->bytes = bytes;
    used += bytes;
    return header;
}

static void use(coll_gpu_arena_t *arena, header_t *header, size_t bytes,
                coll_gpu_heap_block_t *block)
{
    *block =
        (coll_gpu_heap_block_t){.data = (char *)header + COLL_GPU_CACHE_LINE,
                                .region = {.base = (char *)header, .bytes = with_header(bytes)},
                                .arena = arena};
    arena->users++;
}

bool coll_gpu_heap_create(size_t bytes, coll_gpu_heap_name_t *name, coll_gpu_heap_block_t *block)
{
    header_t *header = find_room(with_header(bytes));

    if (header == NULL) {
        return false;
    }
    *name = (coll_gpu_heap_name_t){
        .nonce = coll_gpu_random() & ~USERS,
        .offset = (uint32_t)(((char *)header - header->arena->region.base) / getpagesize()),
        .id = header->arena->region.id};
    atomic_store_explicit(&header->state, name->nonce + 1, memory_order_release);
    use(header->arena, header, bytes, block);
    block->is_own = true;
    return true;
}

bool coll_gpu_heap_join(size_t bytes, const coll_gpu_heap_name_t *name,
                        coll_gpu_heap_block_t *block)
{
    size_t offset = (size_t)name->offset * (size_t)getpagesize();
    coll_gpu_arena_t *arena = coll_gpu_arena_find(name->id);

    if (arena == NULL || offset + with_header(bytes) > arena->region.bytes) {
        return false;
    }
    header_t *header = (header_t *)(arena->region.base + offset);
    uint64_t seen = atomic_load_explicit(&header->state, memory_order_relaxed);
    do {
        if ((seen & ~USERS) != name->nonce || (seen & USERS) == 0) {
            return false;
        }
    } while (!atomic_compare_exchange_weak_explicit(&header->state, &seen, seen + 1,
                                                    memory_order_acquire, memory_order_relaxed));
    use(arena, header, bytes, block);
    return true;
}

void coll_gpu_heap_leave(coll_gpu_heap_block_t *block)
{
    header_t *header = (header_t *)block->region.base;

    atomic_fetch_sub_explicit(&header->state, 1, memory_order_release);
    block->arena->users--;
    if (block->is_own) {
        header->next = spares;
        spares = header;
    }
    *block = (coll_gpu_heap_block_t){0};
}

uint64_t coll_gpu_heap_pin(coll_gpu_heap_block_t *block, const coll_gpu_context_t *context)
{
    if (block->pinned_in != context) {
        uint64_t address = coll_gpu_arena_pin(block->arena, &block->region);
        coll_gpu_pointer_t pointer;

        /* Another context may have pinned it, and its reset would unpin it without a word. */
        coll_gpu_pointer_query((uintptr_t)block->data, &pointer);
        block->pinned_in =
            address != 0 && pointer.pinned && pointer.context == context->handle ? context : NULL;
        block->device_address = address != 0 ? address + COLL_GPU_CACHE_LINE : 0;
    }
    return block->device_address;
}

void coll_gpu_heap_free_all(void)
{
    spares = NULL;
    newest = NULL;
    coll_gpu_arena_drop(true);
}
