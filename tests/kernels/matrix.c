/*
 * Every copy strategy with every grid mapping and alignment, through the engine's launch code.
 *
 * usage: matrix [--short] [STRATEGY]...
 *        matrix --early
 * --short has fewer and shorter cases, for compute-sanitizer. --early has the kernels that are
 * launched early. On the simulator it needs CUDA_SIM_PATIENCE_US.
 */
#include "coll_gpu/device/table.h"
#include "coll_gpu/util.h"
#include "tests/kernels/fates.h"

#include <stdio.h>
#include <string.h>

#define FEW_BLOCKS 3     /* so that a block has several tiles, on any card, with little data */
#define SHORT_MOVE 65536 /* bytes */
#define SECTOR 32
#define MOST_TRIES 200
#define DEEPEST_TILE (COLL_GPU_COPY_DEPTH * COLL_GPU_THREADS) /* words */

#define X(constant, name) #name,
static const char *const strategies[] = {COLL_GPU_STRATEGIES(X)};
#undef X

static const coll_gpu_arithmetic_t copy = {COLL_GPU_UINT8, COLL_GPU_COPY};
static const coll_gpu_arithmetic_t reductions[] = {{COLL_GPU_FLOAT, COLL_GPU_SUM},
                                                   {COLL_GPU_DOUBLE, COLL_GPU_SUM},
                                                   {COLL_GPU_INT16, COLL_GPU_MAX}};
static const coll_gpu_arithmetic_t halves[] = {
    {COLL_GPU_HALF, COLL_GPU_SUM},         {COLL_GPU_HALF, COLL_GPU_PROD},
    {COLL_GPU_HALF, COLL_GPU_MIN},         {COLL_GPU_HALF, COLL_GPU_MAX},
    {COLL_GPU_HALF_COMPLEX, COLL_GPU_SUM}, {COLL_GPU_HALF_COMPLEX, COLL_GPU_PROD}};

/* The bytes that a thread can move at once between operands with these offsets. */
static const struct {
    unsigned from, to, word;
} alignments[] = {{0, 0, 16}, {3, 19, 16}, {0, 8, 8}, {8, 8, 16}, {12, 0, 4}, {2, 4, 2}, {1, 0, 1}};

static bool is_short;
static coll_gpu_policy_t policy;
static unsigned early_blocks; /* if not 0, such a kernel is to serve each case */

static rig_case_t on_few_blocks(coll_gpu_arithmetic_t arithmetic)
{
    return (rig_case_t){policy, COLL_GPU_LARGE, arithmetic, .blocks = FEW_BLOCKS,
                        .early_blocks = early_blocks};
}

/* An early kernel may give up on a slow machine, so that case is run until it has not. */
static rig_seen_t run_case(void)
{
    rig_seen_t seen = rig_run();

    for (int tries = 1; early_blocks > 0 && !seen.served; tries++) {
        RIG_EXPECT(tries < MOST_TRIES);
        seen = rig_run();
    }
    return seen;
}

/* A sanitizer follows each byte of each duplicate. */
static uint64_t scaled(uint64_t count)
{
    bool duplicates = policy.strategy == COLL_GPU_DUMMY ||
                      strstr(strategies[policy.strategy], "duplicated") != NULL;

    return !is_short ? count : coll_gpu_divide_up(count, duplicates ? 128 : 4);
}

static void add_fresh(uint64_t bytes, int sources, int targets, unsigned from, unsigned to)
{
    coll_gpu_operand_t operand[RIG_MOST_OPERANDS];

    for (int i = 0; i < sources + targets; i++) {
        operand[i] = rig_place(bytes, i < sources ? from : to);
    }
    rig_add(COLL_GPU_FAN, bytes, sources, targets, operand);
}

/* One launch has every size: no body, one word, fewer words than warps, and ragged tiles. */
static void test_alignment(coll_gpu_arithmetic_t arithmetic, coll_gpu_bin_t bin, int row)
{
    static const unsigned words[] = {0, 1, 7, 257, 2 * DEEPEST_TILE + 301};
    unsigned size = coll_gpu_element_bytes(arithmetic.element);
    unsigned word = coll_gpu_max(alignments[row].word, size);
    rig_case_t setting = on_few_blocks(arithmetic);

    setting.bin = bin;
    rig_begin(setting, "from offset %u to %u", alignments[row].from, alignments[row].to);
    for (size_t i = 0; i < COLL_GPU_LENGTH(words); i++) {
        add_fresh(scaled(words[i]) * word + (i == 1 ? 0 : size),
                  arithmetic.op == COLL_GPU_COPY ? 1 : 2 + (int)i % 2, 1 + (int)i % 2,
                  alignments[row].from, alignments[row].to);
    }
    rig_seen_t seen = run_case();
    if (seen.kernels > 0 && (bin == COLL_GPU_LARGE || policy.mapping != COLL_GPU_STRIP_MINE)) {
        RIG_EXPECT(seen.blocks == FEW_BLOCKS && seen.tiles > FEW_BLOCKS);
    }
}

