/* The cache of mappings: what it keeps within its budget, and what it evicts. */
#include "leaks.h"
#include "tests/mpi/flags.h"

#include <stdlib.h>
#include <unistd.h>

/* What cache.sh sets coll_gpu_ipc_cache to. */
#define BUDGET_BYTES (32 * MIB)

/* Passes more buffers than the budget has room for, and returns the most mappings after any. */
static long overfill_cache(void)
{
    CUdeviceptr buffers[4 * BUDGET_BYTES / BUFFER_BYTES];
    long most = 0;
    for (int i = 0; i < LENGTH(buffers); i++) {
        buffers[i] = allocate(BUFFER_BYTES);
        share(buffers[i]);
        most = spy.mappings > most ? spy.mappings : most;
    }
    CHECK_MPI(MPI_Barrier(MPI_COMM_WORLD));
    for (int i = 0; i < LENGTH(buffers); i++) {
        CHECK_CUDA(cuMemFree(buffers[i]));
    }
    return most;
}

void test_budget(void)
{
    const long room = BUDGET_BYTES / BUFFER_BYTES;
    const long most = overfill_cache();
    CHECK(most <= room && world_total(most == room) > 0);

    check_case("a persistent request whose mappings are evicted between its runs");
    trial_t *trial = make_persistent();
    overfill_cache();
    run_again(trial);
    CHECK(spy.mappings <= room + 2L * (world_size() - 1));
    trial_destroy(trial);
    buffer_free_unused();

    check_case("an allocation over the budget");
    const CUdeviceptr arena = allocate(2 * BUDGET_BYTES);
    sum(arena + BUDGET_BYTES, KIB, MPI_COMM_WORLD, PATH_SET(PATH_BANKED));
    CHECK_CUDA(cuMemFree(arena));
}

/* No owner returns while a peer has its buffer mapped. */
void test_no_cache(void)
{
    const collective_t collectives[] = {ALLREDUCE, BCAST, ALLTOALL};
    atomic_int *job_mappings = flags_create();
    spy.job_mappings = job_mappings;
    for (int i = 0; i < LENGTH(collectives) * FORMS * 2; i++) {
        const scenario_t scenario = scenario_plain(collectives[i / (2 * FORMS)], i / 2 % FORMS,
                                                   i % 2 ? 90001 : 100, MEMORY_DEVICE);
        check_case("%s", scenario_describe(&scenario));
        trial_t *trial = trial_create(&scenario, MPI_COMM_WORLD, world_rank());
        for (int starts = 0; starts < 2; starts++) {
            const long opens = spy.opens;
            trial_load(trial);
            const path_counts_t before = paths_read();
            trial_start(trial);
            trial_wait(trial);
            CHECK(*job_mappings == 0);
            paths_expect(&before, PATH_ZERO_COPY, 1);
            trial_verify(trial);
            CHECK(world_total(spy.opens - opens) > 0);
        }
        trial_destroy(trial);
    }
    spy.job_mappings = NULL;
    flags_destroy(job_mappings);
}

