/* Mistakes and failures end in errors on all ranks, and no kernel is left waiting. */
#include "queued.h"
#include "tests/mpi/flags.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int try_sum(MPI_Comm comm, memory_t memory, bool verifies)
{
    const scenario_t scenario = scenario_plain(ALLREDUCE, BLOCKING, SHORT_COUNT, memory);
    trial_t *trial = trial_create(&scenario, comm, world_rank());
    trial_load(trial);
    CHECK_CUDA(cuCtxSynchronize());
    const int error = trial_invoke(trial);
    CHECK_CUDA(cuCtxSynchronize());
    if (verifies) {
        trial_verify(trial);
    }
    trial_destroy(trial);
    return error;
}

/* A rank without the key gets a usual call, so the others must do their part in it. */
static void expect_refusal(const char *value)
{
    check_case("the value \"%s\"", value ? value : "(none)");
    MPI_Comm comm = comm_with_key(MPI_COMM_WORLD, value);
    for (int i = 0; i < 3; i++) {
        const int error = try_sum(comm, i == 1 ? MEMORY_PAGEABLE : MEMORY_DEVICE, !value);
        CHECK(error == (value ? MPI_ERR_INFO_VALUE : MPI_SUCCESS));
    }
    CHECK_MPI(MPI_Comm_free(&comm));
}

void test_bad_handles(void)
{
    static const char *const values[] = {"stream", "0x",     "0 0",  "-1",
                                         "0x1g",   "0x1000", "4099", "0x10000000000000000"};
    for (int i = 0; i < LENGTH(values); i++) {
        expect_refusal(i % 2 == 0 || world_rank() == i / 2 % world_size() ? values[i] : "0");
    }
    /* The real driver crashes on such an address. */
    static const uint64_t no_stream[32] = {0x7878787878787878};
    char text[32];
    snprintf(text, sizeof text, "%p", (const void *)no_stream);
    expect_refusal(text);
}

void test_key_on_some_ranks(void)
{
    expect_refusal(world_rank() == 0 ? "0" : NULL);
    expect_refusal(world_rank() == 0 ? NULL : "0");
    expect_refusal(world_rank() == 1 ? "0" : NULL);
}

void test_refused_capture(void)
{
    CUstream stream = spinner_stream(STREAM_NON_BLOCKING);
    CUgraph graph;
    MPI_Comm comm = comm_on(MPI_COMM_WORLD, stream);
    queued_t queued = queued_plain(ALLREDUCE, SHORT_COUNT, comm, stream);
    capture_begin(stream);
    CHECK(error_class(trial_invoke(queued.trial)) == MPI_ERR_UNSUPPORTED_OPERATION);
    CHECK_CUDA(cuStreamEndCapture(stream, &graph));
    CHECK_CUDA(cuGraphDestroy(graph));
    queued_destroy(&queued);
    CHECK_MPI(MPI_Comm_free(&comm));
}

/* The queued kernels must end by themselves. */
static void expect_broken(MPI_Comm *comm)
{
    CHECK_CUDA(cuCtxSynchronize());
    CHECK_MPI(MPI_Barrier(MPI_COMM_WORLD));
    for (int i = 0; i < 2; i++) {
        CHECK(try_sum(*comm, MEMORY_DEVICE, false) != MPI_SUCCESS);
    }
    CHECK_MPI(MPI_Comm_free(comm));

    /* The next one may get the same channel. */
    CUstream stream = spinner_stream(STREAM_NON_BLOCKING);
    *comm = comm_on(MPI_COMM_WORLD, stream);
    queued_finish(queued_plain(ALLREDUCE, SHORT_COUNT, *comm, stream), STREAM_NON_BLOCKING);
    CHECK_MPI(MPI_Comm_free(comm));
}

/*
 * Rank 1 makes its own call, or none, once the others have queued three of the usual one. Returns
 * the class of its error.
 */
static int differ(MPI_Comm comm, const scenario_t *usual, const scenario_t *odd)
{
    const bool is_odd = world_rank() == 1;
    trial_t *trial = trial_create(is_odd && odd ? odd : usual, comm, world_rank());
    int error = MPI_SUCCESS;
    trial_load(trial);
    CHECK_CUDA(cuCtxSynchronize());
    for (int i = 0; i < 3 && !is_odd; i++) {
        error = trial_invoke(trial);
        CHECK(error == MPI_SUCCESS || !odd);
    }
    CHECK_MPI(MPI_Barrier(MPI_COMM_WORLD));
    if (is_odd && odd) {
        error = trial_invoke(trial);
    }
    expect_broken(&comm);
    trial_destroy(trial);
    return error_class(error);
}

