/*
 * The grid mappings: which tiles a block takes. Compiles for the host too.
 *
 * A mapping gives a block's first tile and each next one; a number past the batch's last ends it.
 * `Grid` has `blocks`, this `block`, and draw(batch, last), which gives all threads of the block
 * the queue's number and advances the queue, from `last` to 0.
 */
#ifndef COLL_GPU_MAPPINGS_CUH
#define COLL_GPU_MAPPINGS_CUH

#include "coll_gpu/kernels/combine.cuh"
#include "coll_gpu/kernels/policy.h"

namespace coll_gpu::mapping
{
/* A block's tiles lie one grid apart. */
struct strip_mine {
    template <class Grid>
    COLL_GPU_INLINE static uint32_t first(const coll_gpu_batch_t &, Grid &grid)
    {
        return grid.block;
    }

    template <class Grid>
    COLL_GPU_INLINE static uint32_t next(const coll_gpu_batch_t &, Grid &grid, uint32_t tile)
    {
        return tile + grid.blocks;
    }
};

/* A block takes consecutive tiles. The first blocks take one more than the rest. */
struct rake {
    COLL_GPU_INLINE static uint32_t start(uint32_t tiles, uint32_t blocks, uint32_t block)
    {
        const uint32_t longer = tiles % blocks;
        return tiles / blocks * block + (block < longer ? block : longer);
    }

    template <class Grid>
    COLL_GPU_INLINE static uint32_t first(const coll_gpu_batch_t &batch, Grid &grid)
    {
        return start(batch.tiles, grid.blocks, grid.block);
    }

    template <class Grid>
    COLL_GPU_INLINE static uint32_t next(const coll_gpu_batch_t &batch, Grid &grid, uint32_t tile)
    {
        return tile + 1 < start(batch.tiles, grid.blocks, grid.block + 1) ? tile + 1 : batch.tiles;
    }
};

/* Each block draws just one number that is no tile, so the grid's last draw resets the queue. */
struct dynamic {
    template <class Grid>
    COLL_GPU_INLINE static uint32_t first(const coll_gpu_batch_t &batch, Grid &grid)
    {
        return grid.draw(batch, batch.tiles + grid.blocks - 1);
    }

    template <class Grid>
    COLL_GPU_INLINE static uint32_t next(const coll_gpu_batch_t &batch, Grid &grid, uint32_t)
    {
        return first(batch, grid);
    }
};

/* The mapping that the batch names. */
struct any {
    template <class Action>
    COLL_GPU_INLINE static uint32_t with_mapping(const coll_gpu_batch_t &batch, Action action)
    {
        switch (batch.mapping) {
#define X(constant, name)                                                                          \
    case COLL_GPU_##constant:                                                                      \
        return action(name());
            COLL_GPU_GRID_MAPPINGS(X)
#undef X
        default:
            return batch.tiles;
        }
    }

    template <class Grid>
    COLL_GPU_INLINE static uint32_t first(const coll_gpu_batch_t &batch, Grid &grid)
    {
        return with_mapping(batch, [&](auto chosen) { return chosen.first(batch, grid); });
    }

    template <class Grid>
    COLL_GPU_INLINE static uint32_t next(const coll_gpu_batch_t &batch, Grid &grid, uint32_t tile)
    {
        return with_mapping(batch, [&](auto chosen) { return chosen.next(batch, grid, tile); });
    }
};

} // namespace coll_gpu::mapping

#endif
