/*
 * What one block of a concurrent kernel does: the shots of plan/channel.h. Compiles for the host
 * too.
 *
 * `Block` has these, which all its threads must call:
 *   each_thread(action)          calls action(memory, share), with the thread's share of the block
 *   peek(flag)                   its value
 *   release(count, action)       after all earlier accesses, calls action(i, put) for each i below
 *                                the count. That may call put(flag, value).
 *   acquire(count, flag, value)  waits until each flag(i) has reached the value, or else gives up
 *                                after a while and returns false
 *   note(flag, value)            a store that only a later launch reads
 */
#ifndef COLL_GPU_SHOTS_CUH
#define COLL_GPU_SHOTS_CUH

#include "coll_gpu/kernels/tile.cuh"
#include "coll_gpu/plan/channel.h"

namespace coll_gpu
{
/* What turns an operand in a channel into the address of byte 0, for one window of one block. */
template <class Memory>
struct WindowedMemory : Memory {
    uint64_t inbound, outbound;
};

template <class Memory>
COLL_GPU_INLINE uint64_t resolve(const WindowedMemory<Memory> &memory, uint64_t operand)
{
    return operand + (operand >= COLL_GPU_INBOUND    ? memory.inbound
                      : operand >= COLL_GPU_OUTBOUND ? memory.outbound
                                                     : 0);
}

COLL_GPU_INLINE bool has_reached(uint64_t flag, uint64_t value)
{
    return int64_t(flag - value) >= 0;
}

/* The copies of a kernel are shallow if its arithmetic is. */
template <class Arithmetic>
using CopyBeside =
    OneSource<std::conditional_t<Arithmetic::DEPTH == 1, Shallow<Copy>, Deeper<Copy>>>;

template <int DEPTH, class Action>
COLL_GPU_INLINE void for_each_tile(const coll_gpu_batch_move_t &move, Tile window, Share share,
                                   Action action)
{
    const uint32_t whole = WARP * DEPTH * move.word;

    COLL_GPU_ROLLED
    for (uint32_t at = share.warp * whole; at < window.bytes; at += share.warps * whole) {
        action(Tile{window.start + at, window.bytes - at < whole ? window.bytes - at : whole,
                    share.lane, WARP});
    }
}

/* Only copies are strided. Their addresses take too many registers for a deeper tile. */
struct StridedCopy : OneSource<Copy> {
    static constexpr int DEPTH = COLL_GPU_COPY_DEPTH;
};

template <class Arithmetic, class Memory>
COLL_GPU_INLINE void run_window(const coll_gpu_batch_t &batch, const coll_gpu_batch_move_t &move,
                                const Memory &memory, Tile window, Share share)
{
    Direct<Memory> fetcher{memory};
    const auto run_as = [&](auto arithmetic) {
        for_each_tile<decltype(arithmetic)::DEPTH>(move, window, share, [&](Tile tile) {
            run_contiguous<decltype(arithmetic)>(batch, move, fetcher, tile);
        });
    };

    if constexpr (std::is_base_of_v<Copy, Arithmetic>) {
        if (move.strided != 0) {
            for_each_tile<StridedCopy::DEPTH>(move, window, share, [&](Tile tile) {
                run_strided<StridedCopy>(batch, move, memory, tile);
            });
            return;
        }
    } else if (move.sources > 1) {
        run_as(Arithmetic{});
        return;
    }
    run_as(CopyBeside<Arithmetic>{});
}

/* A block's place in the grid. */
struct Position {
    uint32_t block, blocks;

    COLL_GPU_INLINE uint32_t window(uint32_t nth) const
    {
        return block + nth * blocks;
    }
};

/* What follows so many shots. Each stage is a window behind the one before it. */
template <class Arithmetic, class Memory>
COLL_GPU_INLINE void run_stages(const coll_gpu_batch_t &batch, Memory base, Position position,
                                uint32_t shot, Share all)
{
    const coll_gpu_shots_t &shots = batch.shots;

    COLL_GPU_ROLLED
    for (uint32_t tile = all.warp; tile < batch.tiles; tile += all.warps) {
        const uint32_t m = find_move(batch, tile);
        const coll_gpu_batch_move_t &move = batch.move[m];
        const uint32_t stage = (m >= shots.first_move[0]) + (m >= shots.first_move[1]);
        const uint64_t start = uint64_t(position.window(shot - stage)) * shots.window;

        if (shot < stage || move.body <= start) {
            continue;
        }
        const uint32_t first = first_tile(batch, m);
        const uint64_t left = move.body - start;
        const WindowedMemory<Memory> memory{
            base, (2 * position.block + (shot + 1) % 2) * shots.half - start - COLL_GPU_INBOUND,
            (2 * position.block + shot % 2) * shots.half - start - COLL_GPU_OUTBOUND};

        run_window<Arithmetic>(batch, move, memory,
                               Tile{start, left < shots.window ? uint32_t(left) : shots.window, 0},
                               Share{move.end_tile - first, tile - first, all.lane});
    }
}

/*
 * Returns false if it has given up waiting. The block's flag in its own channel then says where to
 * go on, and so it is raised once more at the end.
 */
template <class Arithmetic, class Block>
COLL_GPU_INLINE bool run_shots(const coll_gpu_batch_t &batch, Position position, Block block)
{
    const coll_gpu_shots_t &shots = batch.shots;
    const auto *channel = reinterpret_cast<const coll_gpu_channel_t *>(&batch.slot[shots.channels]);
    const auto flag = [&](uint32_t reader, uint32_t writer) {
        return channel[reader].address + position.block * COLL_GPU_FLAG_ROW_BYTES +
               writer * sizeof(uint64_t);
    };
    const auto is_over = [&](uint32_t shot) {
        return shot > shots.last_stage && position.window(shot - shots.last_stage) >= shots.windows;
    };
    uint32_t shot = 0;

    if (shots.resumes != 0) {
        shot = uint32_t(block.peek(flag(shots.own, shots.own)) - channel[shots.own].epoch);
    }
    while (!is_over(shot)) {
        if (shot > 0 && !block.acquire(
                            shots.ranks, [&](uint32_t rank) { return flag(shots.own, rank); },
                            channel[shots.own].epoch + shot)) {
            return false;
        }
        block.each_thread([&](auto memory, Share all) {
            run_stages<Arithmetic>(batch, memory, position, shot, all);
        });
        if (is_over(++shot)) {
            block.note(flag(shots.own, shots.own), channel[shots.own].epoch + shot);
        } else {
            block.release(shots.ranks, [&](uint32_t rank, auto put) {
                put(flag(rank, shots.own), channel[rank].epoch + shot);
            });
        }
    }
    return true;
}

} // namespace coll_gpu

#endif
