/*
 * The copy strategies that bring a tile into shared memory: who copies what. Compiles for the host
 * too.
 *
 * Every thread of the block calls a strategy's `issue` once in each of its TURNS, and the block
 * waits for the copies after each turn. Two copies to one place at once would be a data race, and
 * 256 tiles would overflow a barrier's count of bytes, so duplicates are issued in different turns.
 *
 * A `Stage` is one source's tile on its way:
 *   copy(word)          one word, synchronously
 *   issue(span)         some words, asynchronously: a bulk copy from Hopper on
 *   issue_element(n)    COLL_GPU_ELEMENT bytes, asynchronously
 *   issue_together()    the whole tile, asynchronously; all threads must call it
 */
#ifndef COLL_GPU_STRATEGIES_CUH
#define COLL_GPU_STRATEGIES_CUH

#include "coll_gpu/kernels/access.cuh"

#define COLL_GPU_ELEMENT 4                           /* bytes of the shortest asynchronous copy */
#define COLL_GPU_STAGED_WORDS (8 * COLL_GPU_THREADS) /* of shared memory, for each block */

namespace coll_gpu
{
struct Span {
    uint32_t first, words;
};

/* One thread in one turn, and the words of the tile. */
struct Unit {
    uint32_t thread, turn, words;
};

namespace strategy
{
constexpr uint32_t THREADS = COLL_GPU_THREADS, WARPS = THREADS / WARP;

template <uint32_t turns>
struct Synchronous {
    static constexpr uint32_t TURNS = turns;
    static constexpr bool ASYNCHRONOUS = false;
};

template <uint32_t turns>
struct Asynchronous {
    static constexpr uint32_t TURNS = turns;
    static constexpr bool ASYNCHRONOUS = true;
};

/* The last slices of a short tile are empty, and a copy of no bytes must not be issued. */
template <uint32_t SLICES, class Stage>
COLL_GPU_INLINE void issue_slice(const Stage &stage, uint32_t words, uint32_t slice)
{
    const uint32_t each = (words + SLICES - 1) / SLICES;
    const uint32_t first = slice * each;

    if (first < words) {
        stage.issue(Span{first, words - first < each ? words - first : each});
    }
}

/* In each turn a thread copies what its neighbour did in the last. */
template <uint32_t turns>
struct Interleaved : Synchronous<turns> {
    template <class Stage>
    COLL_GPU_INLINE static void issue(const Stage &stage, Unit unit)
    {
        const uint32_t first = turns > 1 ? (unit.thread + unit.turn) % THREADS : unit.thread;

        for (uint32_t word = first; word < unit.words; word += THREADS) {
            stage.copy(word);
        }
    }
};
using dummy = Interleaved<THREADS>; /* so that in the end each has copied everything */
using coalesced = Interleaved<1>;

/* The thread whose turn it is copies the whole tile. */
template <uint32_t turns>
struct Single : Asynchronous<turns> {
    template <class Stage>
    COLL_GPU_INLINE static void issue(const Stage &stage, Unit unit)
    {
        if (unit.thread == unit.turn) {
            stage.issue(Span{0, unit.words});
        }
    }
};
using single_duplicated_all = Single<THREADS>;
using single_elected = Single<1>;

struct single_elected_cooperative : Asynchronous<1> {
    template <class Stage>
    COLL_GPU_INLINE static void issue(const Stage &stage, Unit)
    {
        stage.issue_together();
    }
};

/* In each warp, the lane whose turn it is copies the warp's slice. */
template <uint32_t turns>
struct SplitPlane : Asynchronous<turns> {
    template <class Stage>
    COLL_GPU_INLINE static void issue(const Stage &stage, Unit unit)
    {
        if (unit.thread % WARP == unit.turn) {
            issue_slice<WARPS>(stage, unit.words, unit.thread / WARP);
        }
    }
};
using split_plane_duplicated_unit = SplitPlane<WARP>;
using split_plane_elected_unit = SplitPlane<1>;

struct split_duplicated_all : Asynchronous<THREADS> {
    template <class Stage>
    COLL_GPU_INLINE static void issue(const Stage &stage, Unit unit)
    {
        if (unit.thread == unit.turn) {
            COLL_GPU_ROLLED
            for (uint32_t slice = 0; slice < WARPS; slice++) {
                issue_slice<WARPS>(stage, unit.words, slice);
            }
        }
    }
};

struct split_large_unit_with_idle : Asynchronous<1> {
    template <class Stage>
    COLL_GPU_INLINE static void issue(const Stage &stage, Unit unit)
    {
        if (unit.thread < WARPS) {
            issue_slice<WARPS>(stage, unit.words, unit.thread);
        }
    }
};

struct split_small_unit_coalesced_loop : Asynchronous<1> {
    template <class Stage>
    COLL_GPU_INLINE static void issue(const Stage &stage, Unit unit)
    {
        const uint32_t elements = unit.words * (COLL_GPU_WIDEST / COLL_GPU_ELEMENT);

        COLL_GPU_ROLLED
        for (uint32_t element = unit.thread; element < elements; element += THREADS) {
            stage.issue_element(element);
        }
    }
};

struct split_medium_unit_coalesced_once : Asynchronous<1> {
    template <class Stage>
    COLL_GPU_INLINE static void issue(const Stage &stage, Unit unit)
    {
        issue_slice<THREADS>(stage, unit.words, unit.thread);
    }
};

} // namespace strategy

/*
 * Fetches through shared memory, with the tiles of as many sources in flight as fit there. All
 * threads of the block must fetch the same sources, in order.
 *
 * `Shared` is that memory: reuse() waits until nobody reads it, stage(first, address, words) is a
 * tile that will lie from word `first` on, and land() waits for all copies so far.
 */
template <class Strategy, class Memory, class Shared>
struct Staged {
    Memory memory;
    Shared shared;

    template <int DEPTH>
    COLL_GPU_INLINE void fetch(const uint64_t *source, int index, int sources, const Tile &tile,
                               Words<DEPTH> &words)
    {
        constexpr int ROOM = DEPTH * COLL_GPU_THREADS, AT_ONCE = COLL_GPU_STAGED_WORDS / ROOM;

        if (index % AT_ONCE == 0 && tile.bytes > 0) {
            fill(source + index, sources - index < AT_ONCE ? sources - index : AT_ONCE, ROOM, tile);
        }
        COLL_GPU_UNROLL
        for (int i = 0; i < DEPTH; i++) {
            if (tile.offset(i, sizeof(Word)) < tile.bytes) {
                words.at[i] = shared.read(index % AT_ONCE * ROOM + tile.offset(i, 1));
            }
        }
    }

    COLL_GPU_INLINE void fill(const uint64_t *source, int sources, uint32_t room, const Tile &tile)
    {
        const uint32_t words = tile.bytes / sizeof(Word);

        shared.reuse();
        COLL_GPU_ROLLED
        for (uint32_t turn = 0; turn < Strategy::TURNS; turn++) {
            COLL_GPU_ROLLED
            for (int i = 0; i < sources; i++) {
                Strategy::issue(shared.stage(i * room, source[i] + tile.start, words),
                                Unit{tile.thread, turn, words});
            }
            shared.land();
        }
    }
};

} // namespace coll_gpu

#endif
