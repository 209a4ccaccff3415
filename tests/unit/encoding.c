/*
 * What the encoder writes into a batch: accesses, operands, tiles and merges, up to a full batch.
 */
#include "coll_gpu/plan/encode.h"
#include "coll_gpu/util.h"
#include "tests/unit/expect.h"

#include <string.h>

#define BASE UINT64_C(0x7f0000000000)
#define GIB (UINT64_C(1) << 30)
#define SHORT_MOVE 65536 /* bytes */
#define SECTOR 32
#define MOVE_SLOTS (sizeof(coll_gpu_batch_move_t) / sizeof(uint64_t))
#define STRIDED_SLOTS (sizeof(coll_gpu_strided_t) / sizeof(uint64_t))

static coll_gpu_encoder_t encoder;
static const coll_gpu_batch_t *const batch = &encoder.batch;

static void begin(coll_gpu_element_t element)
{
    coll_gpu_encode_begin(&encoder, (coll_gpu_arithmetic_t){element, COLL_GPU_COPY});
}

static const coll_gpu_batch_move_t *add(coll_gpu_operand_t from, coll_gpu_operand_t to,
                                        uint64_t bytes)
{
    coll_gpu_transfer_t transfer = {COLL_GPU_FAN, bytes, 1, 1, &from, &to};

    EXPECT(coll_gpu_encode_transfer(&encoder, &transfer));
    return &batch->move[batch->moves - 1];
}

/* The source's offset is in its address, and the target's in its skip. */
static const coll_gpu_batch_move_t *add_contiguous(uint64_t from, uint64_t to, uint64_t bytes)
{
    return add((coll_gpu_operand_t){.address = BASE + from},
               (coll_gpu_operand_t){2 * BASE, .skip = to}, bytes);
}

static void test_widths(void)
{
    static const struct {
        coll_gpu_element_t element;
        unsigned from, to, bytes;
        unsigned word, grain, head, tail;
    } rows[] = {
        {COLL_GPU_UINT8, 0, 0, 64, 16, 16, 0, 0},
        /* A short move has no head or tail, and so the grain of its ends. A word has up to four. */
        {COLL_GPU_UINT8, 3, 19, 100, 4, 1, 0, 0},
        {COLL_GPU_UINT8, 0, 0, 5, 4, 1, 0, 0},
        {COLL_GPU_UINT8, 0, 4, 100, 16, 4, 0, 0},
        {COLL_GPU_HALF, 2, 2, 100, 8, 2, 0, 0},
        {COLL_GPU_FLOAT, 4, 4, 100, 16, 4, 0, 0},
        {COLL_GPU_FLOAT, 8, 0, 96, 16, 8, 0, 0},
        {COLL_GPU_UINT8, 3, 19, SHORT_MOVE, 4, 1, 0, 0},
        /* A long one has the grain of the distance, and begins on a sector of its target. */
        {COLL_GPU_UINT8, 3, 19, SHORT_MOVE + 1, 16, 16, 13, 4},
        {COLL_GPU_UINT8, 19, 3, SHORT_MOVE + 1, 16, 16, 29, 4},
        {COLL_GPU_UINT8, 1, 5, SHORT_MOVE + 100, 16, 4, 27, 1},
        {COLL_GPU_UINT8, 0, 1, SHORT_MOVE + 100, 4, 1, 31, 0},
        {COLL_GPU_HALF, 0, 2, SHORT_MOVE + 100, 8, 2, 30, 0},
        {COLL_GPU_FLOAT, 12, 4, SHORT_MOVE + 96, 16, 8, 28, 4},
        {COLL_GPU_UINT8, 0, 16, SHORT_MOVE + 16, 16, 16, 0, 0}, /* unless it needs no head */
        /* Misaligned elements are taken whole, in smaller accesses. */
        {COLL_GPU_FLOAT, 2, 2, 100, 4, 2, 0, 0},
        {COLL_GPU_DOUBLE, 0, 1, 80, 8, 1, 0, 0},
        {COLL_GPU_HALF_COMPLEX, 2, 2, 100, 4, 2, 0, 0},
        {COLL_GPU_DOUBLE_COMPLEX, 8, 8, 160, 16, 8, 0, 0},
        /* No access covers both data and padding. */
        {COLL_GPU_SHORT_INT, 0, 0, 80, 8, 2, 0, 0},
        {COLL_GPU_LONG_INT, 0, 0, 160, 16, 4, 0, 0},
        {COLL_GPU_DOUBLE_INT, 8, 0, 160, 16, 4, 0, 0},
        {COLL_GPU_DOUBLE_INT, 0, 2, 160, 16, 2, 0, 0},
        {COLL_GPU_FLOAT_INT, 8, 8, SHORT_MOVE + 80, 16, 16, 24, 8},
    };

    for (size_t i = 0; i < COLL_GPU_LENGTH(rows); i++) {
        CASE("row %zu", i);
        begin(rows[i].element);

        const coll_gpu_batch_move_t *move = add_contiguous(rows[i].from, rows[i].to, rows[i].bytes);
        EXPECT(move->word == rows[i].word && move->grain == rows[i].grain);
        EXPECT(move->head == rows[i].head && move->tail == rows[i].tail);
    }
}