/*
 * Each distance between source and target, in moves on both sides of the size up to which they have
 * no head or tail. The target's own offset goes round too, and a reduction's sources differ.
 */
static void test_distances(coll_gpu_arithmetic_t arithmetic)
{
    unsigned size = coll_gpu_element_bytes(arithmetic.element);
    int sources = arithmetic.op == COLL_GPU_COPY ? 1 : 2;
    const uint64_t lengths[] = {3 * size, SHORT_MOVE, SHORT_MOVE + 3 * size};

    for (unsigned distance = 0; distance < COLL_GPU_WIDEST; distance++) {
        rig_begin(on_few_blocks(arithmetic), "a distance of %u", distance);
        for (unsigned i = 0; i < 2 * COLL_GPU_LENGTH(lengths); i++) {
            uint64_t bytes = lengths[i / 2];
            unsigned to = i % 2 == 0 ? 0 : (2 * distance + 1) * size % SECTOR;
            coll_gpu_operand_t operand[3];

            for (int k = 0; k <= sources; k++) {
                operand[k] = rig_place(bytes, k == sources - 1 ? to + distance : to);
            }
            rig_add(COLL_GPU_FAN, bytes, sources, 1, operand);
        }
        RIG_EXPECT(run_case().kernels == (early_blocks == 0));
    }
}

/* Elements of every width. */
static void test_grains(void)
{
    static const coll_gpu_arithmetic_t widths[] = {
        {COLL_GPU_UINT8, COLL_GPU_COPY}, {COLL_GPU_UINT8, COLL_GPU_SUM},
        {COLL_GPU_INT16, COLL_GPU_MAX},  {COLL_GPU_FLOAT, COLL_GPU_SUM},
        {COLL_GPU_DOUBLE, COLL_GPU_SUM}, {COLL_GPU_DOUBLE_COMPLEX, COLL_GPU_SUM}};

    for (size_t i = 0; i < (is_short ? 1 : COLL_GPU_LENGTH(widths)); i++) {
        test_distances(widths[i]);
    }
}

/*
 * The operands are random bits, so there are ties, subnormals, overflows and NaNs. All kernels
 * share this arithmetic, so only `direct` takes every op and alignment.
 */
static void test_halves(void)
{
    bool all = policy.strategy == COLL_GPU_DIRECT && !is_short;

    for (size_t i = 0; i < (all ? COLL_GPU_LENGTH(halves) : 1); i++) {
        for (int row = 0; row < (all ? (int)COLL_GPU_LENGTH(alignments) : 1); row++) {
            test_alignment(halves[i], row % 2 == 0 ? COLL_GPU_LARGE : COLL_GPU_SMALL, row);
        }
    }
}

/* Nine sources fill shared memory three times over. In a chain of copies they rotate. */
static void test_in_place(coll_gpu_arithmetic_t arithmetic, coll_gpu_shape_t shape, int ranks)
{
    uint64_t bytes = scaled(DEEPEST_TILE + 77) * COLL_GPU_WIDEST + 8;
    coll_gpu_operand_t buffer[RIG_MOST_OPERANDS];
    coll_gpu_operand_t operand[RIG_MOST_OPERANDS];
    int targets = (int)coll_gpu_min(ranks, RIG_MOST_OPERANDS - ranks);

    rig_begin(on_few_blocks(arithmetic), "%d ranks in place, shape %d", ranks, shape);
    for (int i = 0; i < ranks; i++) {
        operand[i] = buffer[i] = rig_place(bytes, 0);
    }
    for (int i = 0; i < targets; i++) {
        operand[ranks + i] = buffer[(i + 1) % ranks];
    }
    rig_add(shape, bytes, ranks, targets, operand);
    run_case();
}

