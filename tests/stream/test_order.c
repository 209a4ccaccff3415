/* How a communicator gets its stream, and which calls follow that stream. */
#include "include/mpix_stream.h"
#include "queued.h"
#include "tests/mpi/random.h"

#include <inttypes.h>
#include <math.h>

static void sum_in_order(MPI_Comm comm, stream_kind_t kind)
{
    queued_finish(queued_plain(ALLREDUCE, SHORT_COUNT, comm, spinner_stream(kind)), kind);
}

/* The ranks need not spell alike, nor have streams of one kind. */
void test_spellings(void)
{
    const uintptr_t handle = (uintptr_t)spinner_stream(STREAM_NON_BLOCKING);
    char values[5][64] = {"0"};
    snprintf(values[1], sizeof values[1], "%" PRIuPTR, handle);
    snprintf(values[2], sizeof values[2], " \t0x%" PRIxPTR " ", handle);
    snprintf(values[3], sizeof values[3], "0X%016" PRIXPTR, handle);
    snprintf(values[4], sizeof values[4], " 0%" PRIuPTR " ", handle);
    for (int i = 0; i < LENGTH(values); i++) {
        const int own = (i + world_rank()) % LENGTH(values);
        check_case("the value \"%s\"", values[own]);
        MPI_Comm comm = comm_with_key(MPI_COMM_WORLD, values[own]);
        sum_in_order(comm, own == 0 ? STREAM_LEGACY : STREAM_NON_BLOCKING);
        CHECK_MPI(MPI_Comm_free(&comm));
    }
}

/* Whoever finds a mode must be able to rely on it, and whoever finds none has a usual one. */
static void expect_what_mode_says(MPI_Comm comm, stream_kind_t kind)
{
    const scenario_t on_host = scenario_plain(ALLREDUCE, BLOCKING, SHORT_COUNT, MEMORY_PAGEABLE);
    if (comm_mode(comm)[0]) {
        sum_in_order(comm, kind);
    } else {
        CHECK(trial_run(&on_host, comm, world_rank()) == PATH_HOST);
    }
    CHECK_MPI(MPI_Comm_free(&comm));
}

void test_derived_communicators(void)
{
    MPI_Comm parent = comm_on(MPI_COMM_WORLD, spinner_stream(STREAM_NON_BLOCKING));
    MPI_Comm comm;
    MPI_Request request;
    MPI_Info info;

    check_case("a duplicate");
    CHECK_MPI(MPI_Comm_dup(parent, &comm));
    expect_what_mode_says(comm, STREAM_NON_BLOCKING);

    check_case("a nonblocking duplicate");
    CHECK_MPI(MPI_Comm_idup(parent, &comm, &request));
    CHECK_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE));
    expect_what_mode_says(comm, STREAM_NON_BLOCKING);

    check_case("a duplicate with another stream");
    expect_what_mode_says(comm_on(parent, spinner_stream(STREAM_ORDINARY)), STREAM_ORDINARY);

    check_case("another's info, without its stream");
    CHECK_MPI(MPI_Comm_get_info(parent, &info));
    CHECK_MPI(MPI_Info_set(info, "coll_gpu_stream", "0"));
    CHECK_MPI(MPI_Info_delete(info, "coll_gpu_stream"));
    CHECK_MPI(MPI_Comm_dup_with_info(MPI_COMM_WORLD, info, &comm));
    CHECK_MPI(MPI_Info_free(&info));
    CHECK(!comm_mode(comm)[0]);
    expect_what_mode_says(comm, STREAM_NON_BLOCKING);

    check_case("new info");
    CHECK_MPI(MPI_Info_create(&info));
    CHECK_MPI(MPI_Info_set(info, "mpi_assert_no_any_tag", "true"));
    CHECK_MPI(MPI_Comm_set_info(parent, info));
    CHECK_MPI(MPI_Info_free(&info));
    sum_in_order(parent, STREAM_NON_BLOCKING);
    CHECK_MPI(MPI_Comm_free(&parent));
}

/* They end while the stream is held up, even with a blocking call queued before them. */
void test_unordered_calls(void)
{
    CUstream stream = spinner_stream(STREAM_NON_BLOCKING);
    const site_t site = site_of_world();
    MPI_Comm comm = comm_on(MPI_COMM_WORLD, stream);
    queued_t queued = queued_plain(ALLREDUCE, SHORT_COUNT, comm, stream);
    for (int held = 0; held < 2; held++) {
        if (held) {
            spinner_start(STREAM_NON_BLOCKING);
        }
        if (held && queued.enqueues) {
            queued_submit(&queued);
        }
        CHECK_MPI(MPI_Barrier(comm));
        for (int i = 0; i < 4; i++) {
            scenario_t scenario =
                scenario_plain(ALLREDUCE, i & 1 ? PERSISTENT : NONBLOCKING, SHORT_COUNT,
                               i & 2 ? MEMORY_PAGEABLE : MEMORY_DEVICE);
            scenario_locate(&scenario, &site);
            trial_run(&scenario, comm, world_rank());
        }
    }
    spinner_stop();
    if (!queued.enqueues) {
        queued_submit(&queued);
    }
    queued_verify(&queued);
    queued_destroy(&queued);
    CHECK_MPI(MPI_Comm_free(&comm));
}

