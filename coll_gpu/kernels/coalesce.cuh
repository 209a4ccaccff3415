/*
 * Coalescing within a warp: lanes whose narrow words adjoin in source and target, and fill an
 * aligned Word in both, leave them to the first of them. Compiles for the host too.
 *
 * Here `Memory` also has the warp's two exchanges: from_next_lane(value), which gives the last
 * lane its own, and ballot(vote). All lanes must call them.
 */
#ifndef COLL_GPU_COALESCE_CUH
#define COLL_GPU_COALESCE_CUH

#include "coll_gpu/kernels/access.cuh"

namespace coll_gpu
{
/* The bytes that a lane moves. Bit i of `links` says that lane i + 1's word follows lane i's. */
COLL_GPU_INLINE uint32_t merged_width(uint32_t links, uint32_t lane, uint64_t from, uint64_t to,
                                      uint32_t word)
{
    const uint32_t lanes_before = uint32_t(from) % COLL_GPU_WIDEST / word;
    const uint32_t needed = (1U << (COLL_GPU_WIDEST / word - 1)) - 1;

    if ((from ^ to) % COLL_GPU_WIDEST != 0 || lanes_before > lane ||
        (links >> (lane - lanes_before) & needed) != needed) {
        return word;
    }
    return lanes_before == 0 ? COLL_GPU_WIDEST : 0;
}

/* A tile of a strided copy from one source to one target. */
template <int DEPTH, class Memory>
COLL_GPU_OUTLINE void run_merging(const coll_gpu_batch_t &batch, const coll_gpu_batch_move_t &move,
                                  Memory memory, Tile tile)
{
    const auto *operand = reinterpret_cast<const coll_gpu_strided_t *>(&batch.slot[move.operands]);
    const uint32_t word = move.word;
    uint64_t from[DEPTH]{}; /* past the end of the tile they stay 0, and so adjoin nothing */
    uint64_t to[DEPTH]{};
    uint32_t links[DEPTH];

    COLL_GPU_UNROLL
    for (int i = 0; i < DEPTH; i++) {
        if (tile.offset(i, word) < tile.bytes) {
            from[i] = locate(memory, operand[0], tile.start + tile.offset(i, word));
            to[i] = locate(memory, operand[1], tile.start + tile.offset(i, word));
        }
        const uint64_t next_from = memory.from_next_lane(from[i]);
        const uint64_t next_to = memory.from_next_lane(to[i]);
        links[i] = memory.ballot(next_from == from[i] + word && next_to == to[i] + word);
    }
    with_width(word, [&](auto value) {
        /* Loads of two widths into one register would wait for each other. */
        decltype(value) narrow[DEPTH]{};
        Word wide[DEPTH]{};
        uint32_t width[DEPTH];

        COLL_GPU_UNROLL
        for (int i = 0; i < DEPTH; i++) {
            width[i] = from[i] == 0 ? 0
                                    : merged_width(links[i], tile.thread % WARP, from[i], to[i],
                                                   sizeof value);
            if (width[i] == sizeof(Word)) {
                wide[i] = memory.template load<Word>(from[i]);
            } else if (width[i] != 0) {
                narrow[i] = memory.template load<decltype(value)>(from[i]);
            }
        }
        COLL_GPU_UNROLL
        for (int i = 0; i < DEPTH; i++) {
            if (width[i] == sizeof(Word)) {
                memory.store(to[i], wide[i]);
            } else if (width[i] != 0) {
                memory.store(to[i], narrow[i]);
            }
        }
    });
}

} // namespace coll_gpu

#endif
