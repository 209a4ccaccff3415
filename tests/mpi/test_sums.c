/* What the bits of a floating-point sum may depend on. With fewer than three ranks, nothing. */
#include "directed.h"
#include "random.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    PERIOD = 1009
};

/* Of such different sizes that the order of the additions changes the sum. */
static float addend(int rank, size_t index)
{
    const uint64_t bits = random_at(rank, index % PERIOD);
    return ldexpf((float)((int)(bits % 2000001) - 1000000), (int)(bits >> 32 & 15) - 20);
}

static uint32_t *sum_floats(size_t count, memory_t memory, int late_rank)
{
    buffer_t *buffer = buffer_acquire(memory, count * sizeof(float));
    float *values = checked_calloc(count, sizeof *values);
    for (size_t i = 0; i < count; i++) {
        values[i] = addend(world_rank(), i);
    }
    buffer_write(buffer, values);
    free(values);

    /* The late rank starts only once it has heard that all the others have. */
    const path_counts_t before = paths_read();
    MPI_Request request;
    for (int i = 1; i < world_size() && world_rank() == late_rank; i++) {
        CHECK_MPI(MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    }
    CHECK_MPI(MPI_Iallreduce(MPI_IN_PLACE, buffer->data, (int)count, MPI_FLOAT, MPI_SUM,
                             MPI_COMM_WORLD, &request));
    if (world_rank() != late_rank) {
        CHECK_MPI(MPI_Send(NULL, 0, MPI_INT, late_rank, 0, MPI_COMM_WORLD));
    }
    CHECK_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE));
    paths_expect(&before, memory == MEMORY_DEVICE ? PATH_ZERO_COPY : PATH_BANKED, 1);

    uint32_t *bits = checked_calloc(count, sizeof *bits);
    buffer_read(buffer, bits);
    buffer_release(buffer);
    return bits;
}

static void expect_near_exact_sums(const uint32_t *bits)
{
    int order_matters = 0;
    for (size_t i = 0; i < PERIOD; i++) {
        double exact = 0;
        double magnitude = 0;
        float forwards = 0;
        float backwards = 0;
        for (int rank = 0; rank < world_size(); rank++) {
            exact += addend(rank, i);
            magnitude += fabsf(addend(rank, i));
            forwards += addend(rank, i);
            backwards += addend(world_size() - 1 - rank, i);
        }
        float sum;
        memcpy(&sum, &bits[i], sizeof sum);
        CHECK(fabs(sum - exact) <= 1e-6 * magnitude);
        order_matters += forwards != backwards;
    }
    CHECK(order_matters > PERIOD / 10);
}

static void expect_bits(const uint32_t *bits, size_t count, const uint32_t *first)
{
    for (size_t i = 0; i < count; i++) {
        if (bits[i] != first[i % PERIOD]) {
            FAIL("sum %zu of %zu has the bits %08x, but at first had %08x", i, count, bits[i],
                 first[i % PERIOD]);
        }
    }
}

/* Rank 0's. */
static uint32_t *first_sums(size_t count, memory_t memory)
{
    uint32_t *bits = sum_floats(count, memory, 0);
    expect_near_exact_sums(bits);
    CHECK_MPI(MPI_Bcast(bits, PERIOD, MPI_UINT32_T, 0, MPI_COMM_WORLD));
    return bits;
}

/* On one node. Only where several GPUs are shared may a large sum differ from a small one. */
void test_reproducible_sums(void)
{
    const site_t site = site_of_world();
    const bool by_gpu = site.gpus > 1 && site.gpus < world_size() && !site.reproducible;
    for (int kind = 0; kind < 4; kind++) {
        const size_t count = kind & 1 ? 3 * LARGE_COUNT : PERIOD;
        const memory_t memory = kind & 2 ? MEMORY_POOL : MEMORY_DEVICE;
        check_case("sums of %zu floats in %s memory", count, memory_names[memory]);
        uint32_t *first =
            by_gpu && kind & 1 ? first_sums(count, memory) : first_sums(PERIOD, MEMORY_DEVICE);
        for (int late_rank = 1; late_rank <= 2; late_rank++) {
            uint32_t *bits = sum_floats(count, memory, late_rank % world_size());
            expect_bits(bits, count, first);
            free(bits);
        }
        free(first);
    }
}