typedef int reduction_t(const void *, void *, int, MPI_Datatype, MPI_Op, MPI_Comm);

/* The addends are of such different sizes that the order of the additions changes the sum. */
static float *sum_floats(reduction_t *reduce, int count, MPI_Comm comm)
{
    const int total = reduce == MPI_Reduce_scatter_block ? count * world_size() : count;
    buffer_t *buffer = buffer_acquire(MEMORY_DEVICE, total * sizeof(float));
    float *values = checked_calloc(total, sizeof *values);
    for (int i = 0; i < total; i++) {
        const uint64_t bits = random_at(world_rank(), i);
        values[i] = ldexpf((float)((int)(bits % 2000001) - 1000000), (int)(bits >> 32 & 15) - 20);
    }
    buffer_write(buffer, values);
    CHECK_CUDA(cuCtxSynchronize());
    CHECK_MPI(reduce(MPI_IN_PLACE, buffer->data, count, MPI_FLOAT, MPI_SUM, comm));
    CHECK_CUDA(cuCtxSynchronize());
    buffer_read(buffer, values);
    buffer_release(buffer);
    return values;
}

void test_sums(void)
{
    reduction_t *const reductions[] = {MPI_Allreduce, MPI_Scan, MPI_Reduce_scatter_block};
    MPI_Comm comm = comm_on(MPI_COMM_WORLD, spinner_stream(STREAM_NON_BLOCKING));
    CHECK(world_size() > 2);
    for (int i = 0; i < 2 * LENGTH(reductions); i++) {
        const int count = i % 2 ? LONG_COUNT : SHORT_COUNT;
        check_case("reduction %d of %d floats", i / 2, count);
        float *usual = sum_floats(reductions[i / 2], count, MPI_COMM_WORLD);
        const path_counts_t before = paths_read();
        float *ordered = sum_floats(reductions[i / 2], count, comm);
        paths_expect(&before, PATH_ENQUEUED, 1);
        CHECK(memcmp((void *)usual, (void *)ordered, count * sizeof *usual) == 0);
        free(usual);
        free(ordered);
    }
    CHECK_MPI(MPI_Comm_free(&comm));
}

/* MPI lets each rank choose that for itself. */
void test_partly_in_place(void)
{
    CUstream stream = spinner_stream(STREAM_NON_BLOCKING);
    const site_t site = site_of_world();
    MPI_Comm comm = comm_on(MPI_COMM_WORLD, stream);
    for (int i = 0; i < 4; i++) {
        scenario_t scenario = scenario_plain(REDUCE_SCATTER, BLOCKING,
                                             i < 2 ? SHORT_COUNT : LONG_COUNT, MEMORY_DEVICE);
        scenario_locate(&scenario, &site);
        scenario.full_blocks = true;
        scenario.in_place = (world_rank() + i) % 2;
        check_case("%s", scenario_describe(&scenario));
        queued_finish(queued_create(&scenario, comm, world_rank(), stream), STREAM_NON_BLOCKING);
    }
    CHECK_MPI(MPI_Comm_free(&comm));
}

/* Neighboring ranks delay different streams, so their kernels start in opposite orders. */
void test_two_streams(void)
{
    const stream_kind_t kinds[] = {STREAM_NON_BLOCKING, STREAM_ORDINARY};
    const collective_t collectives[] = {ALLREDUCE, ALLTOALL, BCAST};
    MPI_Comm comms[2];
    queued_t calls[2 * LENGTH(collectives)];
    for (int i = 0; i < LENGTH(calls); i++) {
        CUstream stream = spinner_stream(kinds[i % 2]);
        if (i < 2) {
            comms[i] = comm_on(MPI_COMM_WORLD, stream);
        }
        calls[i] = queued_plain(collectives[i / 2], i < 2 ? LONG_COUNT : SHORT_COUNT, comms[i % 2],
                                stream);
    }
    CHECK_MPI(MPI_Barrier(MPI_COMM_WORLD));
    spinner_delay(kinds[world_rank() % 2], 50);
    for (int i = 0; i < LENGTH(calls); i++) {
        queued_submit(&calls[i]);
    }
    CHECK_CUDA(cuCtxSynchronize());
    for (int i = 0; i < LENGTH(calls); i++) {
        queued_verify(&calls[i]);
        queued_destroy(&calls[i]);
    }
    CHECK_MPI(MPI_Comm_free(&comms[0]));
    CHECK_MPI(MPI_Comm_free(&comms[1]));
}

