/* What can go wrong between the application's use of device memory and the component's. */
#include "churn.h"
#include "directed.h"

#include <stdlib.h>

static void expect_words(CUdeviceptr address, size_t count, uint32_t expected)
{
    /* A stream that waits for no other: results must be complete when the call returns. */
    CUstream stream;
    uint32_t *words = checked_calloc(count, sizeof *words);
    CHECK_CUDA(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    CHECK_CUDA(cuMemcpyDtoHAsync(words, address, count * sizeof *words, stream));
    CHECK_CUDA(cuStreamSynchronize(stream));
    CHECK_CUDA(cuStreamDestroy(stream));
    for (size_t i = 0; i < count; i++) {
        if (words[i] != expected) {
            FAIL("word %zu of %zu is %u, not %u", i, count, words[i], expected);
        }
    }
    free(words);
}

static void sum_words(CUdeviceptr from, CUdeviceptr to, size_t count, form_t form)
{
    const void *input = from == to ? MPI_IN_PLACE : (void *)from;
    const path_counts_t before = paths_read();
    MPI_Request request = MPI_REQUEST_NULL;
    CHECK_MPI(form == BLOCKING ? MPI_Allreduce(input, (void *)to, (int)count, MPI_UINT32_T, MPI_SUM,
                                               MPI_COMM_WORLD)
                               : MPI_Iallreduce(input, (void *)to, (int)count, MPI_UINT32_T,
                                                MPI_SUM, MPI_COMM_WORLD, &request));
    CHECK_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE));
    paths_expect(&before, PATH_ZERO_COPY, 1);
}

/* The sum over all ranks of rank + base. */
static uint32_t sum_of_ranks(uint32_t base)
{
    const uint32_t ranks = world_size();
    return ranks * base + ranks * (ranks - 1) / 2;
}

/* Blocks in the large bin, which may still take the host banks. */
void test_long_banked_copies(void)
{
    for (collective_t collective = BCAST; collective <= ALLTOALLW; collective++) {
        for (int variant = 0; variant < FORMS; variant++) {
            scenario_t scenario = scenario_plain(collective, variant, 200003, MEMORY_POOL);
            scenario.seed += variant;
            scenario.root = variant % world_size();
            scenario.in_place = variant == NONBLOCKING && collective != BCAST;
            CHECK(trial_run(&scenario, MPI_COMM_WORLD, world_rank()) == PATH_BANKED);
        }
    }
}

/* Rooted copies of several bankfuls, if the banks are small. tests/coverage.sh reads the report. */
void test_many_bankfuls(void)
{
    static const collective_t rooted[] = {BCAST, GATHER, GATHERV, SCATTER, SCATTERV};

    for (int i = 0; i < LENGTH(rooted); i++) {
        for (int variant = 0; variant < 2 * FORMS; variant++) {
            scenario_t scenario =
                scenario_plain(rooted[i], variant % FORMS, LARGE_COUNT, MEMORY_POOL);
            scenario.seed += variant;
            scenario.root = variant % world_size();
            scenario.in_place = variant >= FORMS && rooted[i] != BCAST;
            CHECK(trial_run(&scenario, MPI_COMM_WORLD, world_rank()) == PATH_BANKED);
        }
    }
}

/* A repeat may reuse what the call before it worked out. Barriers and a second call come between.
 */
void test_repeated_calls(void)
{
    for (int variant = 0; variant < 2 * FORMS; variant++) {
        const scenario_t scenario = scenario_plain(variant < FORMS ? ALLREDUCE : ALLTOALL,
                                                   variant % FORMS, SMALL_COUNT, MEMORY_DEVICE);
        trial_t *trials[] = {trial_create(&scenario, MPI_COMM_WORLD, world_rank()),
                             trial_create(&scenario, MPI_COMM_WORLD, world_rank())};

        check_case("repeats of %s", scenario_describe(&scenario));
        for (int call = 0; call < 36; call++) {
            trial_t *trial = trials[call % 12 == 11];

            for (int barrier = 0; barrier < call / 6 % 3; barrier++) {
                CHECK_MPI(MPI_Barrier(MPI_COMM_WORLD));
            }
            trial_load(trial);
            trial_complete(trial, PATH_SET(PATH_ZERO_COPY));
        }
        trial_destroy(trials[0]);
        trial_destroy(trials[1]);
    }
}

