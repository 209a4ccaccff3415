/*
 * Virtual memory: a program maps *pieces* from cuMemCreate into addresses that it has reserved, and
 * may unmap or replace any of them. A *span* is the run of whole pieces under one buffer. It stands
 * for an allocation, and its id changes with any of its pieces. Any thread may call, with no
 * context.
 *
 * A mapped span outlives contexts, and closing it waits for no kernel.
 */
#ifndef COLL_GPU_DEVICE_VIRTUAL_H
#define COLL_GPU_DEVICE_VIRTUAL_H

#include "coll_gpu/device/memory.h"

/* Set in a span's id, and in no buffer id. */
#define COLL_GPU_SPAN_BIT (UINT64_C(1) << 63)

static inline bool coll_gpu_is_span(const coll_gpu_allocation_t *allocation)
{
    return (allocation->id & COLL_GPU_SPAN_BIT) != 0;
}

/* False unless pieces of one device fill the range, and each can be exported as a file. */
bool coll_gpu_span_find(uint64_t low, uint64_t high, coll_gpu_allocation_t *span);
/* Whether an allocation or a span is still there. */
bool coll_gpu_allocation_exists(const coll_gpu_allocation_t *allocation);

/* Of the piece that starts at the address. The file keeps its memory until the caller closes it. */
coll_gpu_status_t coll_gpu_piece_export(uint64_t address, uint64_t *bytes, int *file);

/*
 * A peer's span is mapped by reserving its addresses, importing its pieces in order, which closes
 * their files, and granting a device access.
 */
coll_gpu_status_t coll_gpu_span_reserve(uint64_t bytes, uint64_t *base);
coll_gpu_status_t coll_gpu_piece_import(int file, uint64_t address, uint64_t bytes);
coll_gpu_status_t coll_gpu_span_grant(uint64_t base, uint64_t bytes, int device);
void coll_gpu_span_close(uint64_t base, uint64_t imported_bytes, uint64_t reserved_bytes);

/* For a thread of our own, which has no context: its calls will spoil no other's graph capture. */
void coll_gpu_thread_spare_captures(void);

/* Asks the driver to free, or to unmap, an address that holds nothing. Only a hook notices. */
void coll_gpu_free_in_vain(uint64_t address, bool unmap);

#endif