/* The component opens and closes the same allocations, between the program's open and its read. */
void test_own_mapping(void)
{
    const CUdeviceptr buffer = allocate(BUFFER_BYTES);
    CUipcMemHandle *handles = checked_calloc(world_size(), sizeof *handles);
    CUdeviceptr *mapped = checked_calloc(world_size(), sizeof *mapped);
    CHECK_CUDA(cuIpcGetMemHandle(&handles[world_rank()], buffer));
    CHECK_MPI(MPI_Allgather(MPI_IN_PLACE, 0, MPI_BYTE, handles, sizeof *handles, MPI_BYTE,
                            MPI_COMM_WORLD));
    for (int rank = 0; rank < world_size(); rank++) {
        if (rank != world_rank()) {
            CHECK_CUDA(cuIpcOpenMemHandle(&mapped[rank], handles[rank],
                                          CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
        }
    }

    const long opens = spy.opens;
    share(buffer);
    const bool executed = spy.opens > opens;
    CHECK(world_total(executed) > 0);
    overfill_cache();
    CHECK_CUDA(cuMemsetD32(buffer, 1000 + world_rank(), 1));
    CHECK_CUDA(cuCtxSynchronize());
    CHECK_MPI(MPI_Barrier(MPI_COMM_WORLD));

    for (int rank = 0; rank < world_size(); rank++) {
        int value = 0;
        if (rank != world_rank()) {
            CHECK_CUDA(cuMemcpyDtoH(&value, mapped[rank], sizeof value));
            CHECK(value == 1000 + rank);
            CHECK_CUDA(cuIpcCloseMemHandle(mapped[rank]));
        }
    }
    CHECK_MPI(MPI_Barrier(MPI_COMM_WORLD));
    CHECK_CUDA(cuMemFree(buffer));
    free(handles);
    free(mapped);
}

/* A rank's part of the default budget, in sevenths. */
static size_t sevenths_of_part(int sevenths)
{
    CUdevice device;
    size_t device_bytes;
    CHECK(gpu_is_ours);
    CHECK_CUDA(cuCtxGetDevice(&device));
    CHECK_CUDA(cuDeviceTotalMem(&device_bytes, device));
    return device_bytes / 8 / (world_size() - 1) * sevenths / 7;
}

static void sum_all_at_once(const CUdeviceptr *buffers, int count, MPI_Comm comm)
{
    MPI_Request *requests = checked_calloc(count, sizeof(MPI_Request));
    const path_counts_t before = paths_read();
    for (int i = 0; i < count; i++) {
        CHECK_MPI(MPI_Iallreduce(MPI_IN_PLACE, (void *)buffers[i], 1, MPI_INT, MPI_SUM, comm,
                                 &requests[i]));
    }
    CHECK_MPI(MPI_Waitall(count, requests, MPI_STATUSES_IGNORE));
    paths_expect(&before, PATH_ZERO_COPY, count);
    free(requests);
}

/* Each pair of ranks has its own executor, whose budget has room for all its peer's buffers. */
void test_shared_budget(void)
{
    CUdeviceptr buffers[16];
    MPI_Comm pair;
    CHECK(world_size() == 6);
    CHECK_MPI(MPI_Comm_split(MPI_COMM_WORLD, world_rank() / 2, 0, &pair));
    CHECK_CUDA(cuMemFree(share_new(OVER_ALLOWANCE)));
    await_mappings(0);

    for (int i = 0; i < LENGTH(buffers); i++) {
        buffers[i] = allocate(sevenths_of_part(2));
        share_on(buffers[i], pair);
    }
    await_mappings(3);
    let_reapers_work();
    CHECK(world_total(spy.mappings) >= 3L * world_size() / 2);

    check_case("buffers that were withdrawn, in calls that overlap");
    sum_all_at_once(buffers, LENGTH(buffers), pair);
    await_mappings(4);
    for (int i = 0; i < LENGTH(buffers); i++) {
        CHECK_CUDA(cuMemFree(buffers[i]));
    }
    CHECK_MPI(MPI_Comm_free(&pair));
}

/* Once two buffers that take turns have settled, only a new executor maps them. */
static void expect_kept(size_t first_bytes, size_t second_bytes)
{
    const CUdeviceptr buffers[] = {allocate(first_bytes), allocate(second_bytes)};
    long opens = 0;
    for (int i = -10; i < 40; i++) {
        opens = i == 0 ? spy.opens : opens;
        share(buffers[i & 1]);
        usleep(2000); /* for a reaper that was woken */
    }
    CHECK(spy.opens - opens <= 2L * (world_size() - 1));
    CHECK_CUDA(cuMemFree(buffers[0]));
    CHECK_CUDA(cuMemFree(buffers[1]));
}

/* A banked request releases its mappings after each run. Its receive buffer is exported. */
static void expect_kept_again(void)
{
    scenario_t scenario = scenario_plain(ALLREDUCE, PERSISTENT, 1000, MEMORY_DEVICE);
    for (int rank = 0; rank < world_size(); rank++) {
        scenario.placements[rank][SEND].memory = MEMORY_POOL;
    }
    trial_t *trial = trial_create(&scenario, MPI_COMM_WORLD, world_rank());
    const CUdeviceptr large = allocate(sevenths_of_part(8));
    share(large);
    CHECK_CUDA(cuMemFree(large));

    const CUdeviceptr small = allocate(KIB);
    const long opens = spy.opens;
    for (int start = 0; start < 20; start++) {
        trial_load(trial);
        trial_complete(trial, PATH_SET(PATH_BANKED));
        share(small); /* whose end trims the cache */
    }
    CHECK(spy.opens - opens <= 3L * (world_size() - 1));
    trial_destroy(trial);
    buffer_free_unused();
    CHECK_CUDA(cuMemFree(small));
}

/* What one executor's cache can hold stays mapped. */
void test_kept_within_budget(void)
{
    check_case("each rank has nearly all of its part");
    expect_kept(sevenths_of_part(6), KIB);
    check_case("one has more than its part, and the others have freed theirs");
    const size_t own = world_rank() == 0 ? sevenths_of_part(6) : KIB;
    expect_kept(own, own);
    check_case("a persistent request whose buffer was withdrawn");
    expect_kept_again();
}