static MPI_Comm new_comm(void)
{
    return comm_on(MPI_COMM_WORLD, spinner_stream(STREAM_NON_BLOCKING));
}

static scenario_t on_device(collective_t collective, size_t count)
{
    return scenario_plain(collective, BLOCKING, count, MEMORY_DEVICE);
}

void test_refused_calls(void)
{
    const scenario_t usual = on_device(ALLREDUCE, SHORT_COUNT);
    scenario_t odd[] = {usual, usual, usual, usual};
    const int errors[] = {MPI_ERR_BUFFER, MPI_ERR_BUFFER, MPI_ERR_OP, MPI_ERR_OP};
    scenario_set_memory(&odd[0], MEMORY_PAGEABLE);
    odd[1].placements[1][RECEIVE].memory = MEMORY_PINNED;
    odd[2].element = element_of(MPI_UINT64_T);
    odd[2].op = OP_USER;
    odd[3].element = element_of(MPI_LONG_DOUBLE);
    for (int i = 0; i < LENGTH(odd); i++) {
        check_case("rank 1 in %s", scenario_describe(&odd[i]));
        CHECK(differ(new_comm(), &usual, &odd[i]) == (world_rank() == 1 ? errors[i] : MPI_SUCCESS));
    }
    /* The first rank to return is refused while others may still be making the communicator. */
    for (int i = 0; i < 20; i++) {
        MPI_Comm comm = new_comm();
        CHECK(MPI_Allreduce(MPI_IN_PLACE, &(int){0}, 1, MPI_INT, MPI_SUM, comm) != MPI_SUCCESS);
        CHECK_MPI(MPI_Comm_free(&comm));
    }
}

void test_mismatches(void)
{
    const scenario_t sum = on_device(ALLREDUCE, SHORT_COUNT);
    const scenario_t bcast = on_device(BCAST, SHORT_COUNT);
    scenario_t pairs[][2] = {{sum, sum},
                             {sum, sum},
                             {bcast, bcast},
                             {sum, bcast},
                             {sum, on_device(ALLREDUCE, SHORT_COUNT - 1)},
                             {sum, on_device(ALLREDUCE, LONG_COUNT)},
                             {on_device(BCAST, LONG_COUNT), bcast}};
    pairs[0][1].op = OP_MAX;
    pairs[1][1].element = element_of(MPI_FLOAT);
    pairs[2][1].root = 1;
    for (int i = 0; i < LENGTH(pairs); i++) {
        check_case("rank 1 in %s", scenario_describe(&pairs[i][1]));
        CHECK(differ(new_comm(), &pairs[i][0], &pairs[i][1]) == MPI_SUCCESS);
    }
}

void test_timeout(void)
{
    const scenario_t sum = on_device(ALLREDUCE, SHORT_COUNT);
    CHECK_MPI(MPI_Barrier(MPI_COMM_WORLD));
    char *before = parameter_exchange("timeout", "1");
    MPI_Comm comm = new_comm();
    free(parameter_exchange("timeout", before));
    free(before);
    differ(comm, &sum, NULL);
}

/* The survivors wait for the GPU outside MPI. The job cannot end as usual, so each says its fate.
 */
void test_death(void)
{
    atomic_int *waiting = flags_create();
    MPI_Comm comm = new_comm();
    queued_t queued =
        queued_plain(ALLREDUCE, SHORT_COUNT, comm, spinner_stream(STREAM_NON_BLOCKING));
    for (int i = 0; i < 3 && world_rank() != 1; i++) {
        queued_submit(&queued);
    }
    atomic_fetch_add(waiting, 1);
    if (world_rank() == 1) {
        flag_await(waiting, world_size());
        raise(SIGKILL);
    }
    CHECK_CUDA(cuCtxSynchronize());
    CHECK(trial_invoke(queued.trial) != MPI_SUCCESS);
    printf("rank %d has an error\n", world_rank());
    fflush(stdout);
    _exit(EXIT_SUCCESS);
}
