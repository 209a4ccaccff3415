/*
 * Blocks of shared memory, cut from a few arenas for each process. A block is used again once all
 * processes have left it, and stays pinned as long as its arena. Callers hold the engine's lock.
 */
#ifndef COLL_GPU_HEAP_H
#define COLL_GPU_HEAP_H

#include "coll_gpu/device/context.h"
#include "coll_gpu/memory/region.h"

/* How another process finds a block. */
typedef struct coll_gpu_heap_name {
    uint64_t nonce;  /* of this use of the block */
    uint32_t offset; /* in pages */
    int id;
} coll_gpu_heap_name_t;

/* One process's use of a block. All zeros while there is none. */
typedef struct coll_gpu_heap_block {
    char *data; /* on a cache line */
    coll_gpu_region_t region;
    /* The context that has pinned it. While that lives, the driver need not be asked again. */
    const coll_gpu_context_t *pinned_in;
    uint64_t device_address;
    coll_gpu_arena_t *arena;
    bool is_own; /* this process made it */
} coll_gpu_heap_block_t;

/* The data starts as zeros. Others can join for as long as some process has not left. */
bool coll_gpu_heap_create(size_t bytes, coll_gpu_heap_name_t *name, coll_gpu_heap_block_t *block);
bool coll_gpu_heap_join(size_t bytes, const coll_gpu_heap_name_t *name,
                        coll_gpu_heap_block_t *block);
void coll_gpu_heap_leave(coll_gpu_heap_block_t *block);

/* The address of the data in the context, which is current; or 0. */
uint64_t coll_gpu_heap_pin(coll_gpu_heap_block_t *block, const coll_gpu_context_t *context);

/* Also drops all other arenas. */
void coll_gpu_heap_free_all(void);

#endif
