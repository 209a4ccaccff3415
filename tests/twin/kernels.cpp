/*
 * The component's kernels for the simulated driver: their own mappings, strategies, tile and
 * element code, on the block of block.hpp.
 */
#include "coll_gpu/kernels/kernels.h"
#include "coll_gpu/kernels/mappings.cuh"
#include "coll_gpu/kernels/packets.cuh"
#include "coll_gpu/kernels/shots.cuh"
#include "coll_gpu/plan/mailbox.h"
#include "tests/twin/block.hpp"

#include <algorithm>
#include <chrono>
#include <thread>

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

/* The rows run in turn, in the same order on all ranks, as on a GPU with room for one. */
struct ConcurrentBlock {
    using Clock = std::chrono::steady_clock;
    static constexpr int YIELDS = 200; /* before it sleeps */

    Block *block;
    uint32_t warps;
    Clock::duration patience;

    template <class Action>
    void each_thread(Action action) const
    {
        for (uint32_t thread = warps * WARP; thread-- > 0;) {
            action(Memory{block}, Share{warps, thread / WARP, thread % WARP});
        }
    }

    uint64_t peek(uint64_t flag) const
    {
        return __atomic_load_n(Memory{block}.source<uint64_t>(flag), __ATOMIC_ACQUIRE);
    }

    uint64_t recall(uint64_t flag) const
    {
        return peek(flag);
    }

    void note(uint64_t flag, uint64_t value) const
    {
        __atomic_store_n(Memory{block}.at<uint64_t>(flag), value, __ATOMIC_RELEASE);
    }

    template <class Action>
    void release(uint32_t count, bool, Action action) const
    {
        for (uint32_t i = 0; i < count; i++) {
            action(i, [&](uint64_t flag, uint64_t value) { note(flag, value); });
        }
    }

    template <class Flag, class Judge>
    uint32_t acquire(uint32_t count, Flag flag, uint64_t value, Judge judge) const
    {
        auto until = Clock::now() + patience;
        uint32_t found = 0;

        for (uint32_t i = 0, polls = 0; i < count; polls++) {
            const uint64_t word = peek(flag(i));

            if (has_reached(word, value) || Clock::now() >= until) {
                const uint32_t answer = judge(i, word);

                until = answer == AGAIN ? Clock::now() + patience : until;
                found = answer == AGAIN ? found : std::max(found, answer);
                i += answer != AGAIN;
            } else if (polls < YIELDS) {
                std::this_thread::yield();
            } else {
                block->launch->pause();
            }
        }
        return found;
    }

    /* The flags come after the packets here, so no thread waits for those. */
    template <class Wait, class Work>
    uint32_t beside(Wait wait, Work work) const
    {
        const uint32_t found = wait();

        if (found != FAILED) {
            work();
        }
        return found;
    }

    bool is_patient(uint64_t &) const
    {
        require(false, "a packet has not come before its flag");
        return false;
    }

    void send(uint64_t address, Word packet) const
    {
        Memory{block}.store(address, packet);
    }

    Word receive(uint64_t address) const
    {
        return Memory{block}.load<Word>(address);
    }

    /* Not its first word, which kernels add to. */
    coll_gpu_watch_t read_watch(uint64_t address) const
    {
        coll_gpu_watch_t watch{};

        memcpy(&watch.timeout_ns, Memory{block}.source<uint64_t>(address) + 1,
               sizeof watch - sizeof watch.ended);
        return watch;
    }

    uint32_t load_host(uint64_t address) const
    {
        return __atomic_load_n(Memory{block}.at<uint32_t>(address), __ATOMIC_ACQUIRE);
    }

    void store_host(uint64_t address, uint32_t value) const
    {
        __atomic_store_n(Memory{block}.at<uint32_t>(address), value, __ATOMIC_RELEASE);
    }
};

/* Simulated ranks are far slower to come than a GPU's kernels, and so they wait for longer. */
std::chrono::microseconds find_patience()
{
    static const char *const text = getenv("CUDA_SIM_PATIENCE_US");

    return std::chrono::microseconds(text != nullptr ? strtol(text, nullptr, 10) : 100000);
}

using Row = bool(const coll_gpu_batch_t &batch, uint32_t row, const ConcurrentBlock &block);