/* Small allocations share a block. Peers still map freed ones when the block is made anew. */
static void reuse_block(void)
{
    enum {
        BUFFERS = 4,
        ROUNDS = 6
    };
    scenario_t scenario = scenario_plain(ALLREDUCE, BLOCKING, SMALL_COUNT, MEMORY_DEVICE);

    for (int round = 0; round < ROUNDS; round++) {
        buffer_t *skipped[BUFFERS];
        const int skips = round % BUFFERS;

        buffer_free_unused();
        for (int i = 0; i < skips; i++) {
            skipped[i] = buffer_acquire(MEMORY_DEVICE, (size_t)3 * 65536);
        }
        scenario.seed++;
        scenario.form = round % FORMS;
        CHECK(trial_run(&scenario, MPI_COMM_WORLD, world_rank()) == PATH_ZERO_COPY);
        for (int i = 0; i < skips; i++) {
            buffer_release(skipped[i]);
        }
    }
}

/* A mapping cached by address alone would show the executor the freed allocation. */
void test_reused_address(void)
{
    reuse_block();
    CUdeviceptr previous = 0;
    int reuses = 0;
    for (uint32_t round = 0; round < 12; round++) {
        /* The smaller size shares a block of the driver's with other allocations. */
        const size_t count = round < 6 ? 1000 : 1 << 20;
        CUdeviceptr address;
        CHECK_CUDA(cuMemAlloc(&address, count * sizeof(uint32_t)));
        reuses += address == previous;
        previous = address;
        /* Twice, as buffers that are used once come to be banked. */
        for (uint32_t base = 100 * round; base < 100 * round + 2; base++) {
            CHECK_CUDA(cuMemsetD32(address, world_rank() + base, count));
            sum_words(address, address, count, BLOCKING);
            expect_words(address, count, sum_of_ranks(base));
        }
        CHECK_CUDA(cuMemFree(address));
    }
    /* Without a reuse on any rank the test would have shown nothing. */
    CHECK(world_total(reuses) > 0);
}

/* Fills and device-to-device copies return before they are done, and nobody synchronizes here. */
void test_default_stream(void)
{
    const size_t most = 1 << 22;
    CUdeviceptr source;
    CUdeviceptr input;
    CUdeviceptr output;
    CHECK_CUDA(cuMemAlloc(&source, most * sizeof(uint32_t)));
    CHECK_CUDA(cuMemAlloc(&input, most * sizeof(uint32_t)));
    CHECK_CUDA(cuMemAlloc(&output, most * sizeof(uint32_t)));
    for (uint32_t round = 0; round < 16; round++) {
        const bool by_copy = round & 1;
        const form_t form = round & 2 ? NONBLOCKING : BLOCKING;
        const size_t count = round & 4 ? LARGE_COUNT : SMALL_COUNT;
        const uint32_t value = world_rank() + 100 * round;
        /* The first fill is long, to hold up the rest. The last must not land after the result. */
        CHECK_CUDA(cuMemsetD32(source, value, most));
        CHECK_CUDA(by_copy ? cuMemcpyDtoD(input, source, count * sizeof(uint32_t))
                           : cuMemsetD32(input, value, count));
        CHECK_CUDA(cuMemsetD32(output, 0, count));
        sum_words(input, output, count, form);
        expect_words(output, count, sum_of_ranks(100 * round));
        CHECK_CUDA(cuCtxSynchronize());
        expect_words(output, count, sum_of_ranks(100 * round));
    }
    CHECK_CUDA(cuMemFree(source));
    CHECK_CUDA(cuMemFree(input));
    CHECK_CUDA(cuMemFree(output));
}

/* Stripes of an odd length, each with its own value, so that an offset cut to 32 bits shows. */
enum {
    STRIPE_WORDS = (1 << 24) + 1,
    STRIPES = 65,
    EDGE_WORDS = 4096
};

