/*
 * How a thread reads and writes its words of a tile. Compiles for the host too.
 *
 * `Memory` is the policy that touches memory: load<T>(address), store<T>(address, value), and
 * stream(address, word), a store that the cache need not keep.
 */
#ifndef COLL_GPU_ACCESS_CUH
#define COLL_GPU_ACCESS_CUH

#include "coll_gpu/kernels/combine.cuh"

namespace coll_gpu
{
constexpr uint32_t WARP = COLL_GPU_WARP;

template <int DEPTH>
struct Words {
    Word at[DEPTH];
};

/* A stretch of a move, as one thread sees it: some threads take its words in turn. */
struct Tile {
    uint64_t start; /* bytes from the start of the move */
    uint32_t bytes;
    uint32_t thread;
    uint32_t threads = COLL_GPU_THREADS;

    COLL_GPU_INLINE uint32_t offset(int nth, uint32_t word) const
    {
        return (nth * threads + thread) * word;
    }
};

/* The address that an operand stands for. Only a concurrent kernel's memory has another idea. */
template <class Memory>
COLL_GPU_INLINE uint64_t resolve(const Memory &, uint64_t operand)
{
    return operand;
}

namespace strategy
{
struct direct {
}; /* the others are in strategies.cuh */
} // namespace strategy

/* Calls `action` with the index and address of each of a thread's items in a contiguous tile. */
template <int COUNT, class Item, class Memory, class Action>
COLL_GPU_INLINE void for_each_item(const Memory &memory, uint64_t operand, const Tile &tile,
                                   Action action)
{
    const int step = int(tile.threads * sizeof(Item));
    const int left = int(tile.bytes - tile.offset(0, sizeof(Item)));
    uint64_t first = resolve(memory, operand) + tile.start + tile.offset(0, sizeof(Item));

#ifdef __CUDACC__
    asm volatile("" : "+l"(first)); /* or it is added up again for each item */
#endif
    COLL_GPU_UNROLL
    for (int i = 0; i < COUNT; i++) {
        if (i * step < left) {
            action(i, first + uint64_t(i) * step);
        }
    }
}

/* Fetches by 16-byte loads straight into registers. */
template <class Memory>
struct Direct {
    Memory memory;

    template <int DEPTH>
    COLL_GPU_INLINE void fetch(const uint64_t *source, int index, int, const Tile &tile,
                               Words<DEPTH> &words)
    {
        for_each_item<DEPTH, Word>(memory, source[index], tile, [&](int i, uint64_t address) {
            words.at[i] = memory.template load<Word>(address);
        });
    }
};

/* Contiguous operands that are aligned alike: whole words, fetched by the copy strategy. */
template <class Fetcher>
struct WideAccess {
    Fetcher &fetcher;
    const uint64_t *operand;
    int sources;
    Tile tile;
    bool streams;

    template <int DEPTH>
    COLL_GPU_INLINE void read(int index, Words<DEPTH> &words) const
    {
        fetcher.fetch(operand, index, sources, tile, words);
    }

    template <int DEPTH>
    COLL_GPU_INLINE void write(int index, const Words<DEPTH> &words) const
    {
        const auto each_word = [&](auto put) {
            for_each_item<DEPTH, Word>(fetcher.memory, operand[index], tile,
                                       [&](int i, uint64_t address) { put(address, words.at[i]); });
        };

        if (streams) {
            each_word([&](uint64_t address, Word word) { fetcher.memory.stream(address, word); });
        } else {
            each_word([&](uint64_t address, Word word) { fetcher.memory.store(address, word); });
        }
    }
};

COLL_GPU_INLINE uint64_t divide(uint64_t dividend, uint64_t divisor, uint64_t reciprocal)
{
    /* The estimate is the quotient, or one less. */
    const auto estimate = uint64_t((static_cast<unsigned __int128>(dividend) * reciprocal) >> 64);
    return estimate + uint64_t(dividend - estimate * divisor >= divisor);
}

/* The address of a byte of a strided operand: the formula of plan/layout.h. */
template <class Memory>
COLL_GPU_INLINE uint64_t locate(const Memory &memory, const coll_gpu_strided_t &operand,
                                uint64_t offset)
{
    const uint64_t index = operand.skip + offset;
    uint64_t address = operand.address + index;

    COLL_GPU_ROLLED
    for (uint32_t l = 0; l < operand.levels; l++) {
        const auto &level = operand.level[l];
        address += divide(index, level.size, level.reciprocal) * uint64_t(level.gap);
    }
    if (operand.runs != 0) {
        const auto &element = operand.level[0];
        const uint64_t within =
            index - divide(index, element.size, element.reciprocal) * element.size;
        uint64_t run = operand.runs;

        for (uint32_t count = operand.run_count; count > 1; count -= count / 2) {
            const uint64_t middle = run + count / 2 * sizeof(coll_gpu_run_t);
            run = memory.template load<uint64_t>(middle) <= within ? middle : run;
        }
        address += memory.template load<uint64_t>(run + offsetof(coll_gpu_run_t, shift));
    }
    return address;
}

/* The same for one of a move's operands. */
template <class Memory>
COLL_GPU_INLINE uint64_t locate(const Memory &memory, const uint64_t *operands, int index,
                                uint64_t offset)
{
    return locate(memory, reinterpret_cast<const coll_gpu_strided_t *>(operands)[index], offset);
}

/* These two take a word's bytes from `at` on. What is inserted goes where the word has zeros. */
COLL_GPU_INLINE void insert(Word &word, uint32_t at, uint64_t bits)
{
    word.low |= at < 8 ? bits << at % 8 * 8 : 0;
    word.high |= at < 8 ? 0 : bits << at % 8 * 8;
}

COLL_GPU_INLINE uint64_t extract(Word word, uint32_t at)
{
    return (at < 8 ? word.low : word.high) >> at % 8 * 8;
}

/* These call `action` with a value of the type that has `bytes` bytes: at most 8, or 16. */
template <class Action>
COLL_GPU_INLINE void with_grain(uint32_t bytes, Action action)
{
    if (bytes == 8) {
        action(uint64_t{});
    } else if (bytes == 4) {
        action(uint32_t{});
    } else if (bytes == 2) {
        action(uint16_t{});
    } else {
        action(uint8_t{});
    }
}

template <class Action>
COLL_GPU_INLINE void with_width(uint32_t bytes, Action action)
{
    if (bytes == 16) {
        action(Word{});
    } else {
        with_grain(bytes, action);
    }
}

/*
 * Contiguous operands that are aligned differently. A word is made of several grains, so that as
 * many bytes are in flight as with whole words. The threads take them in turn, so that they adjoin.
 */
template <class Memory, class Grain>
struct GatheredAccess {
    static constexpr int GRAINS = sizeof(Grain) == 8 ? 2 : COLL_GPU_MOST_GRAINS; /* in a word */

