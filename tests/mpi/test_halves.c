/* The datatypes and ops of coll_gpu_half.h: which path they take, and how they round. */
#include "directed.h"
#include "include/coll_gpu_half.h"
#include "random.h"
#include "tests/half.h"

#include <stdlib.h>

enum {
    PERIOD = 1009,
    HALF_OPS = 4
};

typedef struct reduction {
    MPI_Comm comm;
    memory_t memory;
    path_t path;
    int count;
    bool exact; /* no step rounds, so their order does not matter */
    collective_t collective;
    bool is_bfloat;
    int op;
} reduction_t;

static uint16_t operand(const reduction_t *reduction, int rank, int index)
{
    static const float exact[] = {-2, -1, 0.5F, 1, 2};
    const uint64_t bits = random_at(rank, index % PERIOD);

    return narrow_nearest(reduction->is_bfloat, reduction->exact
                                                    ? exact[bits % LENGTH(exact)]
                                                    : (float)(bits % 40001) / 1e4F - 2);
}

static uint16_t fold(const reduction_t *reduction, int ranks, int index, bool in_steps)
{
    const bool is_bfloat = reduction->is_bfloat;
    float total = narrow_value(is_bfloat, operand(reduction, 0, index));

    for (int rank = 1; rank < ranks; rank++) {
        total = narrow_apply(reduction->op, total,
                             narrow_value(is_bfloat, operand(reduction, rank, index)));
        total = in_steps ? narrow_value(is_bfloat, narrow_nearest(is_bfloat, total)) : total;
    }
    return narrow_nearest(is_bfloat, total);
}

static void check_results(const reduction_t *reduction, const uint16_t *found)
{
    const int ranks = reduction->collective == SCAN ? world_rank() + 1 : world_size();
    const int first =
        reduction->collective == REDUCE_SCATTER_BLOCK ? world_rank() * reduction->count : 0;
    uint16_t expected[PERIOD];
    int steps_matter = 0;

    for (int i = 0; i < PERIOD; i++) {
        expected[i] = fold(reduction, ranks, i, false);
        steps_matter += expected[i] != fold(reduction, ranks, i, true);
    }
    CHECK((steps_matter > 0) == (!reduction->exact && ranks > 2 && reduction->op < 2));
    for (int i = 0; i < reduction->count; i++) {
        if (found[i] != expected[(first + i) % PERIOD]) {
            FAIL("element %d is %#x, not %#x", i, found[i], expected[(first + i) % PERIOD]);
        }
    }
}

static void run(const reduction_t *reduction, const coll_gpu_half_t *half)
{
    const MPI_Op ops[HALF_OPS] = {half->sum, half->prod, half->min, half->max};
    const int count = reduction->count;
    const int total = count * (reduction->collective == REDUCE_SCATTER_BLOCK ? world_size() : 1);
    buffer_t *in = buffer_acquire(reduction->memory, total * sizeof(uint16_t));
    buffer_t *out = buffer_acquire(reduction->memory, count * sizeof(uint16_t));
    uint16_t *values = checked_calloc(total, sizeof *values);

    check_case("collective %d, op %d, %d of %sfloat16 in %s memory", reduction->collective,
               reduction->op, count, reduction->is_bfloat ? "b" : "",
               memory_names[reduction->memory]);
    buffer_write(out, values);
    for (int i = 0; i < total; i++) {
        values[i] = i < PERIOD ? operand(reduction, world_rank(), i) : values[i - PERIOD];
    }
    buffer_write(in, values);

    const path_counts_t before = paths_read();
    CHECK_MPI((reduction->collective == ALLREDUCE ? MPI_Allreduce
               : reduction->collective == SCAN    ? MPI_Scan
                                                  : MPI_Reduce_scatter_block)(
        in->data, out->data, count, reduction->is_bfloat ? half->bfloat16 : half->float16,
        ops[reduction->op], reduction->comm));
    paths_expect_one(&before, PATH_SET(reduction->path));
    buffer_read(out, values);
    check_results(reduction, values);
    buffer_release(in);
    buffer_release(out);
    free(values);
}