/* The members of MPI's pair types, as the compiler lays them out. */
#define PAIR(value_type)                                                                           \
    struct {                                                                                       \
        value_type value;                                                                          \
        int index;                                                                                 \
    }

static void check_pair(coll_gpu_element_t element, size_t value_bytes, size_t index_at,
                       size_t extent)
{
    unsigned data = ((1U << value_bytes) - 1) | 0xfU << index_at;
    bool padded = value_bytes + sizeof(int) < extent;

    CASE("pair type %d", element);
    begin(element);
    EXPECT(batch->element == element && batch->element_bytes == extent);
    EXPECT(coll_gpu_element_is_padded(element) == padded);
    EXPECT(batch->data_bytes == (padded ? data : UINT16_MAX));
}

static void test_pairs(void)
{
    check_pair(COLL_GPU_SHORT_INT, sizeof(short), sizeof(int), sizeof(PAIR(short)));
    check_pair(COLL_GPU_INT_INT, sizeof(int), sizeof(int), sizeof(PAIR(int)));
    check_pair(COLL_GPU_LONG_INT, sizeof(long), sizeof(long), sizeof(PAIR(long)));
    check_pair(COLL_GPU_FLOAT_INT, sizeof(float), sizeof(float), sizeof(PAIR(float)));
    check_pair(COLL_GPU_DOUBLE_INT, sizeof(double), sizeof(double), sizeof(PAIR(double)));
}

/* What a kernel relies on, whatever the addresses. */
static void check_accesses(coll_gpu_element_t element, unsigned from, unsigned to, unsigned count)
{
    unsigned size = coll_gpu_element_bytes(element);

    CASE("%u of element %d, from offset %u to %u", count, element, from, to);
    begin(element);

    const coll_gpu_batch_move_t *move = add_contiguous(from, to, count * size);
    EXPECT(!move->strided && move->sources == 1 && move->targets == 1);
    EXPECT(batch->slot[move->operands] == BASE + from);
    EXPECT(batch->slot[move->operands + 1] == 2 * BASE + to);
    EXPECT(move->head + move->body + move->tail == count * size);
    EXPECT(move->word >= size && move->word <= COLL_GPU_WIDEST && move->word % move->grain == 0);
    EXPECT(move->head < SECTOR && move->tail < move->grain && move->body % move->grain == 0);
    EXPECT(move->grain < size ? move->word == size
                              : move->word == coll_gpu_min(COLL_GPU_WIDEST, 4U * move->grain));
    EXPECT(move->head % size == 0 && move->tail % size == 0);
    EXPECT(move->body == 0 ||
           ((from + move->head) % move->grain == 0 && (to + move->head) % move->grain == 0));
    EXPECT(move->head == 0 || (to + move->head) % SECTOR == 0);
    if (count * size <= SHORT_MOVE) {
        EXPECT(move->head == 0 && move->tail == 0);
    } else if (from == to && from % size == 0 && !coll_gpu_element_is_padded(element)) {
        EXPECT(move->grain == COLL_GPU_WIDEST);
    }
}

static void test_alignments(void)
{
    static const unsigned counts[] = {1, 2, 3, 15, 16, 17, 47};

    for (coll_gpu_element_t element = 0; element < COLL_GPU_UNSUPPORTED_ELEMENT; element++) {
        for (unsigned offsets = 0; offsets < 32 * 32; offsets++) {
            for (size_t c = 0; c < COLL_GPU_LENGTH(counts); c++) {
                check_accesses(element, offsets / 32, offsets % 32, counts[c]);
                check_accesses(element, offsets / 32, offsets % 32,
                               SHORT_MOVE / coll_gpu_element_bytes(element) + counts[c] - 1);
            }
        }
    }
}