    const Memory &memory;
    const uint64_t *operand;
    Tile tile;

    /* Packs only after the last load, or each would wait for the one before. */
    template <int DEPTH>
    COLL_GPU_INLINE void read(int index, Words<DEPTH> &words) const
    {
        Grain grains[DEPTH * GRAINS]{};

        for_each_item<DEPTH * GRAINS, Grain>(
            memory, operand[index], tile,
            [&](int i, uint64_t address) { grains[i] = memory.template load<Grain>(address); });
        words = {};
        COLL_GPU_UNROLL
        for (int i = 0; i < DEPTH * GRAINS; i++) {
            insert(words.at[i / GRAINS], i % GRAINS * sizeof(Grain), grains[i]);
        }
    }

    template <int DEPTH>
    COLL_GPU_INLINE void write(int index, const Words<DEPTH> &words) const
    {
        for_each_item<DEPTH * GRAINS, Grain>(
            memory, operand[index], tile, [&](int i, uint64_t address) {
                memory.store(address,
                             Grain(extract(words.at[i / GRAINS], i % GRAINS * sizeof(Grain))));
            });
    }
};

/* Strided operands: words of any width, one access each. */
template <class Memory>
struct StridedAccess {
    const Memory &memory;
    const uint64_t *operand;
    Tile tile;
    uint32_t word;

    /* Finds all addresses first, so that the accesses are in flight together. */
    template <int DEPTH, class Action>
    COLL_GPU_INLINE void for_each_word(int index, Action action) const
    {
        uint64_t address[DEPTH];

        COLL_GPU_UNROLL
        for (int i = 0; i < DEPTH; i++) {
            const uint64_t offset = tile.start + tile.offset(i, word);
            address[i] = 0;
            if (tile.offset(i, word) < tile.bytes) {
                address[i] = locate(memory, operand, index, offset);
            }
        }
        with_width(word, [&](auto value) {
            COLL_GPU_UNROLL
            for (int i = 0; i < DEPTH; i++) {
                if (tile.offset(i, word) < tile.bytes) {
                    action(i, address[i], value);
                }
            }
        });
    }

    template <int DEPTH>
    COLL_GPU_INLINE void read(int index, Words<DEPTH> &words) const
    {
        for_each_word<DEPTH>(index, [&](int i, uint64_t address, auto value) {
            if constexpr (std::is_same_v<decltype(value), Word>) {
                words.at[i] = memory.template load<Word>(address);
            } else {
                words.at[i] = {memory.template load<decltype(value)>(address), 0};
            }
        });
    }

    template <int DEPTH>
    COLL_GPU_INLINE void write(int index, const Words<DEPTH> &words) const
    {
        for_each_word<DEPTH>(index, [&](int i, uint64_t address, auto value) {
            if constexpr (std::is_same_v<decltype(value), Word>) {
                memory.store(address, words.at[i]);
            } else {
                memory.store(address, decltype(value)(words.at[i].low));
            }
        });
    }
};

/* One misaligned or padded element, in several accesses that leave the padding alone. */
template <class Memory>
struct ElementAccess {
    const Memory &memory;
    const uint64_t *operand;
    uint64_t start;
    uint32_t bytes;
    uint32_t grain;
    uint32_t data_bytes;

    template <class Action>
    COLL_GPU_INLINE void for_each_grain(int index, Action action) const
    {
        with_grain(grain, [&](auto value) {
            COLL_GPU_ROLLED
            for (uint32_t at = 0; at < bytes; at += sizeof value) {
                if ((data_bytes >> at & 1) != 0) {
                    action(at, resolve(memory, operand[index]) + start + at, value);
                }
            }
        });
    }

    COLL_GPU_INLINE void read(int index, Words<1> &words) const
    {
        Word word{};

        for_each_grain(index, [&](uint32_t at, uint64_t address, auto value) {
            insert(word, at, memory.template load<decltype(value)>(address));
        });
        words.at[0] = word;
    }

    COLL_GPU_INLINE void write(int index, const Words<1> &words) const
    {
        const Word word = words.at[0];

        for_each_grain(index, [&](uint32_t at, uint64_t address, auto value) {
            memory.store(address, decltype(value)(extract(word, at)));
        });
    }
};

} // namespace coll_gpu

#endif
