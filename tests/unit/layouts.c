/*
 * Builds layouts from lists of pieces, and holds the location of every byte against the list.
 */
#include "coll_gpu/plan/layout.h"
#include "tests/mpi/random.h"
#include "tests/unit/expect.h"

#define SEEDS 1500
#define MAX_BYTES 2048
#define MAX_COUNT 3

/* A datatype, as the displacement of each byte. A walk joins adjacent bytes unless `cut`. */
typedef struct type {
    uint64_t size;
    int64_t at[MAX_BYTES];
    bool cut[MAX_BYTES];
} type_t;

static type_t type;

static void walk(void *walked, coll_gpu_piece_fn *visit, void *visitor)
{
    const type_t *t = walked;

    for (uint64_t first = 0, end = 1; first < t->size; first = end++) {
        while (end < t->size && !t->cut[end] && t->at[end] == t->at[end - 1] + 1) {
            end++;
        }
        if (!visit(visitor, t->at[first], end - first)) {
            return;
        }
    }
}

static void add_piece(int64_t displacement, int bytes)
{
    for (int i = 0; i < bytes; i++) {
        type.cut[type.size] = i == 0;
        type.at[type.size++] = displacement + i;
    }
}

static void begin_type(int64_t displacement, int bytes)
{
    type.size = 0;
    add_piece(displacement, bytes);
}

/* As MPI_Type_create_hvector, with blocks of one. */
static void nest(int count, int64_t stride)
{
    uint64_t inner = type.size;

    for (; type.size < inner * count; type.size++) {
        type.at[type.size] = type.at[type.size - inner] + stride;
        type.cut[type.size] = type.cut[type.size - inner];
    }
}

static void check_bytes(const coll_gpu_layout_t *layout, size_t count, int64_t extent)
{
    static int64_t at[MAX_COUNT * MAX_BYTES];
    uint64_t total = count * type.size;
    uint64_t adjacent = 0;
    coll_gpu_pattern_t pattern;

    coll_gpu_layout_repeat(layout, count, extent, &pattern);
    EXPECT(pattern.levels <= COLL_GPU_MAX_LEVELS && pattern.table == layout->pattern.table);
    for (int l = 1; l < pattern.levels; l++) {
        EXPECT(pattern.level[l].size % pattern.level[l - 1].size == 0);
    }
    for (uint64_t i = total; i-- > 0;) {
        uint64_t bytes = total - i;
        uint64_t one = 1;

        at[i] = type.at[i % type.size] + (int64_t)(i / type.size) * extent;
        adjacent = i + 1 < total && at[i + 1] == at[i] + 1 ? adjacent + 1 : 1;
        EXPECT(layout->origin + coll_gpu_pattern_locate(&pattern, i, &bytes) == at[i]);
        EXPECT(bytes >= 1 && bytes <= adjacent);
        coll_gpu_pattern_locate(&pattern, i, &one);
        EXPECT(one == 1);
    }
    EXPECT(pattern.table != NULL ||
           coll_gpu_pattern_is_contiguous(&pattern) == (adjacent == total));
}

/* A table has a run for each longest piece, and its alignment is the lowest bit of any edge. */
static void check_table(const coll_gpu_table_t *table)
{
    size_t runs = 1;
    uint64_t edges = type.size;

    for (uint64_t i = 1; i < type.size; i++) {
        if (type.at[i] != type.at[i - 1] + 1) {
            runs++;
            edges |= i | (uint64_t)(type.at[i] - type.at[0]);
        }
    }
    EXPECT(table->count == runs && table->size == type.size);
    EXPECT((table->alignment & -table->alignment) == (edges & -edges));
}

/* Returns the number of levels, or -1 if the layout has a table. */
static int check_type(uint64_t *random)
{
    coll_gpu_layout_t *layout = coll_gpu_layout_create(walk, &type);

    EXPECT(layout != NULL && layout->size == type.size && layout->origin == type.at[0]);
    check_bytes(layout, 1, 12345);
    check_bytes(layout, 2, (int64_t)type.size);
    check_bytes(layout, MAX_COUNT, random_below(random, 401) - 200);

    int levels = layout->pattern.levels;
    if (layout->pattern.table != NULL) {
        check_table(layout->pattern.table);
        levels = -1;
    }
    coll_gpu_layout_destroy(layout);
    return levels;
}