/* Each number in turn is the only one that is not a multiple of the widest access. */
static void test_strided(unsigned width, int odd_one)
{
    uint64_t n[8] = {0};

    CASE("strided, with number %d off by %u", odd_one, width);
    n[odd_one] = width;

    coll_gpu_table_t table = {.device_runs = 3 * BASE};
    coll_gpu_pattern_t pattern = {.levels = 2,
                                  .level = {{32 + n[1], -64 + (int64_t)n[2]}, {4096, n[3]}}};
    coll_gpu_pattern_t irregular = {&table, 1, .element = {128, 0}, .run_count = 5,
                                    .run_alignment = 32 | n[0]};
    coll_gpu_operand_t target = coll_gpu_operand(2 * BASE + n[6], 0, &irregular);
    coll_gpu_strided_t operand[2];

    begin(COLL_GPU_UINT8);
    target.mapped_runs = odd_one % 2 * 4 * BASE;
    const coll_gpu_batch_move_t *move =
        add(coll_gpu_operand(BASE + n[4], 64 + n[5], &pattern), target, 640 + n[7]);
    EXPECT(move->strided && move->word == width && move->grain == width);
    EXPECT(move->head == 0 && move->body == 640 + n[7] && move->tail == 0);

    memcpy(operand, &batch->slot[move->operands], sizeof operand);
    EXPECT(operand[0].address == BASE + n[4] && operand[0].skip == 64 + n[5]);
    EXPECT(operand[0].runs == 0 && operand[0].levels == 2);
    for (int l = 0; l < pattern.levels; l++) {
        EXPECT(operand[0].level[l].size == pattern.level[l].size);
        EXPECT(operand[0].level[l].gap == pattern.level[l].gap);
        EXPECT(operand[0].level[l].reciprocal == UINT64_MAX / pattern.level[l].size);
    }
    EXPECT(operand[1].address == 2 * BASE + n[6] && operand[1].levels == 1);
    EXPECT(operand[1].runs == (3 + odd_one % 2) * BASE && operand[1].run_count == 5);

    move = add(target, coll_gpu_operand(BASE, 0, &(coll_gpu_pattern_t){0}), 640);
    memcpy(operand, &batch->slot[move->operands], sizeof operand);
    EXPECT(operand[1].address == BASE && operand[1].levels == 0 && operand[1].runs == 0);
}

static void test_tiles(void)
{
    static const struct {
        uint64_t from, to, bytes;
        uint32_t tiles[3]; /* at depths 1, 2 and 4 */
    } rows[] = {
        {3, 3, 5, {1, 1, 1}},
        {0, 0, 4096, {1, 1, 1}},
        {0, 0, SHORT_MOVE + 15, {16, 8, 4}},
        {0, 0, 4096 + 16, {2, 1, 1}},
        {0, 0, 4 * GIB, {1 << 20, 1 << 19, 1 << 18}},
        {0, 0, 4 * GIB + 16, {(1 << 20) + 1, (1 << 19) + 1, (1 << 18) + 1}},
        {0, 1, 80 * GIB + 1, {80 << 20, 80 << 19, 80 << 18}},
        {0, 4, 1025, {2, 1, 1}},
        {0, 4, 4096, {1, 1, 1}},
    };

    begin(COLL_GPU_UINT8);
    for (size_t i = 0; i < COLL_GPU_LENGTH(rows); i++) {
        add_contiguous(rows[i].from, rows[i].to, rows[i].bytes);
    }
    for (unsigned d = 0; d < COLL_GPU_LENGTH(rows[0].tiles); d++) {
        uint32_t tiles = coll_gpu_encode_tiles(&encoder, 1U << d);
        uint32_t end = 0;

        for (size_t i = 0; i < COLL_GPU_LENGTH(rows); i++) {
            CASE("tiles of row %zu at depth %u", i, 1U << d);
            end += rows[i].tiles[d];
            EXPECT(batch->move[i].end_tile == end);
        }
        EXPECT(tiles == end && batch->tiles == end && batch->depth == 1U << d);
    }
}

static uint64_t address_of(int move, int operand)
{
    return BASE + (uint64_t)(move * 1024 + operand) * COLL_GPU_WIDEST;
}

