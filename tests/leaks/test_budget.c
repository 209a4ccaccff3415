/* The cache of mappings: what it keeps within its budget, and what it evicts. */
#include "leaks.h"
#include "tests/mpi/flags.h"

#include <stdlib.h>
#include <unistd.h>

/* What cache.sh sets coll_gpu_ipc_cache to. */
#define BUDGET_BYTES (32 * MIB)

/*
 * Passes more buffers than the budget has room for, each so often that it takes an earlier one's
 * place. Returns the most mappings after any call.
 */
static long overfill_cache(void)
{
    CUdeviceptr buffers[BUDGET_BYTES / BUFFER_BYTES + 2];
    long most = 0;
    for (int i = 0; i < LENGTH(buffers); i++) {
        buffers[i] = allocate(BUFFER_BYTES);
        for (int use = 0; use < 12; use++) {
            sum(buffers[i], KIB, MPI_COMM_WORLD, use < 2 ? ZERO_COPY | BANKED : ZERO_COPY);
            most = spy.mappings > most ? spy.mappings : most;
        }
    }
    CHECK_MPI(MPI_Barrier(MPI_COMM_WORLD));
    for (int i = 0; i < LENGTH(buffers); i++) {
        CHECK_CUDA(cuMemFree(buffers[i]));
    }
    return most;
}

