/*
 * Finds out what kind of memory a buffer is in. Any thread may ask, without the engine's lock.
 */
#ifndef COLL_GPU_QUERY_H
#define COLL_GPU_QUERY_H

#include "coll_gpu/call/call.h"
#include "coll_gpu/device/memory.h"
#include "coll_gpu/util.h"

typedef enum coll_gpu_kind {
    COLL_GPU_EMPTY,
    COLL_GPU_PAGEABLE,
    COLL_GPU_PINNED,
    /* The CPU must not touch the kinds from here on. Managed memory counts as device memory. */
    COLL_GPU_DEVICE,
    COLL_GPU_PARTLY_PAGEABLE,
    COLL_GPU_PARTLY_FOREIGN, /* in several contexts */
    /* Nothing may touch these. */
    COLL_GPU_OVERRUN, /* it runs past `allocation` */
    COLL_GPU_UNKNOWN  /* the driver has failed to say, and the CPU cannot read it */
} coll_gpu_kind_t;

typedef struct coll_gpu_memory {
    coll_gpu_kind_t kind;
    coll_gpu_allocator_t allocator;
    bool derived;    /* a datatype of it has gaps, or does not begin at its address */
    bool exportable; /* it is all in `allocation`, which IPC can export */
    coll_gpu_context_handle_t context; /* NULL for pool and virtual memory */
    int device;
    coll_gpu_allocation_t allocation;

    uint64_t bytes;     /* of data */
    uint64_t low, high; /* the data lies between these addresses */
} coll_gpu_memory_t;

static inline bool coll_gpu_memory_on_device(const coll_gpu_memory_t *memory)
{
    return memory->kind >= COLL_GPU_DEVICE;
}

/* Of the allocation at one address. False if the driver tells nothing, as while it is unused. */
bool coll_gpu_query_address(uint64_t address, coll_gpu_memory_t *memory);

void coll_gpu_query_buffer(const coll_gpu_call_t *call, int buffer, coll_gpu_memory_t *memory);

/* The rest take the memory of both buffers of a call. */

static inline bool coll_gpu_any_on_device(const coll_gpu_memory_t *memory)
{
    return coll_gpu_memory_on_device(&memory[COLL_GPU_SEND]) ||
           coll_gpu_memory_on_device(&memory[COLL_GPU_RECV]);
}

static inline bool coll_gpu_any_is(const coll_gpu_memory_t *memory, coll_gpu_kind_t kind)
{
    return memory[COLL_GPU_SEND].kind == kind || memory[COLL_GPU_RECV].kind == kind;
}

static inline bool coll_gpu_any_pageable(const coll_gpu_memory_t *memory)
{
    return coll_gpu_any_is(memory, COLL_GPU_PAGEABLE) ||
           coll_gpu_any_is(memory, COLL_GPU_PARTLY_PAGEABLE);
}

static inline coll_gpu_allocator_t coll_gpu_call_allocator(const coll_gpu_memory_t *memory)
{
    return coll_gpu_max(memory[COLL_GPU_SEND].allocator, memory[COLL_GPU_RECV].allocator);
}

/* The bytes of a call are those of its larger buffer. */
static inline uint64_t coll_gpu_call_bytes(const coll_gpu_memory_t *memory)
{
    return coll_gpu_max(memory[COLL_GPU_SEND].bytes, memory[COLL_GPU_RECV].bytes);
}

/* Of a call whose blocks all have one size. */
static inline uint64_t coll_gpu_block_bytes(const coll_gpu_call_t *call,
                                            const coll_gpu_memory_t *memory)
{
    int buffer = memory[COLL_GPU_SEND].bytes > 0 ? COLL_GPU_SEND : COLL_GPU_RECV;
    int blocks = call->buffer[buffer].blocks;

    return blocks > 1 ? memory[buffer].bytes / (uint64_t)blocks : memory[buffer].bytes;
}

/* Where blocks differ in size, their sum. */
static inline uint64_t coll_gpu_block_bound(const coll_gpu_call_t *call,
                                            const coll_gpu_memory_t *memory)
{
    return call->collective->sizes != COLL_GPU_EVEN ? coll_gpu_call_bytes(memory)
                                                    : coll_gpu_block_bytes(call, memory);
}

#endif