/* Each type with each op. The collectives take turns. */
static void run_all(reduction_t reduction)
{
    static const collective_t collectives[] = {ALLREDUCE, REDUCE_SCATTER_BLOCK, SCAN};
    coll_gpu_half_t half;

    CHECK_MPI(coll_gpu_half_create(&half));
    for (int i = 0; i < 2 * HALF_OPS; i++) {
        reduction.collective = collectives[i % (reduction.path == PATH_NETWORK ? 2 : 3)];
        reduction.is_bfloat = i < HALF_OPS;
        reduction.op = i % HALF_OPS;
        run(&reduction, &half);
    }
    CHECK_MPI(coll_gpu_half_free(&half));
}

static void run_sizes(MPI_Comm comm, memory_t memory, path_t path)
{
    static const int counts[] = {101, 5000, 2 * LARGE_COUNT};

    for (int i = 0; i < LENGTH(counts); i++) {
        run_all((reduction_t){comm, memory, path, .count = counts[i]});
    }
}

void test_halves(void)
{
    MPI_Comm direct = duplicate_world_with("protocol", "direct");

    run_sizes(MPI_COMM_WORLD, MEMORY_DEVICE, PATH_ZERO_COPY);
    run_sizes(direct, MEMORY_POOL, PATH_BANKED);
    CHECK_MPI(MPI_Comm_free(&direct));
}

/* Under MPS. The buffers are written and read on the default stream, so the calls go there too. */
void test_halves_on_channels(void)
{
    MPI_Info info;
    MPI_Comm ordered;

    run_sizes(MPI_COMM_WORLD, MEMORY_POOL, PATH_CONCURRENT);
    CHECK_MPI(MPI_Info_create(&info));
    CHECK_MPI(MPI_Info_set(info, "coll_gpu_stream", "0"));
    CHECK_MPI(MPI_Comm_dup_with_info(MPI_COMM_WORLD, info, &ordered));
    CHECK_MPI(MPI_Info_free(&info));
    run_sizes(ordered, MEMORY_DEVICE, PATH_ENQUEUED);
    CHECK_MPI(MPI_Comm_free(&ordered));
}

/* Across nodes. */
void test_halves_in_steps(void)
{
    run_all((reduction_t){MPI_COMM_WORLD, MEMORY_PAGEABLE, PATH_HOST, 101, .exact = true});
    run_all((reduction_t){MPI_COMM_WORLD, MEMORY_DEVICE, PATH_STAGED, 101, .exact = true});
    run_all(
        (reduction_t){MPI_COMM_WORLD, MEMORY_DEVICE, PATH_NETWORK, 2 * LARGE_COUNT, .exact = true});
}

/* NOLINTNEXTLINE(readability-non-const-parameter): MPI_User_function */
static void own_max(void *in, void *inout, int *count, MPI_Datatype *type)
{
    coll_gpu_half_max(in, inout, count, type);
}

/* It ends the job. */
void test_halves_refused(void)
{
    buffer_t *buffer = buffer_acquire(MEMORY_DEVICE, sizeof(float));
    coll_gpu_half_t half;

    CHECK_MPI(coll_gpu_half_create(&half));
    CHECK(error_class(MPI_Allreduce(MPI_IN_PLACE, buffer->data, 2, half.bfloat16, MPI_SUM,
                                    MPI_COMM_WORLD)) == MPI_ERR_OP);

    /* To the component, an op that the type does not name is any user's, whatever its handle. */
    const MPI_Fint handle = MPI_Op_c2f(half.prod);
    CHECK_MPI(MPI_Op_free(&half.prod));
    CHECK_MPI(MPI_Op_create(own_max, 1, &half.max));
    CHECK(MPI_Op_c2f(half.max) == handle);
    run(&(reduction_t){MPI_COMM_WORLD, MEMORY_DEVICE, PATH_STAGED, 101, true,
                       .collective = ALLREDUCE, .op = 3},
        &half);
    MPI_Allreduce(MPI_IN_PLACE, buffer->data, 1, MPI_FLOAT, half.sum, MPI_COMM_WORLD);
}
