/*
 * The kernels that are launched early, and wait for their batch. See plan/mailbox.h.
 */
#ifndef COLL_GPU_EARLY_CUH
#define COLL_GPU_EARLY_CUH

#include "coll_gpu/kernels/device.cuh"
#include "coll_gpu/plan/mailbox.h"

#include <cuda/std/chrono>

namespace coll_gpu
{
static_assert(sizeof(coll_gpu_mail_t) == COLL_GPU_EARLY_THREADS * sizeof(uint32_t),
              "each word has a thread");

using SharedWord = cuda::atomic_ref<uint64_t, cuda::thread_scope_system>;

/*
 * Reads of one place in host memory take turns, at over a microsecond each. So only the first block
 * to start polls the host, and passes the mail on. These kernels all run on one stream.
 */
__device__ unsigned long long started; /* the latest ticket */
__device__ coll_gpu_mailbox_t relay;

/* A thread for each word from `first` to `end`. Returns whether all have come by the deadline. */
template <class Time>
COLL_GPU_INLINE bool await_words(coll_gpu_mailbox_t &mailbox, uint64_t ticket, uint32_t *mail,
                                 uint32_t first, uint32_t end, Time deadline)
{
    int32_t ahead = first <= threadIdx.x && threadIdx.x < end ? -1 : 0;

    do {
        if (ahead < 0) {
            const uint64_t word =
                SharedWord(mailbox.word[threadIdx.x]).load(cuda::memory_order_acquire);

            mail[threadIdx.x] = uint32_t(word);
            ahead = int32_t((word >> 32) - ticket);
        }
        if (__syncthreads_and(ahead == 0) != 0) {
            return true;
        }
    } while (__syncthreads_or(ahead > 0 || Time::clock::now() >= deadline) == 0);
    return false;
}

/* The first block's deadline is that of all, so that all get the mail or none does. */
COLL_GPU_INLINE bool await_mail(coll_gpu_ticket_t ticket, coll_gpu_mail_t &mail)
{
    using namespace cuda::std::chrono;
    using Time = time_point<system_clock, nanoseconds>;
    auto *words = reinterpret_cast<uint32_t *>(&mail);
    const bool first = gridDim.x == 1 ||
                       __syncthreads_or(threadIdx.x == 0 &&
                                        atomicExch(&started, ticket.number) != ticket.number) != 0;
    const Time deadline =
        first ? system_clock::now() + nanoseconds(COLL_GPU_PATIENCE_NS) : Time::max();
    coll_gpu_mailbox_t &mailbox =
        first ? *GlobalMemory::at<coll_gpu_mailbox_t>(ticket.mailbox) : relay;
    const bool came =
        await_words(mailbox, ticket.number, words, 0, ticket.polled, deadline) &&
        (mail.words == ticket.polled ||
         await_words(mailbox, ticket.number, words, ticket.polled, mail.words, deadline));

    if (first) {
        if (gridDim.x > 1) {
            cuda::atomic_thread_fence(cuda::memory_order_acq_rel, cuda::thread_scope_device);
        }
        /* Every word in every launch, so that none is old enough to have this ticket already. */
        cuda::atomic_ref<uint64_t, cuda::thread_scope_device>(relay.word[threadIdx.x])
            .store((ticket.number + !came) << 32 | words[threadIdx.x], cuda::memory_order_relaxed);
        if (!came && threadIdx.x == 0) {
            SharedWord(mailbox.left).store(ticket.number, cuda::memory_order_relaxed);
        }
    }
    return came;
}

template <class Arithmetic>
COLL_GPU_INLINE void run_early(coll_gpu_ticket_t ticket)
{
    __shared__ coll_gpu_mail_t mail;
    Direct<GlobalMemory> fetcher;

    if (await_mail(ticket, mail)) {
        run_by_warps<Arithmetic>(mail.batch, fetcher, mail.warps,
                                 Share{gridDim.x * COLL_GPU_EARLY_WARPS,
                                       threadIdx.x / WARP * gridDim.x + blockIdx.x,
                                       threadIdx.x % WARP});
        signal_completion(mail.batch);
    }
}

#define COLL_GPU_DEFINE_EARLY_KERNEL(name, how, which, slots, Arithmetic)                          \
    extern "C" __global__ void __launch_bounds__(COLL_GPU_EARLY_THREADS, 1)                        \
        coll_gpu_##name(coll_gpu_ticket_t ticket)                                                  \
    {                                                                                              \
        run_early<Arithmetic>(ticket);                                                             \
    }

} // namespace coll_gpu

#endif
