/*
 * What one block of a concurrent kernel does: the shots of plan/channel.h. Compiles for the host
 * too.
 *
 * `Block` is as in flags.cuh, and also has each_thread(action). All its threads must call that, and
 * it calls action(memory, share) with the thread's share of the block.
 */
#ifndef COLL_GPU_SHOTS_CUH
#define COLL_GPU_SHOTS_CUH

#include "coll_gpu/kernels/flags.cuh"
#include "coll_gpu/kernels/tile.cuh"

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

template <class Memory>
COLL_GPU_INLINE uint64_t locate(const WindowedMemory<Memory> &memory, const uint64_t *operand,
                                int index, uint64_t offset)
{
    COLL_GPU_ROLLED
    for (; index > 0; index--) {
        operand += *operand >= COLL_GPU_OUTBOUND ? 1 : COLL_GPU_STRIDED_SLOTS;
    }
    return *operand >= COLL_GPU_OUTBOUND
               ? resolve(memory, *operand) + offset
               : locate(memory, *reinterpret_cast<const coll_gpu_strided_t *>(operand), offset);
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

/* The rows take the windows in turn. */
COLL_GPU_INLINE uint32_t window_of(const coll_gpu_shots_t &shots, uint32_t row, uint32_t nth)
{
    return row + nth * shots.rows;
}

/* What follows so many shots, and fills that half. Each stage is a window behind the last. */
template <class Arithmetic, class Memory>
COLL_GPU_INLINE void run_stages(const coll_gpu_batch_t &batch, Memory base, uint32_t row,
                                uint32_t shot, uint32_t half, Share all)
{
    const coll_gpu_shots_t &shots = batch.shots;

    COLL_GPU_ROLLED
    for (uint32_t tile = all.warp; tile < batch.tiles; tile += all.warps) {
        const uint32_t m = find_move(batch, tile);
        const coll_gpu_batch_move_t &move = batch.move[m];
        const uint32_t stage = (m >= shots.first_move[0]) + (m >= shots.first_move[1]);
        const uint64_t start = uint64_t(window_of(shots, row, shot - stage)) * shots.window;

        if (shot < stage || move.body <= start) {
            continue;
        }
        const uint32_t first = first_tile(batch, m);
        const uint64_t left = move.body - start;
        const WindowedMemory<Memory> memory{
            base, (2 * row + 1 - half) * shots.half - start - COLL_GPU_INBOUND,
            (2 * row + half) * shots.half - start - COLL_GPU_OUTBOUND};

        run_window<Arithmetic>(batch, move, memory,
                               Tile{start, left < shots.window ? uint32_t(left) : shots.window, 0},
                               Share{move.end_tile - first, tile - first, all.lane});
    }
}

/*
 * Returns false if it has given up waiting. The ranks of an enqueued call may not know each other's
 * sizes, so all go on for as long as any asks for more.
 */
template <class Arithmetic, class Block>
COLL_GPU_INLINE bool run_shots(const coll_gpu_batch_t &batch, uint32_t row, const Block &block)
{
    const coll_gpu_shots_t &shots = batch.shots;
    const auto has_work = [&](uint32_t shot) {
        return shot <= shots.last_stage ||
               window_of(shots, row, shot - shots.last_stage) < shots.windows;
    };
    Flags<Block> flags{batch, block, row};
    uint32_t shot = 0;

    if (!flags.begin(shot)) {
        return false;
    }
    for (bool more = has_work(shot); more; shot++) {
        more = has_work(shot + 1);
        if (shot > 0) {
            const uint32_t found = flags.await(shot);

            if (found > MORE) {
                return false;
            }
            more |= found == MORE;
        }
        block.each_thread([&](auto memory, Share all) {
            run_stages<Arithmetic>(batch, memory, row, shot, uint32_t(flags.before + shot) % 2,
                                   all);
        });
        if (more) {
            flags.raise(shot + 1, has_work(shot + 2));
        } else {
            flags.end(shot);
        }
    }
    return true;
}

} // namespace coll_gpu

#endif