template <Row RUN>
void run_concurrent(const cuda_sim_launch_t *launch)
{
    static thread_local Block block;
    const auto &batch = *static_cast<const coll_gpu_batch_t *>(launch->params[0]);
    const auto patience = batch.shots.enqueued
                              ? std::chrono::microseconds(COLL_GPU_PATIENCE_NS / 1000)
                              : find_patience();
    bool paused = false;

    require(launch->grid[0] == batch.shots.rows ||
                (batch.shots.enqueued && launch->grid[0] < batch.shots.rows),
            "a grid of the wrong size");
    block.launch = launch;
    for (uint32_t row = 0; row < batch.shots.rows; row++) {
        paused |= !RUN(
            batch, row,
            ConcurrentBlock{&block, launch->block[0] / WARP, paused ? patience.zero() : patience});
    }
    auto *flag = Memory{&block}.at<uint64_t>(batch.flag);
    if (batch.shots.enqueued) {
        __atomic_fetch_add(flag, batch.sequence * launch->grid[0], __ATOMIC_RELEASE);
    } else {
        __atomic_store_n(flag, batch.sequence | (paused ? COLL_GPU_PAUSED : 0), __ATOMIC_RELEASE);
    }
}

/* One thread reads the mailbox for the whole grid. */
bool await_mail(Block &block, coll_gpu_ticket_t ticket, coll_gpu_mail_t &mail)
{
    const auto until = std::chrono::steady_clock::now() + find_patience();

    for (size_t i = 0; i < ticket.polled || i < mail.words;) {
        const uint64_t word = __atomic_load_n(
            Memory{&block}.at<uint64_t>(ticket.mailbox + i * sizeof word), __ATOMIC_ACQUIRE);
        const auto ahead = int32_t((word >> 32) - ticket.number);
        const auto data = uint32_t(word);

        require(ahead == 0 || i < ticket.polled, "the rest of the mail is not there");
        if (ahead == 0) {
            memcpy(reinterpret_cast<char *>(&mail) + i++ * sizeof data, &data, sizeof data);
        } else if (ahead > 0 || std::chrono::steady_clock::now() >= until) {
            return false;
        } else {
            block.launch->pause();
        }
    }
    return true;
}

template <class Arithmetic>
void run_early(const cuda_sim_launch_t *launch)
{
    static thread_local Block block;
    static thread_local coll_gpu_mail_t mail;
    const auto ticket = *static_cast<const coll_gpu_ticket_t *>(launch->params[0]);
    const uint32_t warps = launch->grid[0] * COLL_GPU_EARLY_WARPS;
    Direct<Memory> fetcher{{&block}};

    require(launch->block[0] == COLL_GPU_EARLY_THREADS, "a block of the wrong size");
    block.launch = launch;
    if (!await_mail(block, ticket, mail)) {
        __atomic_store_n(
            Memory{&block}.at<uint64_t>(ticket.mailbox + offsetof(coll_gpu_mailbox_t, left)),
            ticket.number, __ATOMIC_RELAXED);
        return;
    }
    for (uint32_t thread = warps * WARP; thread-- > 0;) {
        run_by_warps<Arithmetic>(mail.batch, fetcher, mail.warps,
                                 Share{warps, thread / WARP, thread % WARP});
    }
    __atomic_store_n(Memory{&block}.at<uint64_t>(mail.batch.flag), mail.batch.sequence,
                     __ATOMIC_RELEASE);
}

} // namespace

#define X(name, how, which, slots, Arithmetic)                                                     \
    extern "C" const cuda_sim_kernel_t cuda_sim_kernel_coll_gpu_##name = {                         \
        run_early<Arithmetic>, {sizeof(coll_gpu_ticket_t)}};
COLL_GPU_EARLY_KERNELS
#undef X

/* NOLINTBEGIN(bugprone-macro-parentheses): Arithmetic is a type */
#define X(name, how, which, slots, Arithmetic)                                                     \
    extern "C" const cuda_sim_kernel_t cuda_sim_kernel_coll_gpu_##name = {                         \
        run_concurrent<run_shots<Arithmetic>>, {COLL_GPU_BATCH_BYTES(slots)}};
COLL_GPU_CONCURRENT_KERNELS
#undef X

#define X(name, how, which, slots, Arithmetic)                                                     \
    extern "C" const cuda_sim_kernel_t cuda_sim_kernel_coll_gpu_##name = {                         \
        run_concurrent<run_packets<Arithmetic>>, {COLL_GPU_BATCH_BYTES(slots)}};
COLL_GPU_PACKET_KERNELS
#undef X
/* NOLINTEND(bugprone-macro-parentheses) */

#define X(name, how, which, slots, Arithmetic)                                                     \
    extern "C" const cuda_sim_kernel_t cuda_sim_kernel_coll_gpu_##name = {                         \
        run_kernel<strategy::how, mapping::which, Arithmetic>, {COLL_GPU_BATCH_BYTES(slots)}};
COLL_GPU_DEFAULT_KERNELS
COLL_GPU_POLICY_KERNELS
#undef X

} // namespace coll_gpu::twin
