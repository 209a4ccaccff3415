/*
 * The component's kernels for the simulated driver: their own mappings, strategies, tile and
 * element code, on the block of block.hpp.
 */
#include "coll_gpu/kernels/kernels.h"
#include "coll_gpu/kernels/mappings.cuh"
#include "coll_gpu/kernels/tile.cuh"
#include "tests/twin/block.hpp"

namespace coll_gpu::twin
{
namespace
{

using Pass = void(const coll_gpu_batch_t &batch, Block &block, uint32_t m, uint32_t nth);

template <class Strategy>
auto make_fetcher(Block &block)
{
    if constexpr (std::is_same_v<Strategy, strategy::direct>) {
        return Direct<Memory>{{&block}};
    } else {
        return Staged<Strategy, Memory, SharedMemory>{{&block}, {&block}};
    }
}

template <class Strategy, class Arithmetic>
void run_pass(const coll_gpu_batch_t &batch, Block &block, uint32_t m, uint32_t nth)
{
    for (block.thread = COLL_GPU_THREADS; block.thread-- > 0;) {
        auto fetcher = make_fetcher<Strategy>(block);

        block.fillings = block.exchanges = 0;
        run_tile<Arithmetic>(batch, m, fetcher, nth, block.thread);
    }
}

template <class Mapping>
void run_grid(const cuda_sim_launch_t *launch, Pass *pass, bool staged)
{
    /* A fault leaves by longjmp, so nothing on the stack may own memory. */
    static thread_local Block block;
    const auto &batch = *static_cast<const coll_gpu_batch_t *>(launch->params[0]);
    Grid grid{launch->grid[0], 0, 0};

    require(launch->block[0] == COLL_GPU_THREADS, "a block of the wrong size");
    block.launch = launch;
    /* Last block first: a plan that counts on the order of its moves must not pass by luck. */
    for (grid.block = grid.blocks; grid.block-- > 0;) {
        for (uint32_t tile = Mapping::first(batch, grid); tile < batch.tiles;
             tile = Mapping::next(batch, grid, tile)) {
            const uint32_t m = find_move(batch, tile);
            const coll_gpu_batch_move_t &move = batch.move[m];

            block.rehearsing = move.merges != 0 || (staged && move.grain == sizeof(Word));
            if (block.rehearsing) {
                pass(batch, block, m, tile - first_tile(batch, m));
                block.rehearsing = false;
            }
            pass(batch, block, m, tile - first_tile(batch, m));
        }
    }
    require(grid.queue == 0, "the queue of tiles is not reset");
    if (batch.flag != 0) {
        __atomic_store_n(Memory{&block}.at<uint64_t>(batch.flag), batch.sequence, __ATOMIC_RELEASE);
    }
}

template <class Strategy, class Mapping, class Arithmetic>
void run_kernel(const cuda_sim_launch_t *launch)
{
    run_grid<Mapping>(launch, run_pass<Strategy, Arithmetic>,
                      !std::is_same_v<Strategy, strategy::direct>);
}

} // namespace

#define X(name, how, which, slots, Arithmetic)                                                     \
    extern "C" const cuda_sim_kernel_t cuda_sim_kernel_coll_gpu_##name = {                         \
        run_kernel<strategy::how, mapping::which, Arithmetic>, {COLL_GPU_BATCH_BYTES(slots)}};
COLL_GPU_DEFAULT_KERNELS
COLL_GPU_POLICY_KERNELS
#undef X

} // namespace coll_gpu::twin
