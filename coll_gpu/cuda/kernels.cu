/*
 * The kernels, and the parts of them that only a GPU can run: asynchronous copies and completion.
 */
#include "coll_gpu/cuda/kernels.h"
#include "coll_gpu/cuda/tile.cuh"

#include <cuda/atomic>
#include <cuda/barrier>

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

    template <class T>
    COLL_GPU_INLINE T load(uint64_t address) const
    {
        return *at<T>(address);
    }

    template <class T>
    COLL_GPU_INLINE void store(uint64_t address, T value) const
    {
        *at<T>(address) = value;
    }
};

/* The copy strategy `single_elected`: one thread brings the whole tile into shared memory. */
template <class Memory>
struct SingleElected {
    using Barrier = cuda::barrier<cuda::thread_scope_block>;
    Memory memory;
    Barrier *arrived;

    COLL_GPU_INLINE SingleElected()
    {
        __shared__ alignas(Barrier) char storage[sizeof(Barrier)];

        arrived = reinterpret_cast<Barrier *>(storage);
        if (threadIdx.x == 0) {
            init(arrived, COLL_GPU_THREADS);
        }
        publish_to_copy_unit();
    }

    /* Orders the block's earlier use of shared memory before the next asynchronous copy. */
    COLL_GPU_INLINE static void publish_to_copy_unit()
    {
#if __CUDA_ARCH__ >= 900
        asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
#endif
        __syncthreads();
    }

    template <int DEPTH>
    COLL_GPU_INLINE void fetch(uint64_t address, const Tile &tile, Words<DEPTH> &words)
    {
        __shared__ Word staged[DEPTH * COLL_GPU_THREADS];

        if (tile.thread == 0 && tile.bytes > 0) {
            cuda::memcpy_async(staged, Memory::template at<const Word>(address),
                               cuda::aligned_size_t<sizeof(Word)>(tile.bytes), *arrived);
        }
        arrived->arrive_and_wait();
        COLL_GPU_UNROLL
        for (int i = 0; i < DEPTH; i++) {
            if (tile.offset(i, sizeof(Word)) < tile.bytes) {
                words.at[i] = staged[tile.offset(i, 1)];
            }
        }
        publish_to_copy_unit();
    }
};

/* A stream runs its kernels in turn, so one counter serves them all. It wraps back to zero. */
__device__ unsigned finished_blocks[2];

/*
 * Each block fences its writes before it is counted, and the last block releases the flag at system
 * scope. Fences are cumulative, so whoever sees the stamp sees every write. Blocks that write to
 * other GPUs do not lean on that, and pay a microsecond for a fence at system scope of their own.
 */
COLL_GPU_INLINE void signal_completion(const coll_gpu_batch_t &batch)
{
    if (batch.flag == 0) {
        return;
    }
    __syncthreads();
    if (threadIdx.x != 0) {
        return;
    }
    if (gridDim.x > 1) {
        if (batch.spans_gpus != 0) {
            cuda::atomic_thread_fence(cuda::memory_order_acq_rel, cuda::thread_scope_system);
        } else {
            cuda::atomic_thread_fence(cuda::memory_order_acq_rel, cuda::thread_scope_device);
        }
        if (atomicInc(&finished_blocks[batch.counter], gridDim.x - 1) != gridDim.x - 1) {
            return;
        }
    }
    cuda::atomic_thread_fence(cuda::memory_order_acq_rel, cuda::thread_scope_system);
    cuda::atomic_ref<uint64_t, cuda::thread_scope_system>(*GlobalMemory::at<uint64_t>(batch.flag))
        .store(batch.stamp, cuda::memory_order_relaxed);
}

/* As much of a batch as a kernel is given. */
template <int SLOTS>
struct alignas(coll_gpu_batch_t) Argument {
    char bytes[COLL_GPU_BATCH_BYTES(SLOTS)];
};

#define X(name, Strategy, slots, Arithmetic)                                                       \
    extern "C" __global__ void __launch_bounds__(COLL_GPU_THREADS, 4)                              \
        coll_gpu_##name(const __grid_constant__ Argument<slots> argument)                          \
    {                                                                                              \
        const auto &batch = reinterpret_cast<const coll_gpu_batch_t &>(argument);                  \
        Strategy<GlobalMemory> copier;                                                             \
        run_thread<Arithmetic>(batch, copier, gridDim.x, blockIdx.x, threadIdx.x);                 \
        signal_completion(batch);                                                                  \
    }
COLL_GPU_KERNELS(X)
#undef X

} // namespace coll_gpu