/* Only the default policy has these kernels. */
static void test_widening(void)
{
    for (int element = COLL_GPU_FLOAT16; element <= COLL_GPU_BFLOAT16; element++) {
        for (int op = COLL_GPU_SUM; op <= (is_short ? COLL_GPU_SUM : COLL_GPU_MAX); op++) {
            const coll_gpu_arithmetic_t arithmetic = {element, op};

            for (int row = 0; row < (int)COLL_GPU_LENGTH(alignments); row++) {
                test_alignment(arithmetic, (row + op) % 2 == 0 ? COLL_GPU_LARGE : COLL_GPU_SMALL,
                               row);
            }
            test_in_place(arithmetic, COLL_GPU_FAN, 9);
            test_in_place(arithmetic, COLL_GPU_CHAIN, 6);
        }
    }
}

/* It follows another move, so that its tiles are not the first. */
static void test_transposition(coll_gpu_bin_t bin, int ranks, uint64_t words)
{
    uint64_t bytes = scaled(words) * COLL_GPU_WIDEST;
    rig_case_t setting = on_few_blocks(copy);
    coll_gpu_operand_t operand[RIG_MOST_OPERANDS];

    setting.bin = bin;
    rig_begin(setting, "a transposition among %d ranks", ranks);
    add_fresh(100, 1, 1, 0, 0);
    for (int i = 0; i < 2 * ranks; i++) {
        operand[i] = rig_place(ranks * bytes, 0);
    }
    rig_add(COLL_GPU_TRANSPOSE, bytes, ranks, ranks, operand);
    run_case();
}

/* `percent` is the cache's size, in hundredths of what the copy reads and writes. */
static void test_streaming(int targets, int percent, bool streams)
{
    uint64_t bytes = scaled(2 * DEEPEST_TILE + 9) * COLL_GPU_WIDEST + 5;
    rig_case_t setting = on_few_blocks(copy);

    setting.cache_bytes = (int)bytes * (1 + targets) * percent / 100;
    rig_begin(setting, "a copy to %d targets, with a cache of %d%%", targets, percent);
    add_fresh(bytes, 1, targets, 0, 0);
    rig_seen_t seen = rig_run();
    RIG_EXPECT(seen.kernels == 0 || seen.streams == streams);
}

/* More moves than one batch holds. */
static void test_uneven_moves(void)
{
    rig_begin(on_few_blocks(copy), "uneven moves");
    for (unsigned i = 0; i < 110; i++) {
        add_fresh(i % 40 == 7 ? 20000 + i : 1 + i * 37 % 300, 1, 1, i % 16,
                  i % 8 == 7 ? i % 16 : 0);
    }
    rig_seen_t seen = rig_run();
    RIG_EXPECT(seen.kernels == 2 || seen.copies == 110);
}

static void test_two_streams(void)
{
    rig_case_t setting = on_few_blocks(copy);

    setting.two_streams = true;
    rig_begin(setting, "two streams at once");
    for (int i = 0; i < 2; i++) {
        add_fresh((7 + i) * DEEPEST_TILE * COLL_GPU_WIDEST + 48, 1, 1, 0, 0);
    }
    rig_run();
}

static void test_whole_card(void)
{
    rig_begin((rig_case_t){policy, COLL_GPU_LARGE, copy, .blocks = 0},
              "more tiles than the card holds");
    add_fresh((uint64_t)rig_most_blocks() * DEEPEST_TILE * COLL_GPU_WIDEST + 1000, 1, 1, 0, 0);
    rig_run();
}

/* Four blocks in a row. The last is a byte further on in one target. */
static void test_adjoining(coll_gpu_arithmetic_t arithmetic, int sources, bool coalesce)
{
    const uint64_t part = 4 * scaled(251);
    rig_case_t setting = on_few_blocks(arithmetic);
    coll_gpu_operand_t operand[RIG_MOST_OPERANDS];
    int operands = sources + 2;

    setting.policy.coalesce = coalesce;
    rig_begin(setting, "blocks that adjoin");
    for (int i = 0; i < operands; i++) {
        operand[i] = rig_place(4 * part + 4, 0);
    }
    for (int block = 0; block < 4; block++) {
        operand[operands - 1].skip += block == 3;
        rig_add(COLL_GPU_FAN, part, sources, 2, operand);
        for (int i = 0; i < operands; i++) {
            operand[i].skip += part;
        }
    }
    rig_seen_t seen = rig_run();
    RIG_EXPECT((seen.kernels > 0 ? (int)seen.moves : seen.copies / 2) == (coalesce ? 2 : 4));
}

