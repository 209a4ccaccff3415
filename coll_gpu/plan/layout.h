/*
 * Where the bytes of a datatype lie, in a form that a kernel can evaluate for any byte.
 *
 * Number the bytes in the order that MPI packs them. Byte `i` lies this far from byte 0:
 *
 *     i + sum over the levels of (i / level.size) * level.gap + shift of the run that holds i
 *
 * Vectors and subarrays need only levels, which are plain data that a peer can use. Any other type
 * is irregular: it has a table of runs, of which a peer can use only a copy on the GPU.
 */
#ifndef COLL_GPU_LAYOUT_H
#define COLL_GPU_LAYOUT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COLL_GPU_MAX_LEVELS 4

typedef struct coll_gpu_level {
    uint64_t size; /* a multiple of the size of the level before */
    int64_t gap;
} coll_gpu_level_t;

typedef struct coll_gpu_run {
    uint64_t start; /* its first byte's number within one element */
    int64_t shift;
} coll_gpu_run_t;

typedef struct coll_gpu_table {
    coll_gpu_run_t *runs;
    size_t count;
    uint64_t size;      /* bytes in one element */
    uint64_t alignment; /* the size, starts and shifts, or-ed together */
    /* Its copies on GPUs: see device/table.h. */
    struct coll_gpu_table_copy *copies;
    uint64_t device_runs;           /* of the one that a launch has last asked for */
    unsigned holds;                 /* by work that may be queued */
    struct coll_gpu_layout *orphan; /* its layout, once the datatype is gone */
} coll_gpu_table_t;

/* Some elements of one datatype. With no levels and no table they are contiguous. */
typedef struct coll_gpu_pattern {
    coll_gpu_table_t *table; /* to a peer this says only whether there is one */
    int levels;
    union {
        coll_gpu_level_t level[COLL_GPU_MAX_LEVELS];
        /* With a table there is one level. The room of the others tells a peer about the table. */
        struct {
            coll_gpu_level_t element;
            uint64_t run_count;
            uint64_t run_alignment;
            uint64_t exported_runs; /* the owner's address, if it has exported a copy */
        };
    };
} coll_gpu_pattern_t;

/* One element of a datatype. */
typedef struct coll_gpu_layout {
    int64_t origin; /* of byte 0, from the buffer's address */
    uint64_t size;
    coll_gpu_pattern_t pattern;
} coll_gpu_layout_t;

/* Calls `visit` for each contiguous piece of one element of `type`, in order, while it is true. */
typedef bool coll_gpu_piece_fn(void *visitor, int64_t displacement, uint64_t bytes);
typedef void coll_gpu_walk_fn(void *type, coll_gpu_piece_fn *visit, void *visitor);

/* Returns NULL when memory runs out. The type must not be empty. */
coll_gpu_layout_t *coll_gpu_layout_create(coll_gpu_walk_fn *walk, void *type);
void coll_gpu_layout_destroy(coll_gpu_layout_t *layout);

/* The pattern of `count` elements that lie `extent` bytes apart. It borrows the layout's table. */
void coll_gpu_layout_repeat(const coll_gpu_layout_t *layout, size_t count, int64_t extent,
                            coll_gpu_pattern_t *pattern);

/* How far byte `index` lies from byte 0. Cuts `*bytes` down to what is contiguous from there. */
int64_t coll_gpu_pattern_locate(const coll_gpu_pattern_t *pattern, uint64_t index, uint64_t *bytes);

static inline bool coll_gpu_pattern_is_contiguous(const coll_gpu_pattern_t *pattern)
{
    return pattern->levels == 0;
}

#endif
