/*
 * A block of threads on the host, where they run one after another. A tile in which they need each
 * other is run twice. In the rehearsal nothing is stored: the threads fill shared memory, which is
 * fresh for each use, and cast their votes. In the performance they find all of that done.
 */
#ifndef TESTS_TWIN_BLOCK_HPP
#define TESTS_TWIN_BLOCK_HPP

#include "coll_gpu/kernels/strategies.cuh"
#include "tests/sim/cuda_sim.h"

#include <cstdio>
#include <cstdlib>
#include <vector>

namespace coll_gpu::twin
{

inline void require(bool condition, const char *fault)
{
    if (!condition) {
        fprintf(stderr, "twin: %s\n", fault);
        abort();
    }
}

/* One use of shared memory. */
struct Filling {
    Word shared[COLL_GPU_STAGED_WORDS];
    Word source[COLL_GPU_STAGED_WORDS]; /* read once, however often it is copied */
};

/* One of a warp's exchanges, for all warps. */
struct Exchange {
    uint64_t value[COLL_GPU_THREADS];
};

struct Block {
    const cuda_sim_launch_t *launch;
    bool rehearsing;
    uint32_t thread;
    size_t fillings, exchanges; /* that this thread has come to in this tile */
    std::vector<Filling> filling;
    std::vector<Exchange> exchange;

    /* Threads run from the last to the first. */
    bool is_first_to_run() const
    {
        return rehearsing && thread == COLL_GPU_THREADS - 1;
    }
};

template <class T>
T &take_next(std::vector<T> &items, size_t &taken)
{
    if (taken == items.size()) {
        items.emplace_back();
    }
    return items[taken++];
}

struct Memory {
    Block *block;

    template <class T>
    T *at(uint64_t address) const
    {
        return static_cast<T *>(block->launch->memory(address, sizeof(T), sizeof(T)));
    }

    template <class T>
    const T *source(uint64_t address) const
    {
        return static_cast<const T *>(block->launch->source(address, sizeof(T), sizeof(T)));
    }

    template <class T>
    T load(uint64_t address) const
    {
        return *source<T>(address);
    }

    template <class T>
    void store(uint64_t address, T value) const
    {
        if (!block->rehearsing) {
            *at<T>(address) = value;
        }
    }

    void stream(uint64_t address, Word word) const
    {
        store(address, word);
    }

    /* Returns the values of this thread's warp, of which the later lanes' are there already. */
    const uint64_t *share(uint64_t value) const
    {
        Exchange &exchange = take_next(block->exchange, block->exchanges);

        exchange.value[block->thread] = value;
        return &exchange.value[block->thread / WARP * WARP];
    }

    uint64_t from_next_lane(uint64_t value) const
    {
        const uint32_t lane = block->thread % WARP;
        return share(value)[lane + 1 < WARP ? lane + 1 : lane];
    }

    uint32_t ballot(bool vote) const
    {
        const uint64_t *votes = share(vote);
        uint32_t bits = 0;

        for (uint32_t lane = 0; lane < WARP && !block->rehearsing; lane++) {
            bits |= uint32_t(votes[lane]) << lane;
        }
        return bits;
    }
};

struct Stage {
    Word *to; /* null in the performance */
    const Word *from;
    uint32_t words;
    uint32_t thread;

    void copy_bytes(size_t first, size_t bytes) const
    {
        require(bytes > 0 && first + bytes <= words * sizeof(Word), "an empty or stray copy");
        if (to != nullptr) {
            memcpy(reinterpret_cast<char *>(to) + first,
                   reinterpret_cast<const char *>(from) + first, bytes);
        }
    }

    void issue(Span span) const
    {
        copy_bytes(span.first * sizeof(Word), span.words * sizeof(Word));
    }

    void copy(uint32_t word) const
    {
        issue({word, 1});
    }

    void issue_element(uint32_t element) const
    {
        copy_bytes(element * COLL_GPU_ELEMENT, COLL_GPU_ELEMENT);
    }

    /* As CCCL shares it out. */
    void issue_together() const
    {
        strategy::coalesced::issue(*this, Unit{thread, 0, words});
    }
};

struct SharedMemory {
    Block *block;
    Filling *filling = nullptr;
    bool landed = false;

    void reuse()
    {
        filling = &take_next(block->filling, block->fillings);
        landed = false;
        if (block->is_first_to_run()) {
            memset(filling->shared, 0xee, sizeof filling->shared);
        }
    }

    Stage stage(uint32_t first, uint64_t address, uint32_t words) const
    {
        for (uint32_t i = 0; block->is_first_to_run() && !landed && i < words; i++) {
            filling->source[first + i] = Memory{block}.load<Word>(address + i * sizeof(Word));
        }
        return {block->rehearsing ? &filling->shared[first] : nullptr, &filling->source[first],
                words, block->thread};
    }

    void land()
    {
        landed = true;
    }

    Word read(uint32_t word) const
    {
        require(landed, "shared memory is read before its copies have landed");
        return filling->shared[word];
    }
};

/* The blocks run one after another too, so the first to run draws every tile. */
struct Grid {
    uint32_t blocks, block, queue;

    uint32_t draw(const coll_gpu_batch_t &, uint32_t last)
    {
        const uint32_t drawn = queue;

        queue = queue >= last ? 0 : queue + 1;
        return drawn;
    }
};

} // namespace coll_gpu::twin

#endif