static bool add_wide(int index, int sources, int targets, const coll_gpu_pattern_t *pattern)
{
    coll_gpu_operand_t operand[2 * COLL_GPU_MAX_FAN];
    coll_gpu_transfer_t transfer = {COLL_GPU_CHAIN, 64,      sources,
                                    targets,        operand, operand + sources};

    for (int i = 0; i < sources + targets; i++) {
        operand[i] =
            (coll_gpu_operand_t){address_of(index, i), .pattern = i == sources ? pattern : NULL};
    }
    return coll_gpu_encode_transfer(&encoder, &transfer);
}

/* Adds up to `most` moves of one kind, and finds all their operands again after packing. */
static void test_packing(int sources, int targets, bool strided, int most)
{
    static const coll_gpu_pattern_t vector = {.levels = 1, .element = {16, 16}};
    const coll_gpu_pattern_t *pattern = strided ? &vector : NULL;
    size_t step = strided ? STRIDED_SLOTS : 1;
    size_t slots = MOVE_SLOTS + (sources + targets) * step;
    int room = (int)(COLL_GPU_BATCH_SLOTS / slots);
    int moves = most < room ? most : room;

    CASE("%d moves from %d to %d, strided %d", moves, sources, targets, strided);
    EXPECT(room > 0);
    begin(COLL_GPU_UINT8);
    for (int m = 0; m < moves; m++) {
        EXPECT(add_wide(m, sources, targets, pattern));
    }
    if (moves == room) {
        unsigned char before[sizeof encoder];

        memcpy(before, &encoder, sizeof before);
        EXPECT(!add_wide(moves, sources, targets, pattern));
        EXPECT(memcmp(before, (const unsigned char *)&encoder, sizeof before) == 0);
    }

    unsigned used = coll_gpu_encode_pack(&encoder);
    EXPECT(batch->moves == moves && used == moves * slots);
    for (int m = 0; m < moves; m++) {
        const coll_gpu_batch_move_t *move = &batch->move[m];

        EXPECT(move->sources == sources && move->targets == targets && move->body == 64);
        EXPECT(move->shape == COLL_GPU_CHAIN && move->strided == strided);
        EXPECT(move->operands >= moves * MOVE_SLOTS);
        EXPECT(move->operands + (sources + targets) * step <= used);
        for (int i = 0; i < sources + targets; i++) {
            EXPECT(batch->slot[move->operands + i * step] == address_of(m, i));
        }
    }
}

static bool extend(uint64_t from, uint64_t to, uint64_t bytes)
{
    coll_gpu_operand_t source = {.address = BASE + from};
    coll_gpu_operand_t target = {2 * BASE, .skip = to};
    unsigned char before[sizeof encoder];

    memcpy(before, &encoder, sizeof before);
    bool extended = coll_gpu_encode_extend(
        &encoder, &(coll_gpu_transfer_t){COLL_GPU_FAN, bytes, 1, 1, &source, &target});
    EXPECT(extended || memcmp(before, (const unsigned char *)&encoder, sizeof before) == 0);
    return extended;
}

/* Three parts that adjoin become the very move that the whole would be. */
static void test_merged_parts(coll_gpu_element_t element, unsigned from, unsigned to,
                              unsigned count)
{
    unsigned part = count * coll_gpu_element_bytes(element);

    CASE("3 times %u of element %d, from offset %u to %u", count, element, from, to);
    begin(element);
    coll_gpu_batch_move_t whole = *add_contiguous(from, to, 3 * part);

    begin(element);
    EXPECT(!extend(from + 3 * part, to + 3 * part, part)); /* that move was another batch's */
    const coll_gpu_batch_move_t *move = add_contiguous(from, to, part);
    EXPECT(!extend(from + part, to + part + 16, part) &&
           !extend(from + part + 16, to + part, part));
    EXPECT(extend(from + part, to + part, part) && extend(from + 2 * part, to + 2 * part, part));
    EXPECT(batch->moves == 1 && encoder.footprint == 6 * part);
    EXPECT(move->head == whole.head && move->body == whole.body && move->tail == whole.tail);
    EXPECT(move->word == whole.word && move->grain == whole.grain);
    EXPECT(batch->slot[move->operands] == BASE + from);
}