static CUdeviceptr stripe_at(CUdeviceptr base, size_t stripe)
{
    return base + stripe * STRIPE_WORDS * sizeof(uint32_t);
}

/* Reads both ends of each stripe, and all of the two that lie around the 4 GiB mark. */
static void expect_stripes(CUdeviceptr base, uint32_t (*value)(uint32_t stripe))
{
    for (uint32_t stripe = 0; stripe < STRIPES; stripe++) {
        const size_t head = stripe < STRIPES - 2 ? EDGE_WORDS : STRIPE_WORDS;
        const CUdeviceptr tail = stripe_at(base, stripe + 1) - EDGE_WORDS * sizeof(uint32_t);
        expect_words(stripe_at(base, stripe), head, value(stripe));
        expect_words(tail, EDGE_WORDS, value(stripe));
    }
    expect_words(stripe_at(base, STRIPES), EDGE_WORDS, ~(uint32_t)world_rank());
}

static uint32_t summed_stripe(uint32_t stripe)
{
    return sum_of_ranks(100 * stripe);
}

static uint32_t broadcast_stripe(uint32_t stripe)
{
    return 7 * stripe + 1;
}

void test_past_4_gib(void)
{
    const size_t count = (size_t)STRIPES * STRIPE_WORDS;
    CUdeviceptr base;
    CHECK_CUDA(cuMemAlloc(&base, (count + EDGE_WORDS) * sizeof(uint32_t)));
    CHECK_CUDA(cuMemsetD32(stripe_at(base, STRIPES), ~(uint32_t)world_rank(), EDGE_WORDS));
    for (uint32_t stripe = 0; stripe < STRIPES; stripe++) {
        CHECK_CUDA(cuMemsetD32(stripe_at(base, stripe), world_rank() + 100 * stripe, STRIPE_WORDS));
    }
    sum_words(base, base, count, BLOCKING);
    expect_stripes(base, summed_stripe);

    check_case("a bcast past 4 GiB");
    for (uint32_t stripe = 0; stripe < STRIPES && world_rank() == 1; stripe++) {
        CHECK_CUDA(cuMemsetD32(stripe_at(base, stripe), broadcast_stripe(stripe), STRIPE_WORDS));
    }
    const path_counts_t before = paths_read();
    CHECK_MPI(MPI_Bcast((void *)base, (int)count, MPI_UINT32_T, 1, MPI_COMM_WORLD));
    paths_expect(&before, PATH_ZERO_COPY, 1);
    expect_stripes(base, broadcast_stripe);
    CHECK_CUDA(cuMemFree(base));
}

static void sum_ranks(CUdeviceptr buffer, path_set_t allowed)
{
    int value = world_rank();
    CHECK_CUDA(cuMemcpyHtoD(buffer, &value, sizeof value));
    const path_counts_t before = paths_read();
    CHECK_MPI(MPI_Allreduce(MPI_IN_PLACE, (void *)buffer, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD));
    paths_expect_one(&before, allowed);
    CHECK_CUDA(cuMemcpyDtoH(&value, buffer, sizeof value));
    CHECK(value == world_size() * (world_size() - 1) / 2);
}

/* It is the job's first test. */
void test_new_buffers(void)
{
    enum {
        BUFFERS = 3 * CHURN_PATIENCE
    };
    CUdeviceptr buffers[BUFFERS + 1];
    for (int i = 0; i <= BUFFERS; i++) {
        CHECK_CUDA(cuMemAlloc(&buffers[i], 256));
    }
    for (int i = 0; i < BUFFERS; i++) {
        sum_ranks(buffers[i], PATH_SET(i < CHURN_PATIENCE ? PATH_ZERO_COPY : PATH_BANKED));
    }
    /* Each is mapped when it is seen again, and that restores the trust in new ones. */
    for (int i = 0; i <= BUFFERS; i++) {
        sum_ranks(buffers[i], PATH_SET(PATH_ZERO_COPY));
    }
    for (int i = 0; i <= BUFFERS; i++) {
        CHECK_CUDA(cuMemFree(buffers[i]));
    }
}
