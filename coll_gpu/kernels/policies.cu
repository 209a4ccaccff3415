/*
 * The module of all policies but the default, and the asynchronous copies that they use.
 */
#include "coll_gpu/kernels/device.cuh"
#include "coll_gpu/kernels/strategies.cuh"

#include <cooperative_groups.h>
#include <cuda/barrier>
#include <cuda/pipeline>

namespace coll_gpu
{
__device__ unsigned tile_queue[COLL_GPU_STREAMS];

struct QueuedGrid : Grid {
    COLL_GPU_INLINE static uint32_t draw(const coll_gpu_batch_t &batch, uint32_t last)
    {
        __shared__ uint32_t drawn;

        __syncthreads(); /* all have read the number before */
        if (threadIdx.x == 0) {
            drawn = atomicInc(&tile_queue[batch.counter], last);
        }
        __syncthreads();
        return drawn;
    }
};

using Barrier = cuda::barrier<cuda::thread_scope_block>;

__shared__ Word staged[COLL_GPU_STAGED_WORDS];
__shared__ alignas(Barrier) char barrier_storage[sizeof(Barrier)];

COLL_GPU_INLINE Barrier &landed()
{
    return *reinterpret_cast<Barrier *>(barrier_storage);
}

struct Stage {
    Word *to;
    const Word *from;
    uint32_t words;

    COLL_GPU_INLINE static auto bytes(uint32_t count)
    {
        return cuda::aligned_size_t<sizeof(Word)>(count * sizeof(Word));
    }

    COLL_GPU_INLINE void copy(uint32_t word) const
    {
        to[word] = from[word];
    }

    /* A buffer may run on into another mapping, and memcheck wants each bulk copy within one. */
    COLL_GPU_INLINE void issue(Span span) const
    {
        constexpr uint32_t MAPPING_UNIT = 2U << 20;
        const uint32_t to_seam =
            (MAPPING_UNIT - reinterpret_cast<uintptr_t>(from + span.first) % MAPPING_UNIT) /
            sizeof(Word);
        const uint32_t near = span.words < to_seam ? span.words : to_seam;

        cuda::memcpy_async(to + span.first, from + span.first, bytes(near), landed());
        if (near < span.words) {
            cuda::memcpy_async(to + span.first + near, from + span.first + near,
                               bytes(span.words - near), landed());
        }
    }

    COLL_GPU_INLINE void issue_element(uint32_t element) const
    {
        static_assert(sizeof(uint32_t) == COLL_GPU_ELEMENT);
        cuda::memcpy_async(reinterpret_cast<uint32_t *>(to) + element,
                           reinterpret_cast<const uint32_t *>(from) + element,
                           cuda::aligned_size_t<COLL_GPU_ELEMENT>(COLL_GPU_ELEMENT), landed());
    }

    /*
     * Given the barrier itself, on Hopper the group would leave a bulk copy to its first thread,
     * which is single_elected. Given a pipeline that commits to the barrier, all threads take part.
     */
    COLL_GPU_INLINE void issue_together() const
    {
        auto pipeline = cuda::make_pipeline();

        cuda::memcpy_async(cooperative_groups::this_thread_block(), to, from, bytes(words),
                           pipeline);
        cuda::pipeline_producer_commit(pipeline, landed());
    }
};

template <bool ASYNCHRONOUS>
struct SharedMemory {
    /* The first reuse() publishes the barrier. */
    COLL_GPU_INLINE SharedMemory()
    {
        if (ASYNCHRONOUS && threadIdx.x == 0) {
            init(&landed(), COLL_GPU_THREADS);
        }
    }

    COLL_GPU_INLINE void reuse() const
    {
#if __CUDA_ARCH__ >= 900
        /* A bulk copy is not ordered after ordinary accesses by a barrier alone. */
        if constexpr (ASYNCHRONOUS) {
            asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
        }
#endif
        __syncthreads();
    }

    COLL_GPU_INLINE Stage stage(uint32_t first, uint64_t address, uint32_t words) const
    {
        /* Unless the compiler sees that this is global memory, it adds a synchronous copy too. */
        return {staged + first, static_cast<const Word *>(__cvta_global_to_generic(address)),
                words};
    }

    COLL_GPU_INLINE void land() const
    {
        if constexpr (ASYNCHRONOUS) {
            landed().arrive_and_wait();
        } else {
            __syncthreads();
        }
    }

    COLL_GPU_INLINE Word read(uint32_t word) const
    {
        return staged[word];
    }
};

template <class Strategy>
struct Fetcher : Staged<Strategy, GlobalMemory, SharedMemory<Strategy::ASYNCHRONOUS>> {
};

template <>
struct Fetcher<strategy::direct> : Direct<GlobalMemory> {
};

using Blocks = QueuedGrid;

#define X COLL_GPU_DEFINE_KERNEL
COLL_GPU_POLICY_KERNELS
#undef X

} // namespace coll_gpu
