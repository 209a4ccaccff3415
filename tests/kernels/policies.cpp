/*
 * The policies' index logic, on the host: who copies what, which block takes which tile, and which
 * lanes merge.
 */
#include "coll_gpu/kernels/coalesce.cuh"
#include "coll_gpu/kernels/mappings.cuh"
#include "tests/twin/block.hpp"

#include <algorithm>
#include <set>
#include <string>

#define EXPECT(condition) twin::require(condition, (current + ": expected " #condition).c_str())

using namespace coll_gpu;

namespace
{

enum How {
    LOAD,
    BULK,
    ELEMENT,
    TOGETHER
};

struct Issued {
    uint32_t thread, turn, first, bytes;
    How how;
};

struct Recorder {
    std::vector<Issued> &issued;
    Unit unit;

    void note(uint32_t first, uint32_t bytes, How how) const
    {
        issued.push_back({unit.thread, unit.turn, first, bytes, how});
    }

    void copy(uint32_t word) const
    {
        note(word * 16, 16, LOAD);
    }

    void issue(Span span) const
    {
        note(span.first * 16, span.words * 16, BULK);
    }

    void issue_element(uint32_t element) const
    {
        note(element * 4, 4, ELEMENT);
    }

    void issue_together() const
    {
        for (uint32_t word = unit.thread; word < unit.words; word += COLL_GPU_THREADS) {
            note(word * 16, 16, TOGETHER);
        }
    }
};

/* What a strategy does with a tile of 16 KiB. */
struct Promise {
    const char *name;
    How how;
    uint32_t threads, step; /* that copy: 0, step, 2 * step and so on */
    uint32_t bytes;         /* of each copy */
    uint32_t each;          /* copies by each thread */
};

constexpr Promise promises[] = {
    {"dummy", LOAD, 256, 1, 16, 1024},
    {"coalesced", LOAD, 256, 1, 16, 4},
    {"single_duplicated_all", BULK, 256, 1, 16384, 1},
    {"single_elected", BULK, 1, 1, 16384, 1},
    {"single_elected_cooperative", TOGETHER, 256, 1, 16, 4},
    {"split_plane_duplicated_unit", BULK, 256, 1, 2048, 1},
    {"split_plane_elected_unit", BULK, 8, 32, 2048, 1},
    {"split_duplicated_all", BULK, 256, 1, 2048, 8},
    {"split_large_unit_with_idle", BULK, 8, 1, 2048, 1},
    {"split_small_unit_coalesced_loop", ELEMENT, 256, 1, 4, 16},
    {"split_medium_unit_coalesced_once", BULK, 256, 1, 64, 1},
};

/* Each turn writes each byte once: less would leave a hole, and more would be a race. */
template <class Strategy>
std::vector<Issued> record(const char *name, uint32_t words)
{
    const std::string current = name + (" on " + std::to_string(words)) + " words";
    std::vector<Issued> issued;

    for (uint32_t turn = 0; turn < Strategy::TURNS; turn++) {
        const size_t earlier = issued.size();
        uint32_t end = 0;
        bool seamless = true;

        for (uint32_t thread = 0; thread < COLL_GPU_THREADS; thread++) {
            const Unit unit{thread, turn, words};
            Strategy::issue(Recorder{issued, unit}, unit);
        }
        std::sort(issued.begin() + earlier, issued.end(),
                  [](const Issued &a, const Issued &b) { return a.first < b.first; });
        for (size_t i = earlier; i < issued.size(); i++) {
            seamless = seamless && issued[i].first == end && issued[i].bytes > 0;
            end += issued[i].bytes;
        }
        EXPECT(seamless && end == words * 16);
    }
    return issued;
}

template <class Strategy>
void test_strategy(const char *name)
{
    const std::string current = name;
    const Promise *promise = std::find_if(std::begin(promises), std::end(promises),
                                          [&](const Promise &row) { return current == row.name; });
    std::vector<std::set<uint32_t>> firsts(COLL_GPU_THREADS);
    bool as_promised = true;

    for (uint32_t words = 1; words < 1024; words += Strategy::TURNS == 1 || words < 10 ? 1 : 247) {
        record<Strategy>(name, words);
    }
    EXPECT(promise != std::end(promises) && Strategy::ASYNCHRONOUS == (promise->how != LOAD));
    for (const Issued &copy : record<Strategy>(name, 1024)) {
        as_promised = as_promised && copy.how == promise->how && copy.bytes == promise->bytes &&
                      firsts[copy.thread].insert(copy.first).second;
    }
    EXPECT(as_promised);
    for (uint32_t thread = 0; thread < COLL_GPU_THREADS; thread++) {
        const bool copies =
            thread % promise->step == 0 && thread / promise->step < promise->threads;
        EXPECT(firsts[thread].size() == (copies ? promise->each : 0));
    }
}

using Tiles = std::vector<std::vector<uint32_t>>;

/* The blocks run at once, and block b needs b + 1 steps for a tile. */
Tiles map_tiles(coll_gpu_grid_mapping_t which, uint32_t tiles, uint32_t blocks)
{
    const std::string current = "mapping " + std::to_string(which) + " of " +
                                std::to_string(tiles) + " tiles to " + std::to_string(blocks) +
                                " blocks";
    coll_gpu_batch_t batch{};
    twin::Grid grid{blocks, 0, 0};
    std::vector<uint32_t> tile(blocks);
    std::vector<int> visits(tiles);
    Tiles taken(blocks);

    batch.tiles = tiles;
    batch.mapping = which;
    for (grid.block = 0; grid.block < blocks; grid.block++) {
        tile[grid.block] = mapping::any::first(batch, grid);
    }
    for (uint32_t step = 1; step <= tiles * blocks; step++) {
        for (grid.block = 0; grid.block < blocks; grid.block++) {
            uint32_t &now = tile[grid.block];

            if (now < tiles && step % (grid.block + 1) == 0) {
                visits[now]++;
                taken[grid.block].push_back(now);
                now = mapping::any::next(batch, grid, now);
            }
        }
    }
    EXPECT(visits == std::vector<int>(tiles, 1) && grid.queue == 0);
    return taken;
}

void test_mappings()
{
    const std::string current = "8 tiles and 3 blocks";

    EXPECT(map_tiles(COLL_GPU_STRIP_MINE, 8, 3) == Tiles({{0, 3, 6}, {1, 4, 7}, {2, 5}}));
    EXPECT(map_tiles(COLL_GPU_RAKE, 8, 3) == Tiles({{0, 1, 2}, {3, 4, 5}, {6, 7}}));
    EXPECT(map_tiles(COLL_GPU_DYNAMIC, 8, 3) == Tiles({{0, 3, 4, 6}, {1, 5}, {2, 7}}));
    for (int which = 0; which < COLL_GPU_NO_GRID_MAPPING; which++) {
        for (uint32_t tiles = 1; tiles < 30; tiles++) {
            for (uint32_t blocks = 1; blocks < 12; blocks++) {
                map_tiles(coll_gpu_grid_mapping_t(which), tiles, blocks);
            }
        }
    }
}

/* For each lane, W if it moves a wide word, n if its own narrow one, and a dot if nothing. */
std::string merge(uint32_t links, uint64_t from, uint64_t to, uint32_t word)
{
    std::string lanes;

    for (uint32_t lane = 0; lane < WARP; lane++) {
        const uint32_t width =
            merged_width(links, lane, from + lane * word, to + lane * word, word);
        lanes += width == COLL_GPU_WIDEST ? 'W' : width == word ? 'n' : '.';
    }
    return lanes;
}

void test_merging()
{
    const std::string current = "merging";
    const uint32_t all = UINT32_MAX >> 1;

    EXPECT(merge(all, 64, 128, 4) == "W...W...W...W...W...W...W...W...");
    EXPECT(merge(all, 68, 132, 4) == "nnnW...W...W...W...W...W...W...n");
    EXPECT(merge(all, 72, 136, 8) == "nW.W.W.W.W.W.W.W.W.W.W.W.W.W.W.n");
    EXPECT(merge(all, 67, 131, 1) == "nnnnnnnnnnnnnW...............nnn");
    EXPECT(merge(all & ~(1U << 5 | 1U << 11), 64, 128, 4) == "W...nnnnW...W...W...W...W...W...");
    EXPECT(merge(all, 64, 132, 4) == std::string(WARP, 'n'));
    EXPECT(merge(0, 64, 128, 2) == std::string(WARP, 'n'));
}

} // namespace

int main()
{
#define X(constant, name) test_strategy<strategy::name>(#name);
    COLL_GPU_SHARED_STRATEGIES(X)
#undef X
    test_mappings();
    test_merging();
    return EXIT_SUCCESS;
}
