/*
 * Buffers of every kind of memory, through the CUDA driver API. Released buffers are kept for
 * reuse, as allocating and mapping take milliseconds on a real GPU. Any thread that has the
 * context current may call.
 */
#ifndef TESTS_BUFFER_H
#define TESTS_BUFFER_H

#include <cuda.h>
#include <stdbool.h>
#include <stddef.h>

#define CHECK_CUDA(call) check_cuda((call), __FILE__, __LINE__, #call)

typedef enum memory {
    MEMORY_DEVICE,
    MEMORY_POOL,
    MEMORY_VIRTUAL,      /* that cannot be exported */
    MEMORY_TWO_MAPPINGS, /* virtual memory that can, with the seam in the middle of the buffer */
    MEMORY_MANAGED,
    MEMORY_PINNED,
    MEMORY_PAGEABLE,
    MEMORY_KINDS
} memory_t;

extern const char *const memory_names[MEMORY_KINDS];

typedef struct buffer {
    char *data; /* aligned to 16 bytes at least */
    size_t bytes;
    memory_t memory;
    char *allocation;
    size_t capacity;
    struct buffer *next_unused;
} buffer_t;

void check_cuda(CUresult result, const char *file, int line, const char *call);

/* Makes the primary context of a device current. The ordinal wraps around the device count. */
void gpu_open(int ordinal);
void gpu_close(void);
/* Moves to another device. The last one's context lives on, with the buffers that are in use. */
void gpu_switch(int ordinal);
/* Gives the device a new primary context, with no buffer of the old one in use. */
void gpu_reset(void);
/* Makes another context on the current device. The caller destroys it. */
CUcontext gpu_push_new_context(void);

buffer_t *buffer_acquire(memory_t memory, size_t bytes);
void buffer_release(buffer_t *buffer);
void buffer_free_unused(void);

/* Both copy the whole buffer, in the default stream. */
void buffer_write(const buffer_t *buffer, const void *source);
void buffer_read(const buffer_t *buffer, void *destination);

static inline bool memory_is_host(memory_t memory)
{
    return memory == MEMORY_PINNED || memory == MEMORY_PAGEABLE;
}

static inline bool memory_is_mappable(memory_t memory)
{
    return memory == MEMORY_DEVICE || memory == MEMORY_TWO_MAPPINGS;
}

#endif