/* Strides are short, so that pieces often touch, overlap or run backwards. */
static void draw_vectors(int depth, uint64_t *random)
{
    int64_t origin = random_below(random, 201) - 100;

    begin_type(origin, 1 + random_below(random, 8));
    for (int d = 0; d < depth; d++) {
        int64_t stride =
            random_percent(random, 25) ? (int64_t)type.size : random_below(random, 65) - 32;
        nest(1 + random_below(random, 4), stride);
    }
    for (uint64_t i = 0; i < type.size; i++) {
        type.cut[i] = random_percent(random, 20);
    }
}

static void test_seeded(int seed)
{
    uint64_t random = (uint64_t)seed;
    int depth = seed % (COLL_GPU_MAX_LEVELS + 1);

    CASE("%d nested vectors, seed %d", depth, seed);
    draw_vectors(depth, &random);
    int levels = check_type(&random);
    EXPECT(depth == COLL_GPU_MAX_LEVELS || (levels >= 0 && levels <= depth));

    CASE("%d nested vectors cut short, seed %d", depth, seed);
    type.size = 1 + random_below(&random, (int)type.size);
    check_type(&random);

    CASE("%d nested vectors cut short, with a stray byte, seed %d", depth, seed);
    type.at[random_below(&random, (int)type.size)] += 1000;
    check_type(&random);

    CASE("loose pieces, seed %d", seed);
    int unit = 1 << random_below(&random, 5);
    begin_type(3, unit);
    for (int pieces = random_below(&random, 24); pieces > 0; pieces--) {
        int64_t gap = random_percent(&random, 30) ? 0 : random_below(&random, 41) - 20;
        add_piece(type.at[type.size - 1] + 1 + unit * gap, unit * (1 + random_below(&random, 3)));
    }
    check_type(&random);
}

static void test_known_types(void)
{
    uint64_t random = 1;

    CASE("pieces that merge into one");
    begin_type(-8, 3);
    add_piece(-5, 1);
    add_piece(-4, 12);
    EXPECT(check_type(&random) == 0);

    CASE("a vector that runs backwards");
    begin_type(0, 8);
    nest(5, -24);
    EXPECT(check_type(&random) == 1);

    CASE("a vector whose stride is past 4 GiB");
    begin_type(0, 8);
    nest(3, INT64_C(5) << 30);
    EXPECT(check_type(&random) == 1);

    CASE("whole rows of an int[6][5][4]");
    begin_type(16, 16);
    nest(3, 16);
    nest(4, 80);
    EXPECT(check_type(&random) == 1);

    CASE("the inside of an int[4][6][5][4]");
    begin_type(480 + 80 + 16 + 4, 8);
    nest(3, 16);
    nest(4, 80);
    nest(2, 480);
    EXPECT(check_type(&random) == 3);

    CASE("one level more than a pattern has room for");
    nest(2, 5000);
    EXPECT(check_type(&random) == -1);

    CASE("a vector with a short last block");
    begin_type(0, 8);
    nest(3, 16);
    add_piece(48, 4);
    EXPECT(check_type(&random) == -1);
}

/* The whole of a contiguous piece is found at once, however far into the pattern it lies. */
static void test_far_bytes(void)
{
    CASE("2^31 elements of 8 bytes, 24 apart");
    begin_type(0, 8);

    coll_gpu_layout_t *layout = coll_gpu_layout_create(walk, &type);
    coll_gpu_pattern_t pattern;
    uint64_t last = (UINT64_C(1) << 31) - 1;
    uint64_t bytes = 100;

    EXPECT(layout != NULL);
    coll_gpu_layout_repeat(layout, last + 1, 24, &pattern);
    EXPECT(coll_gpu_pattern_locate(&pattern, 8 * last + 3, &bytes) == (int64_t)(24 * last + 3));
    EXPECT(bytes == 5);
    coll_gpu_layout_destroy(layout);
}

int main(void)
{
    test_known_types();
    test_far_bytes();
    for (int seed = 0; seed < SEEDS; seed++) {
        test_seeded(seed);
    }
    return EXIT_SUCCESS;
}
