/*
 * The concurrent kernels, and the parts of them that only a GPU can run.
 */
#ifndef COLL_GPU_CONCURRENT_CUH
#define COLL_GPU_CONCURRENT_CUH

#include "coll_gpu/kernels/device.cuh"
#include "coll_gpu/kernels/shots.cuh"

#include <cuda/std/chrono>

namespace coll_gpu
{
/* The first warp has a thread for each rank. A barrier extends its fences to the whole block. */
struct ConcurrentBlock {
    bool spans_gpus;

    template <class Action>
    COLL_GPU_INLINE auto with_flag(uint64_t flag, Action action) const
    {
        uint64_t &word = *GlobalMemory::at<uint64_t>(flag);

        return spans_gpus ? action(cuda::atomic_ref<uint64_t, cuda::thread_scope_system>(word))
                          : action(cuda::atomic_ref<uint64_t, cuda::thread_scope_device>(word));
    }

    template <class Action>
    COLL_GPU_INLINE void each_thread(Action action) const
    {
        action(GlobalMemory{}, Share{blockDim.x / WARP, threadIdx.x / WARP, threadIdx.x % WARP});
    }

    COLL_GPU_INLINE uint64_t peek(uint64_t flag) const
    {
        return with_flag(flag, [](auto word) { return word.load(cuda::memory_order_acquire); });
    }

    COLL_GPU_INLINE void note(uint64_t flag, uint64_t value) const
    {
        if (threadIdx.x == 0) {
            GlobalMemory{}.store(flag, value);
        }
    }

    template <class Action>
    COLL_GPU_INLINE void release(uint32_t count, Action action) const
    {
        __syncthreads();
        if (threadIdx.x < count) {
            action(threadIdx.x, [&](uint64_t flag, uint64_t value) {
                with_flag(flag, [&](auto word) { word.store(value, cuda::memory_order_release); });
            });
        }
    }

    template <class Flag>
    COLL_GPU_INLINE bool acquire(uint32_t count, Flag flag, uint64_t value) const
    {
        using namespace cuda::std::chrono;
        bool reached = threadIdx.x >= count || has_reached(peek(flag(threadIdx.x)), value);

        if (!reached) {
            const auto until = system_clock::now() + nanoseconds(COLL_GPU_PATIENCE_NS);
            do {
                reached = has_reached(peek(flag(threadIdx.x)), value);
            } while (!reached && system_clock::now() < until);
        }
        return __syncthreads_and(reached) != 0;
    }
};

#define COLL_GPU_DEFINE_CONCURRENT_KERNEL(name, how, which, slots, Arithmetic)                     \
    extern "C" __global__ void __launch_bounds__(COLL_GPU_MOST_THREADS, 1)                         \
        coll_gpu_##name(const __grid_constant__ Argument<slots> argument)                          \
    {                                                                                              \
        const auto &batch = reinterpret_cast<const coll_gpu_batch_t &>(argument);                  \
        const ConcurrentBlock block{batch.spans_gpus != 0};                                        \
        signal_completion(batch,                                                                   \
                          !run_shots<Arithmetic>(batch, Position{blockIdx.x, gridDim.x}, block));  \
    }

} // namespace coll_gpu

#endif