/* Among three ranks, the longest block is often in the small bin on one and not on another. */
void test_bins_that_differ(void)
{
    const collective_t collectives[] = {ALLTOALLV, ALLTOALLW, GATHERV, SCATTERV};
    const site_t site = site_of_world();
    CUstream stream = spinner_stream(STREAM_NON_BLOCKING);
    MPI_Comm comm = comm_on(MPI_COMM_WORLD, stream);

    for (int i = 0; i < 8 * LENGTH(collectives); i++) {
        scenario_t scenario = scenario_plain(collectives[i / 8], BLOCKING, 9000, MEMORY_DEVICE);

        scenario.seed = i;
        scenario_locate(&scenario, &site);
        check_case("%s, seed %d", scenario_describe(&scenario), i);
        queued_finish(queued_create(&scenario, comm, world_rank(), stream), STREAM_NON_BLOCKING);
    }
    CHECK_MPI(MPI_Comm_free(&comm));
}

static void scatter_in_place(MPI_Comm comm, CUstream stream, int ranks)
{
    enum {
        COUNT = 2000 /* for several rows */
    };
    const bool is_root = world_rank() == ranks - 1;
    buffer_t *buffer = buffer_acquire(MEMORY_DEVICE, (size_t)ranks * COUNT * sizeof(int));
    int *found = checked_calloc(buffer->bytes, 1);

    for (int rank = 0; rank < ranks; rank++) {
        CHECK_CUDA(cuMemsetD32Async((CUdeviceptr)((int *)buffer->data + rank * COUNT),
                                    is_root ? rank : -1, COUNT, stream));
    }
    const path_counts_t before = paths_read();
    CHECK_MPI(MPI_Scatter(buffer->data, COUNT, MPI_INT, is_root ? MPI_IN_PLACE : buffer->data,
                          COUNT, MPI_INT, ranks - 1, comm));
    paths_expect_one(&before, PATH_SET(PATH_ENQUEUED));
    CHECK_CUDA(cuStreamSynchronize(stream));
    buffer_read(buffer, found);
    for (int i = 0; i < ranks * COUNT; i++) {
        CHECK(found[i] == (is_root ? i / COUNT : i < COUNT ? world_rank() : -1));
    }
    free(found);
    buffer_release(buffer);
}

/* On some of these sizes the root's own block, which stays in place, has a round to itself. */
void test_many_ranks(void)
{
    CUstream stream = spinner_stream(STREAM_NON_BLOCKING);

    for (int ranks = 21; ranks <= world_size(); ranks++) {
        MPI_Comm parent;

        check_case("a scatter in place from the last of %d ranks", ranks);
        CHECK_MPI(MPI_Comm_split(MPI_COMM_WORLD, world_rank() < ranks, 0, &parent));
        if (world_rank() < ranks) {
            MPI_Comm comm = comm_on(parent, stream);

            scatter_in_place(comm, stream, ranks);
            CHECK_MPI(MPI_Comm_free(&comm));
        }
        CHECK_MPI(MPI_Comm_free(&parent));
    }
}

void test_mpix(void)
{
    CUstream cuda_stream = spinner_stream(STREAM_NON_BLOCKING);
    MPIX_Stream stream;
    MPI_Info info;
    MPI_Comm comm;
    MPI_Comm usual;
    CHECK_MPI(MPI_Info_create(&info));
    CHECK_MPI(MPI_Info_set(info, "type", "cudaStream_t"));
    CHECK_MPI(MPIX_Info_set_hex(info, "value", &cuda_stream, sizeof cuda_stream));
    CHECK_MPI(MPIX_Stream_create(info, &stream));
    CHECK_MPI(MPI_Info_free(&info));
    CHECK_MPI(MPIX_Stream_comm_create(MPI_COMM_WORLD, stream, &comm));
    CHECK_MPI(MPIX_Stream_free(&stream));
    CHECK_MPI(MPIX_Stream_comm_create(comm, MPIX_STREAM_NULL, &usual));

    queued_t queued = queued_plain(ALLREDUCE, SHORT_COUNT, comm, cuda_stream);
    const void *in = queued.trial->send.address;
    void *out = queued.trial->receive.address;
    const path_counts_t before = paths_read();
    CHECK(MPIX_Allreduce_enqueue(in, out, SHORT_COUNT, MPI_INT, MPI_SUM, usual) == MPI_ERR_COMM);
    queued_hold(&queued, STREAM_NON_BLOCKING);
    queued_swap(&queued);
    CHECK_MPI(MPIX_Allreduce_enqueue(in, out, SHORT_COUNT, MPI_INT, MPI_SUM, comm));
    queued_swap(&queued);
    queued_release(&queued);
    queued_expect_path(&queued, &before);
    queued_verify(&queued);
    queued_destroy(&queued);
    CHECK_MPI(MPI_Comm_free(&usual));
    CHECK_MPI(MPI_Comm_free(&comm));
}