static void test_merged_operands(void)
{
    static const coll_gpu_pattern_t vector = {.levels = 1, .element = {16, 16}};
    coll_gpu_operand_t operand[4];
    coll_gpu_transfer_t transfer = {COLL_GPU_CHAIN, 64, 2, 2, operand, operand + 2};

    for (int i = 0; i < 4; i++) {
        operand[i] = (coll_gpu_operand_t){address_of(0, i), .skip = 64};
    }
    begin(COLL_GPU_UINT8);
    EXPECT(add_wide(0, 2, 2, NULL));
    for (int i = 0; i < 4; i++) {
        CASE("operand %d does not adjoin", i);
        operand[i].skip++;
        EXPECT(!coll_gpu_encode_extend(&encoder, &transfer));
        operand[i].skip--;
    }
    CASE("the same addresses in another kind of move");
    EXPECT(!coll_gpu_encode_extend(
        &encoder, &(coll_gpu_transfer_t){COLL_GPU_FAN, 64, 2, 2, operand, operand + 2}));
    EXPECT(!coll_gpu_encode_extend(
        &encoder, &(coll_gpu_transfer_t){COLL_GPU_CHAIN, 64, 2, 1, operand, operand + 2}));
    EXPECT(!coll_gpu_encode_extend(
        &encoder, &(coll_gpu_transfer_t){COLL_GPU_CHAIN, 64, 1, 3, operand, operand + 1}));
    EXPECT(coll_gpu_encode_extend(&encoder, &transfer) && batch->move[0].body == 128);

    CASE("after a strided move");
    begin(COLL_GPU_UINT8);
    EXPECT(add_wide(0, 2, 2, &vector) && !coll_gpu_encode_extend(&encoder, &transfer));
}

static void test_merged_lanes(void)
{
    static const struct {
        uint64_t piece, gap, runs, to;
        bool merges;
    } rows[] = {
        {8, 24, 0, 0, false},  /* no piece holds a wide word */
        {64, 64, 0, 0, false}, /* the words are wide already */
        {100, 28, 0, 0, true},  {100, 28, 0, 4, true},
        {100, 28, 0, 2, false}, /* never aligned alike */
        {33, 1, 0, 7, true},    {400, 4, 4, 0, true},
        {400, 4, 50, 0, false},
    };

    for (size_t i = 0; i < COLL_GPU_LENGTH(rows); i++) {
        coll_gpu_table_t table = {0};
        coll_gpu_pattern_t pattern = {rows[i].runs > 0 ? &table : NULL, 1,
                                      .element = {rows[i].piece, (int64_t)rows[i].gap},
                                      .run_count = rows[i].runs, .run_alignment = 4};
        coll_gpu_operand_t from = {BASE, .pattern = &pattern};
        coll_gpu_operand_t to = {.address = 2 * BASE + rows[i].to};

        CASE("lanes of row %zu", i);
        begin(COLL_GPU_UINT8);
        const coll_gpu_batch_move_t *move = add(from, to, 8 * rows[i].piece);
        EXPECT(!move->merges && !encoder.lanes_merge);
        coll_gpu_encode_merge_lanes(
            &encoder, &(coll_gpu_transfer_t){COLL_GPU_FAN, move->body, 1, 1, &from, &to});
        EXPECT(move->merges == rows[i].merges && encoder.lanes_merge == rows[i].merges);
    }
}

int main(void)
{
    test_widths();
    test_pairs();
    test_alignments();
    for (unsigned width = 1; width <= COLL_GPU_WIDEST; width *= 2) {
        for (int odd_one = 0; odd_one < 8; odd_one++) {
            test_strided(width, odd_one);
        }
    }
    test_tiles();
    for (coll_gpu_element_t element = 0; element < COLL_GPU_UNSUPPORTED_ELEMENT; element++) {
        for (unsigned offsets = 0; offsets < 16 * 16; offsets++) {
            test_merged_parts(element, offsets / 16, offsets % 16, 1);
            test_merged_parts(element, offsets / 16, offsets % 16, 21);
            test_merged_parts(element, offsets / 16, offsets % 16,
                              SHORT_MOVE / 2 / coll_gpu_element_bytes(element) - 1);
        }
    }
    test_merged_operands();
    test_merged_lanes();
    for (int most = 1; most <= COLL_GPU_BATCH_SLOTS; most *= 3) {
        for (int fan = 1; fan <= COLL_GPU_MAX_FAN; fan++) {
            test_packing(1, fan, false, most);
            test_packing(fan, fan, false, most);
        }
        for (int targets = 1; targets < COLL_GPU_MAX_STRIDED_OPERANDS; targets++) {
            test_packing(1, targets, true, most);
        }
    }
    return EXIT_SUCCESS;
}
