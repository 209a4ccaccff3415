/*
 * What the driver knows of an address, and the memory that we allocate, pin and share through it.
 * Any thread may call. All but the queries need a context to be current.
 *
 * Freeing, unpinning and closing wait for every kernel in the context, the application's too, and
 * stall the other threads' launches meanwhile.
 */
#ifndef COLL_GPU_DEVICE_MEMORY_H
#define COLL_GPU_DEVICE_MEMORY_H

#include "coll_gpu/device/allocator.h"
#include "coll_gpu/device/driver.h"

typedef struct coll_gpu_allocation {
    uint64_t id; /* never reused in the process */
    uint64_t base;
    uint64_t size;
} coll_gpu_allocation_t;

typedef struct coll_gpu_pointer {
    bool known;  /* if not, the rest is unset: it is pageable memory, or none */
    bool pinned; /* or else it is device or managed memory */
    bool exportable;
    coll_gpu_allocator_t allocator;
    int device;
    coll_gpu_context_handle_t context; /* NULL for pool and virtual memory */
    coll_gpu_allocation_t allocation;
} coll_gpu_pointer_t;

/* Gives COLL_GPU_FALLBACK, and knows nothing, while the application has not initialized CUDA. */
coll_gpu_status_t coll_gpu_pointer_query(uint64_t address, coll_gpu_pointer_t *pointer);
/* A quicker question. It may say false of pageable memory, if the latest pointer was not. */
bool coll_gpu_pointer_is_surely_pageable(uint64_t address);
/* Of the allocation, and of the physical block that holds it. 0 if the driver cannot say. */
uint64_t coll_gpu_pointer_buffer_id(uint64_t address);
uint64_t coll_gpu_pointer_block_id(uint64_t address);
/* This is a system call. */
bool coll_gpu_cpu_can_read(uint64_t address);

coll_gpu_status_t coll_gpu_device_allocate(size_t bytes, uint64_t *address);
void coll_gpu_device_free(uint64_t address);

/* For all contexts, until the current one is reset. */
coll_gpu_status_t coll_gpu_host_pin(void *base, size_t bytes);
/* Its address in the current context, or 0 if it is not pinned for that. */
uint64_t coll_gpu_host_address(const void *base);
/* Needs no context, and is harmless if the memory is no longer pinned. */
void coll_gpu_host_unpin(void *base);

coll_gpu_status_t coll_gpu_handle_export(uint64_t base, coll_gpu_ipc_handle_t *handle);
/* `*overlaps` says that it has failed because a mapping of the same memory is open. */
coll_gpu_status_t coll_gpu_handle_open(const coll_gpu_ipc_handle_t *handle, uint64_t *base,
                                       bool *overlaps);
void coll_gpu_handle_close(uint64_t base);

#endif
