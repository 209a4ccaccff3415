/*
 * Where memory comes from. It travels between ranks, in one byte.
 */
#ifndef COLL_GPU_ALLOCATOR_H
#define COLL_GPU_ALLOCATOR_H

/* X(constant, name in the report). Of several in a call, the report names the latest here. */
#define COLL_GPU_ALLOCATORS(X)                                                                     \
    X(NOWHERE, "-")                                                                                \
    X(PAGEABLE, "pageable")                                                                        \
    X(DEVICE, "device")                                                                            \
    X(PINNED, "pinned")                                                                            \
    X(POOL, "pool")                                                                                \
    X(VIRTUAL, "virtual")                                                                          \
    X(MANAGED, "managed")                                                                          \
    X(SEVERAL, "mixed")

typedef enum coll_gpu_allocator {
#define X(constant, name) COLL_GPU_FROM_##constant,
    COLL_GPU_ALLOCATORS(X)
#undef X
} coll_gpu_allocator_t;

static inline const char *coll_gpu_allocator_name(coll_gpu_allocator_t allocator)
{
#define X(constant, name) name,
    static const char *const all[] = {COLL_GPU_ALLOCATORS(X)};
#undef X

    return all[allocator];
}

#endif
