/*
 * A buffer layout is one rank's blocks, as it describes them to the others. It is plain data.
 */
#ifndef COLL_GPU_BUFFER_LAYOUT_H
#define COLL_GPU_BUFFER_LAYOUT_H

#include "coll_gpu/plan/layout.h"

enum {
    COLL_GPU_SOURCE,
    COLL_GPU_TARGET,
    COLL_GPU_SIDES
};

typedef struct coll_gpu_block {
    uint64_t address; /* of byte 0, in the owner's address space */
    uint64_t bytes;
    coll_gpu_pattern_t pattern;
    int neighbor; /* that it goes to or comes from, in a neighborhood call; negative for none */
} coll_gpu_block_t;

typedef struct coll_gpu_side {
    int blocks;
    bool uniform; /* only block 0 is listed; the others are like it, `step` bytes apart */
    int64_t step;
} coll_gpu_side_t;

/* The blocks that it lists. */
static inline int coll_gpu_side_rows(const coll_gpu_side_t *side)
{
    return side->uniform ? side->blocks > 0 : side->blocks;
}

typedef struct coll_gpu_buffer_layout {
    bool in_place;
    int rows; /* of `block` that are in use */
    coll_gpu_side_t side[COLL_GPU_SIDES];
    coll_gpu_block_t block[][COLL_GPU_SIDES];
} coll_gpu_buffer_layout_t;

static inline size_t coll_gpu_buffer_layout_bytes(int rows)
{
    return sizeof(coll_gpu_buffer_layout_t) +
           (size_t)rows * sizeof(coll_gpu_block_t[COLL_GPU_SIDES]);
}

/* The record that describes a block. Its address is that of coll_gpu_buffer_layout_address. */
static inline const coll_gpu_block_t *
coll_gpu_buffer_layout_block(const coll_gpu_buffer_layout_t *layout, int side, int index)
{
    return &layout->block[layout->side[side].uniform ? 0 : index][side];
}

static inline uint64_t coll_gpu_buffer_layout_address(const coll_gpu_buffer_layout_t *layout,
                                                      int side, int index)
{
    return coll_gpu_buffer_layout_block(layout, side, index)->address +
           (uint64_t)(index * layout->side[side].step);
}

/* A block that the layout lacks is empty. */
static inline uint64_t coll_gpu_buffer_layout_size(const coll_gpu_buffer_layout_t *layout, int side,
                                                   int index)
{
    return index < layout->side[side].blocks
               ? coll_gpu_buffer_layout_block(layout, side, index)->bytes
               : 0;
}

#endif
