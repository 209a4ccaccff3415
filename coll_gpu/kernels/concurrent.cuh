/*
 * The concurrent kernels, and the parts of them that only a GPU can run.
 */
#ifndef COLL_GPU_CONCURRENT_CUH
#define COLL_GPU_CONCURRENT_CUH

#include "coll_gpu/kernels/device.cuh"
#include "coll_gpu/kernels/packets.cuh"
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

    COLL_GPU_INLINE uint64_t recall(uint64_t flag) const
    {
        return __ldcg(GlobalMemory::at<uint64_t>(flag));
    }

    COLL_GPU_INLINE void note(uint64_t flag, uint64_t value) const
    {
        if (threadIdx.x == 0) {
            GlobalMemory{}.store(flag, value);
        }
    }

    template <class Action>
    COLL_GPU_INLINE void release(uint32_t count, bool fenced, Action action) const
    {
        __syncthreads();
        if (threadIdx.x < count) {
            action(threadIdx.x, [&](uint64_t flag, uint64_t value) {
                with_flag(flag, [&](auto word) {
                    word.store(value,
                               fenced ? cuda::memory_order_release : cuda::memory_order_relaxed);
                });
            });
        }
    }

    COLL_GPU_INLINE bool is_patient(uint64_t &since) const
    {
        using namespace cuda::std::chrono;
        const uint64_t now = nanoseconds(system_clock::now().time_since_epoch()).count();
        const bool patient = since == 0 || now - since < COLL_GPU_PATIENCE_NS;

        since = since == 0 || !patient ? now : since;
        return patient;
    }

    template <class Flag, class Judge>
    COLL_GPU_INLINE uint32_t acquire(uint32_t count, Flag flag, uint64_t value, Judge judge) const
    {
        uint32_t found = threadIdx.x < count ? AGAIN : 0;

        for (uint64_t since = 0; found == AGAIN;) {
            const uint64_t word = peek(flag(threadIdx.x));

            if (has_reached(word, value) || !is_patient(since)) {
                found = judge(threadIdx.x, word);
            }
        }
        const auto any = [&](uint32_t bits) { return __syncthreads_or(int(found & bits)) != 0; };

        return !any(UINT32_MAX) ? 0 : !any(LATE | FAILED) ? MORE : any(FAILED) ? FAILED : LATE;
    }

    template <class Wait, class Work>
    COLL_GPU_INLINE uint32_t beside(Wait wait, Work work) const
    {
        work();
        return wait();
    }

    /* Volatile accesses are relaxed ones at system scope, each word of them by itself. */
    COLL_GPU_INLINE void send(uint64_t address, Word packet) const
    {
        asm volatile("st.volatile.global.v2.u64 [%0], {%1, %2};" ::"l"(address), "l"(packet.low),
                     "l"(packet.high)
                     : "memory");
    }

    COLL_GPU_INLINE Word receive(uint64_t address) const
    {
        Word packet{};

        asm volatile("ld.volatile.global.v2.u64 {%0, %1}, [%2];"
                     : "=l"(packet.low), "=l"(packet.high)
                     : "l"(address)
                     : "memory");
        return packet;
    }

    COLL_GPU_INLINE coll_gpu_watch_t read_watch(uint64_t address) const
    {
        return *GlobalMemory::at<const coll_gpu_watch_t>(address);
    }

    using HostWord = cuda::atomic_ref<uint32_t, cuda::thread_scope_system>;

    COLL_GPU_INLINE uint32_t load_host(uint64_t address) const
    {
        return HostWord(*GlobalMemory::at<uint32_t>(address)).load(cuda::memory_order_acquire);
    }

    COLL_GPU_INLINE void store_host(uint64_t address, uint32_t value) const
    {
        HostWord(*GlobalMemory::at<uint32_t>(address)).store(value, cuda::memory_order_release);
    }
};

/* Blocks take their rows in rising order, so the ranks' grids need not be of one size. */
template <class Run>
COLL_GPU_INLINE void run_rows(const coll_gpu_batch_t &batch, Run run)
{
    const ConcurrentBlock block{batch.spans_gpus != 0};
    bool paused = false;

#if __CUDA_ARCH__ >= 900
    cudaGridDependencySynchronize(); /* it may have begun before the last kernel has ended */
#endif
    COLL_GPU_ROLLED
    for (uint32_t row = blockIdx.x; row < batch.shots.rows; row += gridDim.x) {
        paused |= !run(batch, row, block);
    }
    if (!batch.shots.enqueued) {
        signal_completion(batch, paused);
        return;
    }
    __syncthreads();
    if (threadIdx.x == 0 && batch.sequence != 0) {
        cuda::atomic_ref<uint64_t, cuda::thread_scope_device>(
            GlobalMemory::at<coll_gpu_watch_t>(batch.flag)->ended)
            .fetch_add(batch.sequence, cuda::memory_order_relaxed);
    }
}

#define COLL_GPU_DEFINE_ROWS(name, slots, ...)                                                     \
    extern "C" __global__ void __launch_bounds__(COLL_GPU_MOST_THREADS, 1)                         \
        coll_gpu_##name(const __grid_constant__ Argument<slots> argument)                          \
    {                                                                                              \
        run_rows(reinterpret_cast<const coll_gpu_batch_t &>(argument),                             \
                 [](const auto &...given) { return __VA_ARGS__(given...); });                      \
    }
#define COLL_GPU_DEFINE_CONCURRENT_KERNEL(name, how, which, slots, Arithmetic)                     \
    COLL_GPU_DEFINE_ROWS(name, slots, run_shots<Arithmetic>)
#define COLL_GPU_DEFINE_PACKET_KERNEL(name, how, which, slots, Arithmetic)                         \
    COLL_GPU_DEFINE_ROWS(name, slots, run_packets<Arithmetic>)

} // namespace coll_gpu

#endif
