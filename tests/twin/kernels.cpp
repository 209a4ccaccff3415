/*
 * The component's kernels for the simulated driver: their own tile and element code, run one thread
 * after another. Copy strategies differ only in how a GPU fetches a tile, so all fetch directly.
 */
#include "coll_gpu/cuda/kernels.h"
#include "coll_gpu/cuda/tile.cuh"
#include "tests/sim/cuda_sim.h"

namespace coll_gpu
{
namespace
{

struct SimulatedMemory {
    const cuda_sim_launch_t *launch;

    template <class T>
    T *at(uint64_t address) const
    {
        return static_cast<T *>(launch->memory(address, sizeof(T), sizeof(T)));
    }

    template <class T>
    T load(uint64_t address) const
    {
        return *at<T>(address);
    }

    template <class T>
    void store(uint64_t address, T value) const
    {
        *at<T>(address) = value;
    }
};

template <class Arithmetic>
void run_grid(const cuda_sim_launch_t *launch)
{
    const auto &batch = *static_cast<const coll_gpu_batch_t *>(launch->params[0]);
    Direct<SimulatedMemory> copier{{launch}};

    /* Last block first: a plan that counts on the order of its moves must not pass by luck. */
    for (uint32_t block = launch->grid[0]; block-- > 0;) {
        for (uint32_t thread = 0; thread < launch->block[0]; thread++) {
            run_thread<Arithmetic>(batch, copier, launch->grid[0], block, thread);
        }
    }
    if (batch.flag != 0) {
        __atomic_store_n(copier.memory.at<uint64_t>(batch.flag), batch.stamp, __ATOMIC_RELEASE);
    }
}

} // namespace

#define X(name, Strategy, slots, Arithmetic)                                                       \
    extern "C" const cuda_sim_kernel_t cuda_sim_kernel_coll_gpu_##name = {                         \
        run_grid<Arithmetic>, {COLL_GPU_BATCH_BYTES(slots)}};
COLL_GPU_KERNELS(X)
#undef X

} // namespace coll_gpu