static void invoke_sum(const scenario_t *scenario, const void *in, void *out, MPI_Comm comm)
{
    const int count = (int)scenario->count;
    const bool blocking = scenario->form == BLOCKING;
    const int root = scenario->root;
    MPI_Request request = MPI_REQUEST_NULL;
    if (scenario->collective == ALLREDUCE) {
        CHECK_MPI(blocking ? MPI_Allreduce(in, out, count, MPI_FLOAT, MPI_SUM, comm)
                           : MPI_Iallreduce(in, out, count, MPI_FLOAT, MPI_SUM, comm, &request));
    } else if (scenario->collective == REDUCE) {
        CHECK_MPI(blocking ? MPI_Reduce(in, out, count, MPI_FLOAT, MPI_SUM, root, comm)
                           : MPI_Ireduce(in, out, count, MPI_FLOAT, MPI_SUM, root, comm, &request));
    } else if (scenario->collective == SCAN) {
        CHECK_MPI(blocking ? MPI_Scan(in, out, count, MPI_FLOAT, MPI_SUM, comm)
                           : MPI_Iscan(in, out, count, MPI_FLOAT, MPI_SUM, comm, &request));
    } else {
        CHECK_MPI(blocking ? MPI_Reduce_scatter_block(in, out, count, MPI_FLOAT, MPI_SUM, comm)
                           : MPI_Ireduce_scatter_block(in, out, count, MPI_FLOAT, MPI_SUM, comm,
                                                       &request));
    }
    CHECK_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE));
}

/* All blocks of a reduce_scatter hold the same addends. A rank with no result gets zeros. */
static uint32_t *sum_as(const scenario_t *scenario, MPI_Comm comm)
{
    const size_t count = scenario->count;
    const size_t total = count * (scenario->collective == REDUCE_SCATTER_BLOCK ? world_size() : 1);
    const memory_t memory = scenario->placements[world_rank()][SEND].memory;
    buffer_t *in = buffer_acquire(memory, total * sizeof(float));
    buffer_t *out = buffer_acquire(memory, count * sizeof(float));
    float *values = checked_calloc(total, sizeof *values);
    uint32_t *bits = checked_calloc(count, sizeof *bits);
    check_case("%s", scenario_describe(scenario));
    for (size_t i = 0; i < total; i++) {
        values[i] = addend(world_rank(), i % count);
    }
    buffer_write(in, values);
    buffer_write(out, bits);

    const path_counts_t before = paths_read();
    invoke_sum(scenario, in->data, out->data, comm);
    paths_expect_one(&before, model_paths(scenario, world_rank()));
    buffer_read(out, bits);
    buffer_release(in);
    buffer_release(out);
    free(values);
    return bits;
}

static void compare_sizes(scenario_t *scenario)
{
    /* Stock Open MPI changes its algorithm between these, and coll/gpu its path or its bin. */
    static const size_t counts[] = {1, 30, 5000, LARGE_COUNT};
    scenario->count = PERIOD;
    uint32_t *first = sum_as(scenario, MPI_COMM_WORLD);
    if (scenario->collective != REDUCE || world_rank() == scenario->root) {
        expect_near_exact_sums(first);
    }
    for (int i = 0; i < LENGTH(counts); i++) {
        scenario->count = counts[i];
        uint32_t *bits = sum_as(scenario, MPI_COMM_WORLD);
        expect_bits(bits, counts[i], first);
        free(bits);
    }
    free(first);
}

