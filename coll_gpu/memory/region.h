/*
 * Regions of host memory, private or shared, that the GPU can be made to reach. The memory is
 * always our own and only registered with the driver, so that it outlives a context's reset.
 * Callers hold the engine's lock, except to attach a shared region and to unmap one that was never
 * pinned.
 */
#ifndef COLL_GPU_REGION_H
#define COLL_GPU_REGION_H

#include "coll_gpu/device/memory.h"

typedef struct coll_gpu_region {
    char *base; /* on a page of its own */
    size_t bytes;
    bool shared;
    int id; /* if it is shared */
    bool was_pinned;
} coll_gpu_region_t;

/* Its pages cost nothing until they are used or pinned. */
bool coll_gpu_region_map(size_t bytes, coll_gpu_region_t *region);

/*
 * The same, and the user's other processes can attach it by its id while some process has it. It
 * starts as zeros, has no name in any file system, and goes with the last process, however that
 * ends.
 */
bool coll_gpu_region_share(size_t bytes, coll_gpu_region_t *region);
bool coll_gpu_region_attach(int id, coll_gpu_region_t *region);

/* Pins it, unless it is pinned. Returns its address in the current context, or 0. */
uint64_t coll_gpu_region_pin(coll_gpu_region_t *region);

/* Leaves the region all zeros. If it is pinned, this waits for all kernels in the context. */
void coll_gpu_region_unmap(coll_gpu_region_t *region);

/*
 * An arena is a shared region, this process's or a peer's, that stays attached when nothing uses
 * it, since to unpin memory waits for all of the application's kernels. It goes when the engine
 * stops, or when its maker has ended and a new one is attached.
 */
typedef struct coll_gpu_arena {
    struct coll_gpu_arena *next;
    coll_gpu_region_t region;
    size_t users;  /* in this process, which count themselves. With any, it does not go. */
    char **pinned; /* the parts that were pinned by themselves */
    size_t pinned_count;
    size_t pinned_capacity;
} coll_gpu_arena_t;

/* Both may give NULL. In another IPC namespace the same id may name something else. */
coll_gpu_arena_t *coll_gpu_arena_create(size_t bytes);
coll_gpu_arena_t *coll_gpu_arena_find(int id);
/* As coll_gpu_region_pin, for a part that an earlier user may have pinned. */
uint64_t coll_gpu_arena_pin(coll_gpu_arena_t *arena, coll_gpu_region_t *part);
/* Takes a user from the arena that holds the address. */
void coll_gpu_arena_release(const void *address);
/* All that have no user, or only those whose maker has ended. */
void coll_gpu_arena_drop(bool all);

#endif
