/*
 * The kernel template, and the parts of every kernel that only a GPU can run. Each module includes
 * this once, and so has its own counters.
 */
#ifndef COLL_GPU_DEVICE_CUH
#define COLL_GPU_DEVICE_CUH

#include "coll_gpu/kernels/kernels.h"
#include "coll_gpu/kernels/mappings.cuh"
#include "coll_gpu/kernels/tile.cuh"
#include "coll_gpu/plan/channel.h"

#include <cuda/atomic>

namespace coll_gpu
{
struct GlobalMemory {
    template <class T>
    COLL_GPU_INLINE static T *at(uint64_t address)
    {
        T *pointer = reinterpret_cast<T *>(address);
        __builtin_assume(__isGlobal(pointer));
        return pointer;
    }

    /* Left to the compiler, accesses would be generic ones, which are slower. */
    template <class T>
    COLL_GPU_INLINE T load(uint64_t address) const
    {
        if constexpr (std::is_same_v<T, Word>) {
            Word word{};
            asm volatile("ld.global.v2.u64 {%0, %1}, [%2];"
                         : "=l"(word.low), "=l"(word.high)
                         : "l"(address)
                         : "memory");
            return word;
        } else {
            return __ldca(at<T>(address));
        }
    }

    template <class T>
    COLL_GPU_INLINE void store(uint64_t address, T value) const
    {
        __stwb(at<T>(address), value);
    }

    COLL_GPU_INLINE void store(uint64_t address, Word word) const
    {
        asm volatile("st.global.v2.u64 [%0], {%1, %2};" ::"l"(address), "l"(word.low),
                     "l"(word.high)
                     : "memory");
    }

    COLL_GPU_INLINE void stream(uint64_t address, Word word) const
    {
        __stcs(at<ulonglong2>(address), ulonglong2{word.low, word.high});
    }

    COLL_GPU_INLINE uint64_t from_next_lane(uint64_t value) const
    {
        return __shfl_down_sync(UINT32_MAX, value, 1);
    }

    COLL_GPU_INLINE uint32_t ballot(bool vote) const
    {
        return __ballot_sync(UINT32_MAX, vote);
    }
};

struct Grid {
    uint32_t blocks, block;
};

/*
 * A stream runs its kernels in turn, so one counter serves them all. The last block resets it. Its
 * upper half counts the blocks that have paused.
 */
__device__ uint64_t finished_blocks[COLL_GPU_STREAMS];

/*
 * Each block fences its writes before it is counted, and the last block releases the flag at system
 * scope. Fences are cumulative, so whoever sees the sequence sees every write. Blocks that write to
 * other GPUs do not lean on that, and pay a microsecond for a fence at system scope of their own.
 */
COLL_GPU_INLINE void signal_completion(const coll_gpu_batch_t &batch, bool paused = false)
{
    if (batch.flag == 0) {
        return;
    }
    __syncthreads();
    if (threadIdx.x != 0) {
        return;
    }
    cuda::atomic_ref<uint64_t, cuda::thread_scope_device> finished(finished_blocks[batch.counter]);

    if (gridDim.x > 1) {
        if (batch.spans_gpus != 0) {
            cuda::atomic_thread_fence(cuda::memory_order_acq_rel, cuda::thread_scope_system);
        }
        const uint64_t before =
            finished.fetch_add(uint64_t(paused) << 32 | 1, cuda::memory_order_release);
        if (uint32_t(before) != gridDim.x - 1) {
            return;
        }
        paused |= before >> 32 != 0;
    }
    cuda::atomic_thread_fence(cuda::memory_order_acq_rel, cuda::thread_scope_system);
    cuda::atomic_ref<uint64_t, cuda::thread_scope_system>(*GlobalMemory::at<uint64_t>(batch.flag))
        .store(batch.sequence | (paused ? COLL_GPU_PAUSED : 0), cuda::memory_order_relaxed);
    finished.store(0, cuda::memory_order_relaxed);
}

/* As much of a batch as a kernel is given. */
template <int SLOTS>
struct alignas(coll_gpu_batch_t) Argument {
    char bytes[COLL_GPU_BATCH_BYTES(SLOTS)];
};

template <class Fetcher, class Mapping, class Arithmetic, class Blocks>
COLL_GPU_INLINE void run_kernel(const coll_gpu_batch_t &batch, Blocks grid)
{
    Fetcher fetcher;
    const uint32_t thread = threadIdx.x;

    for (uint32_t tile = Mapping::first(batch, grid); tile < batch.tiles;
         tile = Mapping::next(batch, grid, tile)) {
        const uint32_t m = find_move(batch, tile);
        run_tile<Arithmetic>(batch, m, fetcher, tile - first_tile(batch, m), thread);
    }
    signal_completion(batch);
}

/* A row of kernels.h. The module says which Fetcher serves a strategy, and what its Blocks are. */
#define COLL_GPU_DEFINE_KERNEL(name, how, which, slots, Arithmetic)                                \
    extern "C" __global__ void __launch_bounds__(COLL_GPU_THREADS, 4)                              \
        coll_gpu_##name(const __grid_constant__ Argument<slots> argument)                          \
    {                                                                                              \
        run_kernel<Fetcher<strategy::how>, mapping::which, Arithmetic>(                            \
            reinterpret_cast<const coll_gpu_batch_t &>(argument),                                  \
            Blocks{Grid{gridDim.x, blockIdx.x}});                                                  \
    }

} // namespace coll_gpu

#endif
