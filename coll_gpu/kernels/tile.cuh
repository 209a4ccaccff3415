/*
 * What one thread does in a tile of a batch. Compiles for the host too.
 *
 * A thread reads its words of the sources before it writes the same words of the targets, and no
 * other thread writes those. That is all that in-place calls need.
 */
#ifndef COLL_GPU_TILE_CUH
#define COLL_GPU_TILE_CUH

#include "coll_gpu/kernels/coalesce.cuh"

namespace coll_gpu
{
template <class Arithmetic, int DEPTH>
struct Totals {
    typename Arithmetic::Total at[DEPTH];

    COLL_GPU_INLINE void begin(const coll_gpu_batch_t &batch, const Words<DEPTH> &first)
    {
        COLL_GPU_UNROLL
        for (int i = 0; i < DEPTH; i++) {
            at[i] = Arithmetic::begin(batch, first.at[i]);
        }
    }

    COLL_GPU_INLINE void combine(const coll_gpu_batch_t &batch, const Words<DEPTH> &next)
    {
        COLL_GPU_UNROLL
        for (int i = 0; i < DEPTH; i++) {
            at[i] = Arithmetic::combine(batch, at[i], next.at[i]);
        }
    }

    COLL_GPU_INLINE Words<DEPTH> round(const coll_gpu_batch_t &batch) const
    {
        Words<DEPTH> words;

        COLL_GPU_UNROLL
        for (int i = 0; i < DEPTH; i++) {
            words.at[i] = Arithmetic::round(batch, at[i]);
        }
        return words;
    }
};

/* Sources are folded from left to right, whatever the access, so that sums are reproducible. */
template <class Arithmetic, int DEPTH, int AHEAD, class Access>
COLL_GPU_INLINE void run_move(const coll_gpu_batch_t &batch, const coll_gpu_batch_move_t &move,
                              const Access &access)
{
    const int sources = move.sources;
    int target = sources;
    Words<DEPTH> words{};

    access.read(0, words);
    if constexpr (AHEAD > 0) {
        /* To widen words is to wait for them, so the next are asked for first. */
        constexpr bool DEFERS = AHEAD > 1 && !std::is_base_of_v<InWords, Arithmetic>;
        Totals<Arithmetic, DEPTH> totals;
        const auto fold = [&](int source, bool begins) {
            Words<DEPTH> next[AHEAD]{};

            COLL_GPU_UNROLL
            for (int i = 0; i < AHEAD; i++) {
                if (source + i < sources) {
                    access.read(source + i, next[i]);
                }
            }
            if (begins) {
                totals.begin(batch, words);
            }
            COLL_GPU_UNROLL
            for (int i = 0; i < AHEAD; i++) {
                if (source + i < sources) {
                    if (Arithmetic::CHAINS && move.shape == COLL_GPU_CHAIN) {
                        access.write(target++, totals.round(batch));
                    }
                    totals.combine(batch, next[i]);
                }
            }
        };

        if constexpr (DEFERS) {
            fold(1, true);
        } else {
            totals.begin(batch, words);
        }
        COLL_GPU_ROLLED
        for (int source = DEFERS ? 1 + AHEAD : 1; source < sources; source += AHEAD) {
            fold(source, false);
        }
        words = totals.round(batch);
    }
    COLL_GPU_ROLLED
    for (; target < sources + move.targets; target++) {
        access.write(target, words);
    }
}

/* Takes the elements of a tile one at a time. */
template <class Arithmetic, class Memory>
COLL_GPU_OUTLINE void run_elements(const coll_gpu_batch_t &batch, const coll_gpu_batch_move_t &move,
                                   Memory memory, Tile tile)
{
    const uint32_t bytes = batch.element_bytes;
    const uint32_t grain = move.grain < bytes ? move.grain : bytes;

    COLL_GPU_ROLLED
    for (int i = 0; tile.offset(i, bytes) < tile.bytes; i++) {
        run_move<Arithmetic, 1, 1>(batch, move,
                                   ElementAccess<Memory>{memory, &batch.slot[move.operands],
                                                         tile.start + tile.offset(i, bytes), bytes,
                                                         grain, batch.data_bytes});
    }
}

/* The uncommon cases are out of line, where they cost the common one no registers. */
template <class Arithmetic, class Memory>
COLL_GPU_OUTLINE void run_strided(const coll_gpu_batch_t &batch, const coll_gpu_batch_move_t &move,
                                  Memory memory, Tile tile)
{
    run_move<Arithmetic, Arithmetic::DEPTH, (Arithmetic::AHEAD > 0)>(
        batch, move, StridedAccess<Memory>{memory, &batch.slot[move.operands], tile, move.word});
}

/* Slices of arrays are seldom aligned alike, so this is a common case too. */
template <class Arithmetic, class Memory>
COLL_GPU_INLINE void run_gathered(const coll_gpu_batch_t &batch, const coll_gpu_batch_move_t &move,
                                  const Memory &memory, Tile tile)
{
    with_grain(move.grain, [&](auto grain) {
        constexpr int AHEAD =
            sizeof grain >= sizeof(float) ? Arithmetic::AHEAD : Arithmetic::AHEAD > 0;

        run_move<Arithmetic, Arithmetic::DEPTH, AHEAD>(
            batch, move,
            GatheredAccess<Memory, decltype(grain)>{memory, &batch.slot[move.operands], tile});
    });
}

/* Two sources' grains at full depth would not fit the registers that the common cases leave. */
template <class Arithmetic, class Memory>
COLL_GPU_OUTLINE void run_gathered_swap(const coll_gpu_batch_t &batch,
                                        const coll_gpu_batch_move_t &move, Memory memory, Tile tile)
{
    run_gathered<Arithmetic>(batch, move, memory, tile);
}

COLL_GPU_INLINE Tile cut_tile(const coll_gpu_batch_t &batch, const coll_gpu_batch_move_t &move,
                              uint32_t nth, uint32_t thread)
{
    const uint32_t whole = uint32_t(COLL_GPU_THREADS) * batch.depth * move.word;
    const uint64_t before = uint64_t(nth) * whole;
    const uint64_t left = move.body - before;

    return {move.head + before, left < whole ? uint32_t(left) : whole, thread};
}

COLL_GPU_INLINE uint32_t first_tile(const coll_gpu_batch_t &batch, uint32_t m)
{
    return m == 0 ? 0 : batch.move[m - 1].end_tile;
}

/* The tiles go through the targets' rows in order. */
template <int DEPTH, class Fetcher>
COLL_GPU_INLINE void run_transposed(const coll_gpu_batch_t &batch, uint32_t m, Fetcher &fetcher,
                                    uint32_t nth, uint32_t thread)
{
    const coll_gpu_batch_move_t &move = batch.move[m];
    const uint32_t per_block =
        (move.end_tile - first_tile(batch, m)) / (move.sources * move.targets);
    const uint32_t from = nth / per_block % move.sources;
    const uint32_t to = nth / per_block / move.sources;
    const uint64_t *operand = &batch.slot[move.operands];
    Tile source = cut_tile(batch, move, nth % per_block, thread);
    Tile target = source;
    Words<DEPTH> words{};

    source.start += to * move.body;
    target.start += from * move.body;
    WideAccess<Fetcher>{fetcher, operand + from, 1, source, false}.read(0, words);
    WideAccess<Fetcher>{fetcher, operand + move.sources + to, 1, target, move.streams != 0}.write(
        0, words);
}

/* Only a fold with no branches keeps up with that of floats. */
template <int DEPTH, class Fetcher>
COLL_GPU_INLINE void run_widening_sum(const coll_gpu_batch_t &batch,
                                      const coll_gpu_batch_move_t &move, Fetcher &fetcher,
                                      Tile tile)
{
    constexpr int AHEAD = Sum<float>::AHEAD;
    const WideAccess<Fetcher> access{fetcher, &batch.slot[move.operands], move.sources, tile,
                                     false};

    if (batch.element == COLL_GPU_BFLOAT16) {
        run_move<InFloats<COLL_GPU_BFLOAT16>, DEPTH, AHEAD>(batch, move, access);
    } else {
        run_move<InFloats<COLL_GPU_FLOAT16>, DEPTH, AHEAD>(batch, move, access);
    }
}

/* A tile of a contiguous move's body, by the access that suits its operands. */
template <class Arithmetic, class Fetcher>
COLL_GPU_INLINE void run_contiguous(const coll_gpu_batch_t &batch,
                                    const coll_gpu_batch_move_t &move, Fetcher &fetcher, Tile tile)
{
    constexpr bool COPIES = std::is_base_of_v<Copy, Arithmetic>;

    if constexpr (std::is_base_of_v<Widening, Arithmetic>) {
        if (move.grain == sizeof(Word) && batch.op == COLL_GPU_SUM &&
            move.shape != COLL_GPU_CHAIN) {
            run_widening_sum<Arithmetic::DEPTH>(batch, move, fetcher, tile);
            return;
        }
    }
    if (move.grain == sizeof(Word)) {
        run_move<Arithmetic, Arithmetic::DEPTH, Arithmetic::AHEAD>(
            batch, move,
            WideAccess<Fetcher>{fetcher, &batch.slot[move.operands], move.sources, tile,
                                COPIES && move.streams != 0});
    } else if (move.grain < batch.element_bytes) {
        run_elements<Arithmetic>(batch, move, fetcher.memory, tile);
    } else if constexpr (!COPIES || Arithmetic::AHEAD == 0) {
        run_gathered<Arithmetic>(batch, move, fetcher.memory, tile);
    } else if (move.sources == 1) {
        run_gathered<OneSource<Arithmetic>>(batch, move, fetcher.memory, tile);
    } else {
        run_gathered_swap<Arithmetic>(batch, move, fetcher.memory, tile);
    }
}

/* `nth` counts tiles within move `m`. */
template <class Arithmetic, class Fetcher>
COLL_GPU_INLINE void run_tile(const coll_gpu_batch_t &batch, uint32_t m, Fetcher &fetcher,
                              uint32_t nth, uint32_t thread)
{
    const coll_gpu_batch_move_t &move = batch.move[m];

    if constexpr (std::is_base_of_v<Copy, Arithmetic>) {
        if (move.shape == COLL_GPU_TRANSPOSE) {
            run_transposed<Arithmetic::DEPTH>(batch, m, fetcher, nth, thread);
            return;
        }
    }
    const Tile tile = cut_tile(batch, move, nth, thread);

    if constexpr (std::is_same_v<Arithmetic, MergingCopy>) {
        if (move.merges != 0) {
            run_merging<Arithmetic::DEPTH>(batch, move, fetcher.memory, tile);
            return;
        }
    }
    if (move.strided != 0) {
        run_strided<Arithmetic>(batch, move, fetcher.memory, tile);
    } else {
        run_contiguous<Arithmetic>(batch, move, fetcher, tile);
    }
    if (nth == 0 && (move.head | move.tail) != 0) {
        /* The first warp takes the head, the others the tail. */
        run_elements<Arithmetic>(batch, move, fetcher.memory,
                                 thread < WARP
                                     ? Tile{0, move.head, thread}
                                     : Tile{move.head + move.body, move.tail, thread - WARP});
    }
}

/* The move that holds a tile. Moves are mostly of one size, so the first guess is mostly right. */
COLL_GPU_INLINE uint32_t find_move(const coll_gpu_batch_t &batch, uint32_t tile)
{
    auto m = uint32_t(uint64_t(tile) * batch.moves_per_tile >> 32);

    while (batch.move[m].end_tile <= tile) {
        m++;
    }
    while (first_tile(batch, m) > tile) {
        m--;
    }
    return m;
}

/* A thread's place among some warps that take pieces of work in turn. */
struct Share {
    uint32_t warps, warp, lane;
};

/* For a grid that was sized before its batch was known. Only `busy` warps of a tile have work. */
template <class Arithmetic, class Fetcher>
COLL_GPU_INLINE void run_by_warps(const coll_gpu_batch_t &batch, Fetcher &fetcher, uint32_t busy,
                                  Share share)
{
    COLL_GPU_ROLLED
    for (uint32_t piece = share.warp; piece < batch.tiles * busy; piece += share.warps) {
        const uint32_t tile = piece / busy;
        const uint32_t m = find_move(batch, tile);

        run_tile<Arithmetic>(batch, m, fetcher, tile - first_tile(batch, m),
                             piece % busy * WARP + share.lane);
    }
}

} // namespace coll_gpu

#endif