/* Under coll_gpu_reproducible: on the device, on the host, and staged because rank 0 is there. */
void test_sums_ignore_size(void)
{
    static const collective_t collectives[] = {ALLREDUCE, REDUCE, REDUCE_SCATTER_BLOCK};
    static const memory_t memories[][2] = {{MEMORY_DEVICE, MEMORY_DEVICE},
                                           {MEMORY_PAGEABLE, MEMORY_PAGEABLE},
                                           {MEMORY_PAGEABLE, MEMORY_DEVICE}};
    const site_t site = site_of_world();
    CHECK(site.reproducible);
    for (int c = 0; c < LENGTH(collectives); c++) {
        for (int m = 0; m < LENGTH(memories); m++) {
            for (form_t form = BLOCKING; form <= NONBLOCKING; form++) {
                scenario_t scenario = scenario_plain(collectives[c], form, 0, memories[m][1]);
                scenario_set_rank_memory(&scenario, 0, memories[m][0]);
                scenario.element = element_of(MPI_FLOAT);
                scenario.root = 1;
                scenario_locate(&scenario, &site);
                compare_sizes(&scenario);
            }
        }
    }
}

/* A concurrent sum of either bin has the tree of the direct protocol's small one. */
void test_sums_ignore_protocol(void)
{
    static const collective_t collectives[] = {ALLREDUCE, REDUCE, REDUCE_SCATTER_BLOCK, SCAN};
    MPI_Comm direct = duplicate_world_with("protocol", "direct");
    MPI_Comm concurrent = duplicate_world_with("protocol", "concurrent");

    for (int i = 0; i < 2 * LENGTH(collectives); i++) {
        scenario_t scenario = scenario_plain(collectives[i / 2], BLOCKING, PERIOD, MEMORY_DEVICE);
        scenario.element = element_of(MPI_FLOAT);
        scenario.root = 1;
        uint32_t *first = sum_as(&scenario, direct);

        scenario.protocol = PROTOCOL_CONCURRENT;
        scenario.count = i % 2 ? 3 * LARGE_COUNT : PERIOD;
        uint32_t *bits = sum_as(&scenario, concurrent);
        expect_bits(bits, scenario.count, first);
        free(bits);
        free(first);
    }
    CHECK_MPI(MPI_Comm_free(&direct));
    CHECK_MPI(MPI_Comm_free(&concurrent));
}

static uint32_t sum_by_gpu(const site_t *site, size_t index)
{
    float total = 0;
    uint32_t bits = 0;

    for (int gpu = 0; gpu < world_size(); gpu++) {
        float own = 0;

        for (int rank = 0; rank < world_size(); rank++) {
            own += site->gpu_of[rank] == gpu ? addend(rank, index) : 0;
        }
        total += own;
    }
    memcpy(&bits, &total, sizeof bits);
    return bits;
}

/* Where several GPUs are shared, a long sum is made on each first, which shows in its bits. */
void test_sums_by_gpu(void)
{
    const site_t site = site_of_world();
    const site_t one_gpu = {0};
    uint32_t expected[PERIOD];
    int differ = 0;

    for (size_t i = 0; i < PERIOD; i++) {
        expected[i] = sum_by_gpu(&site, i);
        differ += expected[i] != sum_by_gpu(&one_gpu, i);
    }
    CHECK(differ > PERIOD / 10);
    for (int i = 0; i < 4; i++) {
        const collective_t collective = i < 2 ? REDUCE : REDUCE_SCATTER_BLOCK;
        const size_t count = (collective == REDUCE ? 20 : 5) * (size_t)LARGE_COUNT;
        scenario_t scenario =
            scenario_plain(collective, i % 2 ? NONBLOCKING : BLOCKING, count, MEMORY_DEVICE);

        scenario.element = element_of(MPI_FLOAT);
        scenario.root = 1;
        scenario_locate(&scenario, &site);

        uint32_t *bits = sum_as(&scenario, MPI_COMM_WORLD);
        if (collective != REDUCE || world_rank() == scenario.root) {
            expect_bits(bits, count, expected);
        }
        free(bits);
    }
}