/* The peers' banks are mapped besides. */
void test_budget(void)
{
    const long room = BUDGET_BYTES / BUFFER_BYTES;
    const long banks = world_size() - 1;
    const long most = overfill_cache();
    CHECK(most <= room + banks && world_most(most) >= room);

    check_case("a persistent request whose mappings are evicted between its runs");
    trial_t *trial = make_persistent();
    overfill_cache();
    for (int run = 0; run < 2; run++) {
        trial_load(trial);
        trial_complete(trial, ZERO_COPY | BANKED);
    }
    CHECK(spy.mappings <= room + banks + 2L * (world_size() - 1));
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

static void allocate_all(CUdeviceptr *buffers, int count, size_t bytes)
{
    for (int i = 0; i < count; i++) {
        buffers[i] = allocate(bytes);
    }
}

static void free_all(const CUdeviceptr *buffers, int count)
{
    for (int i = 0; i < count; i++) {
        CHECK_CUDA(cuMemFree(buffers[i]));
    }
}

/* Sums each buffer in turn, so many times running. Returns how many of the calls were zero-copy. */
static int run_lap(const CUdeviceptr *buffers, int count, int uses, MPI_Comm comm)
{
    int mapped = 0;
    for (int i = 0; i < count * uses; i++) {
        mapped += sum(buffers[i / uses], KIB, comm, ZERO_COPY | BANKED) == PATH_ZERO_COPY;
    }
    return mapped;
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

    allocate_all(buffers, LENGTH(buffers), sevenths_of_part(2));
    CHECK(run_lap(buffers, LENGTH(buffers), 1, pair) == 3);
    CHECK(run_lap(buffers, LENGTH(buffers), 1, pair) == 3);
    CHECK(spy.mappings <= 3 + 1); /* and a bank */
    free_all(buffers, LENGTH(buffers));
    CHECK_MPI(MPI_Comm_free(&pair));
}

/*
 * After so many laps, so many buffers stay zero-copy, and no rank maps one a second time. Any rank
 * may become the executor, and then maps each once, and the banks.
 */
static void expect_kept(const CUdeviceptr *buffers, int count, int uses, int laps, int kept)
{
    for (int lap = 0; lap < laps; lap++) {
        run_lap(buffers, count, uses, MPI_COMM_WORLD);
    }
    const long opens = spy.opens;
    for (int lap = 0; lap < 5; lap++) {
        CHECK(run_lap(buffers, count, uses, MPI_COMM_WORLD) == kept * uses);
    }
    CHECK(spy.opens - opens <= (kept + 1L) * (world_size() - 1));
}

/* What one executor's cache can hold stays mapped. */
void test_kept_within_budget(void)
{
    CUdeviceptr buffers[] = {allocate(sevenths_of_part(6)), allocate(KIB)};
    check_case("each rank has nearly all of its part");
    expect_kept(buffers, 2, 1, 0, 2);
    free_all(buffers, 2);

    check_case("one has more than its part, and the others have freed theirs");
    let_reapers_work();
    allocate_all(buffers, 2, world_rank() == 0 ? sevenths_of_part(9) : KIB);
    expect_kept(buffers, 2, 1, 1, 2);

    check_case("the others want their parts back");
    const CUdeviceptr more = allocate(world_rank() == 0 ? KIB : sevenths_of_part(6));
    expect_kept(&more, 1, 1, 2, 1);
    CHECK(run_lap(buffers, 2, 1, MPI_COMM_WORLD) == 0);
    free_all(buffers, 2);
    CHECK_CUDA(cuMemFree(more));
}

void test_working_set(void)
{
    CUdeviceptr buffers[2][12];
    allocate_all(buffers[0], 12, sevenths_of_part(2));
    allocate_all(buffers[1], 3, sevenths_of_part(2));

    check_case("a cycle that is over the budget");
    expect_kept(buffers[0], 12, 1, 0, 3);
    check_case("it moves on");
    expect_kept(buffers[1], 3, 1, 20, 3);
    check_case("a cycle in which each buffer is used several times running");
    expect_kept(buffers[0], 12, 4, 6, 3);
    check_case("buffers that are freed make room at once");
    free_all(buffers[0], 12);
    free_all(buffers[1], 3);
    allocate_all(buffers[0], 3, sevenths_of_part(2));
    expect_kept(buffers[0], 3, 1, 0, 3);
    free_all(buffers[0], 3);
}

/* A piece is charged once, though it holds the end of one buffer and the start of the next. */
void test_overlapping_spans(void)
{
    enum {
        PIECES = 6
    };
    const size_t piece = sevenths_of_part(1) / BLOCK_BYTES * BLOCK_BYTES;
    const CUdeviceptr base = reserve(PIECES * piece);
    CUdeviceptr buffers[PIECES - 1];
    for (int i = 0; i < PIECES; i++) {
        map_piece(base + i * piece, piece, true);
    }
    for (int i = 0; i < LENGTH(buffers); i++) {
        buffers[i] = base + (i + 1) * piece - KIB / 2;
    }
    expect_kept(buffers, LENGTH(buffers), 1, 0, LENGTH(buffers));
    free_virtual(base, PIECES * piece);
}

/* Virtual memory belongs to no context, so a new one brings no new quota. */
void test_spans_after_reset(void)
{
    const size_t piece = sevenths_of_part(2) / BLOCK_BYTES * BLOCK_BYTES;
    CUdeviceptr buffers[6];
    for (int i = 0; i < LENGTH(buffers); i++) {
        buffers[i] = allocate_virtual(piece);
    }
    expect_kept(buffers, LENGTH(buffers), 1, 0, 3);
    CHECK_MPI(MPI_Barrier(MPI_COMM_WORLD));
    gpu_reset();
    spy_forget_context();
    expect_kept(buffers, LENGTH(buffers), 1, 0, 3);
    for (int i = 0; i < LENGTH(buffers); i++) {
        free_virtual(buffers[i], piece);
    }
}

/* With a GPU for each rank, each may have its peers keep nearly an eighth of it. */
void test_own_gpus(void)
{
    CUdeviceptr buffers[2];
    gpu_switch(world_rank());
    allocate_all(buffers, 2, sevenths_of_part(3) * (world_size() - 1));
    for (int call = 0; call < 4; call++) {
        sum(buffers[call % 2], MIB, MPI_COMM_WORLD, call == 0 ? BANKED : ZERO_COPY);
    }
    const long opens = spy.opens;
    for (int call = 0; call < 4; call++) {
        sum(buffers[call % 2], MIB, MPI_COMM_WORLD, ZERO_COPY);
    }
    let_reapers_work();
    CHECK(spy.opens == opens && spy.mappings >= 2L * (world_size() - 1));
    free_all(buffers, 2);
}