static coll_gpu_operand_t place_pieces(const coll_gpu_pattern_t *pattern, uint64_t bytes,
                                       unsigned offset, uint64_t skip)
{
    const coll_gpu_level_t *level = &pattern->level[0];
    uint64_t span = skip + bytes;

    if (pattern->levels > 0) {
        span = coll_gpu_divide_up(span, level->size) * (level->size + level->gap);
    }
    return coll_gpu_operand(rig_place(span, offset).address, skip, pattern);
}

static void test_pieces(bool coalesce)
{
    /* The third piece lies before the second. */
    static coll_gpu_run_t runs[] = {{0, 0}, {72, 92}, {172, -96}, {236, 32}};
    static coll_gpu_table_t table = {.runs = runs, .count = 4, .size = 240, .alignment = 4};
    static const struct {
        coll_gpu_pattern_t from, to;
        unsigned offset, skip, word;
        int moves;
        bool merges;
    } rows[] = {
        {{.levels = 1, .element = {100, 28}}, {0}, 0, 0, 4, 1, true},
        {{.levels = 1, .element = {8, 24}}, {0}, 0, 0, 8, 1, false},
        {{0}, {.levels = 1, .element = {40, 24}}, 8, 16, 8, 3, true},
        {{.levels = 1, .element = {1001, 23}},
         {.levels = 1, .element = {1001, 7}},
         5,
         3,
         1,
         1,
         true},
        {{.levels = 1, .element = {34, 2}}, {.levels = 1, .element = {70, 10}}, 2, 0, 2, 1, true},
        {{&table, 1, .element = {240, 48}, .run_count = 4, .run_alignment = 4},
         {0},
         0,
         0,
         4,
         1,
         true},
        {{.levels = 1, .element = {64, 16}}, {0}, 0, 0, 16, 1, false},
    };

    for (size_t i = 0; i < (is_short ? 1 : COLL_GPU_LENGTH(rows)); i++) {
        uint64_t bytes = scaled(4 * DEEPEST_TILE / rows[i].moves + 45) * rows[i].word;
        rig_case_t setting = on_few_blocks(copy);

        setting.policy.coalesce = coalesce;
        setting.bin = i % 2 == 0 ? COLL_GPU_LARGE : COLL_GPU_SMALL;
        rig_begin(setting, "pieces of row %zu", i);
        for (int m = 0; m < rows[i].moves; m++) {
            coll_gpu_operand_t operand[] = {
                place_pieces(&rows[i].from, bytes, rows[i].offset, rows[i].skip),
                place_pieces(&rows[i].to, bytes, rows[i].offset, rows[i].skip)};
            rig_add(COLL_GPU_FAN, bytes, 1, 1, operand);
        }
        RIG_EXPECT(run_case().lanes_merge == (coalesce && rows[i].merges && early_blocks == 0));
    }
    coll_gpu_table_evict(&table);
}

static void test_policy(void)
{
    for (int row = 0; row < (int)COLL_GPU_LENGTH(alignments); row++) {
        test_alignment(copy, COLL_GPU_LARGE, row);
        test_alignment(reductions[row % COLL_GPU_LENGTH(reductions)], COLL_GPU_LARGE, row);
    }
    test_halves();
    test_in_place(copy, COLL_GPU_CHAIN, 3);
    test_in_place(reductions[0], COLL_GPU_FAN, 9);
    test_pieces(true);
    test_transposition(COLL_GPU_LARGE, 3, DEEPEST_TILE + 5);
    test_streaming(3, 50, true);
    if (is_short) {
        return;
    }
    test_transposition(COLL_GPU_SMALL, 6, 1);
    test_streaming(3, 250, false);
    test_streaming(1, 150, true);
    test_streaming(1, 50, false);
    test_alignment(copy, COLL_GPU_SMALL, 1);
    for (size_t i = 0; i < COLL_GPU_LENGTH(reductions); i++) {
        test_alignment(reductions[i], i == 1 ? COLL_GPU_LARGE : COLL_GPU_SMALL, 3);
    }
    test_in_place(reductions[0], COLL_GPU_CHAIN, 6);
    test_pieces(false);
    test_uneven_moves();
    test_two_streams();
    test_whole_card();
    for (int coalesce = 0; coalesce < 2; coalesce++) {
        test_adjoining(copy, 1, coalesce);
        test_adjoining(reductions[0], 2, coalesce);
    }
}

/* Alone in its batch, a short move decides how many warps of a tile are taken to have work. */
static void test_short_moves(coll_gpu_arithmetic_t arithmetic)
{
    unsigned size = coll_gpu_element_bytes(arithmetic.element);

    for (size_t row = 0; row < COLL_GPU_LENGTH(alignments); row++) {
        for (unsigned count = 1; count < 2000; count = 3 * count + 1) {
            rig_begin(on_few_blocks(arithmetic), "%u elements, from offset %u to %u", count,
                      alignments[row].from, alignments[row].to);
            add_fresh((uint64_t)count * size, arithmetic.op == COLL_GPU_COPY ? 1 : 3, 2,
                      alignments[row].from, alignments[row].to);
            run_case();
        }
    }
}

static void test_early(void)
{
    policy = (coll_gpu_policy_t){COLL_GPU_DIRECT, COLL_GPU_STRIP_MINE, true};
    for (early_blocks = 1; early_blocks <= 5; early_blocks += 4) {
        test_short_moves(copy);
        for (size_t i = 0; i < COLL_GPU_LENGTH(reductions); i++) {
            test_short_moves(reductions[i]);
        }
        test_in_place(copy, COLL_GPU_CHAIN, 3);
        test_in_place(reductions[0], COLL_GPU_FAN, 9);
        test_in_place(reductions[0], COLL_GPU_CHAIN, 6);
        test_transposition(COLL_GPU_SMALL, 6, 1);
        test_early_fates(on_few_blocks(copy));
    }
    early_blocks = 64; /* for the longest of these cases */
    for (int row = 0; row < (int)COLL_GPU_LENGTH(alignments); row++) {
        test_alignment(copy, COLL_GPU_SMALL, row);
    }
    test_halves();
    test_widening();
    test_grains();
    test_pieces(true);
    test_transposition(COLL_GPU_SMALL, 3, DEEPEST_TILE + 5);
}

/* The default policy loads the first module alone, and another strategy only its own pair. */
static void test_loading(void)
{
    rig_begin(on_few_blocks(copy), "loading");
    RIG_EXPECT(rig_loaded_kernels() == COLL_GPU_KERNEL_mapped_copy);
    policy.strategy = COLL_GPU_SINGLE_ELECTED;
    rig_begin(on_few_blocks(copy), "loading");
    RIG_EXPECT(rig_loaded_kernels() == COLL_GPU_KERNEL_mapped_copy + 2);
}

/* Returns a bit for each strategy to test, or 0. */
static unsigned parse(int argc, char **argv)
{
    unsigned chosen = 0;

    for (int i = 1; i < argc; i++) {
        int strategy = 0;

        while (strategy < COLL_GPU_NO_STRATEGY && strcmp(argv[i], strategies[strategy]) != 0) {
            strategy++;
        }
        if (strategy < COLL_GPU_NO_STRATEGY) {
            chosen |= 1U << strategy;
        } else if (strcmp(argv[i], "--short") == 0) {
            is_short = true;
        } else {
            fprintf(stderr, "\"%s\" is no strategy.\nusage: %s [--short] [STRATEGY]...\n", argv[i],
                    argv[0]);
            return 0;
        }
    }
    return chosen != 0 ? chosen : ~0U;
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "--early") == 0) {
        rig_open();
        test_early();
        rig_close();
        return EXIT_SUCCESS;
    }
    unsigned chosen = parse(argc, argv);

    if (chosen == 0) {
        return 2;
    }
    rig_open();
    test_loading();
    rig_arm_two();
    rig_copy_across_allocations((coll_gpu_policy_t){COLL_GPU_ENGINE, .coalesce = true});
    for (int strategy = 0; strategy < COLL_GPU_NO_STRATEGY; strategy++) {
        if ((chosen >> strategy & 1) == 0) {
            continue;
        }
        for (int mapping = 0; mapping < COLL_GPU_NO_GRID_MAPPING; mapping++) {
            policy = (coll_gpu_policy_t){strategy, mapping, true};
            test_policy();
        }
        /* All kernels share these accesses. */
        if (strategy == COLL_GPU_DIRECT) {
            policy.mapping = COLL_GPU_STRIP_MINE;
            test_grains();
            test_widening();
        }
        printf("%s passed\n", strategies[strategy]);
        fflush(stdout);
    }
    rig_close();
    return EXIT_SUCCESS;
}
