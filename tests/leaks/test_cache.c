/* The cache of mappings: what it keeps, and that freed memory comes back. */
#include "leaks.h"
#include "tests/mpi/flags.h"

#include <stdlib.h>
#include <unistd.h>

/* The driver keeps small allocations together in blocks of 2 MiB; these have their own. */
#define BUFFER_BYTES (4 * MIB)
/* What cache.sh sets coll_gpu_ipc_cache to. */
#define BUDGET_BYTES (32 * MIB)

static double slowest(double seconds)
{
    CHECK_MPI(MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD));
    return seconds;
}

/* Shares a new buffer, and sees that it is mapped. No other is. */
static CUdeviceptr share_new(size_t bytes)
{
    const CUdeviceptr buffer = allocate(bytes);
    share(buffer);
    CHECK(world_total(spy.mappings) >= world_size() - 1);
    return buffer;
}

/* The limit of a second is on the best of three, which a busy machine does not miss. */
void test_freed(void)
{
    double best = 1;
    for (int round = 0; round < 3; round++) {
        const size_t available = free_device_bytes();
        CHECK_MPI(MPI_Barrier(MPI_COMM_WORLD));
        const CUdeviceptr buffer = share_new(OVER_ALLOWANCE);
        const long mappings = spy.mappings;
        let_reapers_work();
        CHECK(spy.mappings == mappings);

        CHECK_MPI(MPI_Barrier(MPI_COMM_WORLD));
        CHECK_CUDA(cuMemFree(buffer));
        const double waited = await_mappings(0);
        /* The first call takes memory for the kernels. */
        while (gpu_is_ours && round > 0 && free_device_bytes() + 16 * MIB < available) {
            usleep(1000);
        }
        const double seconds = slowest(waited);
        say("freed memory came back in %.3f s", seconds);
        best = seconds < best ? seconds : best;
    }
    CHECK(best < 1);
}

/* The mappings of freed memory stay until they total more than the allowance, and then all go. */
void test_allowance(void)
{
    enum {
        FITTING = 4
    };
    /* Of the two ranks, one maps more than half. */
    CUdeviceptr buffers[2 * FITTING + 1];
    long closed = 0;

    CHECK(world_size() == 2 && spy.opens == 0);
    for (int i = 0; i < LENGTH(buffers); i++) {
        buffers[i] = allocate(ALLOWANCE_BYTES / FITTING);
    }
    for (int i = 0; i < LENGTH(buffers); i++) {
        check_case("buffer %d", i);
        share(buffers[i]);
        CHECK_CUDA(cuMemFree(buffers[i]));
        if (spy.opens - closed > FITTING) {
            await_mappings(0);
            closed = spy.opens;
        }
        let_reapers_work();
        CHECK(spy.mappings == spy.opens - closed);
    }
    CHECK(world_total(closed) > 0);
}

/* Every other one is freed. Just their mappings go, though they share blocks with the rest. */
void test_many_allocations(void)
{
    enum {
        ALLOCATIONS = 1000,
        ALLOWED = ALLOWANCE_BYTES / BLOCK_BYTES
    };
    static CUdeviceptr buffers[ALLOCATIONS];
    static bool mapped[ALLOCATIONS];
    const long others = spy.mappings;
    const long opens = spy.opens;
    long of_the_kept = others;

    for (int i = 0; i < ALLOCATIONS; i++) {
        const long before = spy.opens;
        check_case("allocation %d", i);
        buffers[i] = allocate(4 * KIB);
        share(buffers[i]);
        mapped[i] = spy.opens > before;
        of_the_kept += i % 2 == 0 ? spy.opens - before : 0;
    }
    CHECK(spy.mappings - others == spy.opens - opens);
    CHECK(world_total(spy.opens - opens) >= (long)ALLOCATIONS * (world_size() - 1));
    for (int i = 1; i < ALLOCATIONS; i += 2) {
        CHECK_CUDA(cuMemFree(buffers[i]));
    }
    await_mappings(of_the_kept + ALLOWED);
    let_reapers_work();

    for (int i = 0; i < ALLOCATIONS; i += 2) {
        const long before = spy.opens;
        check_case("allocation %d again", i);
        share(buffers[i]);
        CHECK(!mapped[i] || spy.opens == before);
        CHECK_CUDA(cuMemFree(buffers[i]));
    }
    await_mappings(others + ALLOWED);
}

static void run_again(trial_t *trial)
{
    trial_load(trial);
    trial_complete(trial, PATH_SET(PATH_ZERO_COPY));
}

static trial_t *make_persistent(void)
{
    const scenario_t scenario = scenario_plain(ALLREDUCE, PERSISTENT, 1000, MEMORY_DEVICE);
    trial_t *trial = trial_create(&scenario, MPI_COMM_WORLD, world_rank());
    run_again(trial);
    return trial;
}

/* A persistent request holds no mapping between its runs. */
void test_freed_under_request(void)
{
    buffer_t *large[] = {buffer_acquire(MEMORY_DEVICE, OVER_ALLOWANCE),
                         buffer_acquire(MEMORY_DEVICE, OVER_ALLOWANCE)};
    buffer_release(large[0]); /* for the trial to find */
    buffer_release(large[1]);

    trial_t *trial = make_persistent();
    MPI_Request request = trial->request;
    CHECK(world_total(spy.mappings) > 0);

    trial->request = MPI_REQUEST_NULL; /* so that the request outlives it */
    trial_destroy(trial);
    buffer_free_unused();
    await_mappings(0);
    CHECK_MPI(MPI_Request_free(&request));
}

/* One rank's init stays pending, since the others make theirs only once its mappings have gone. */
void test_freed_under_init(void)
{
    const scenario_t scenario = scenario_plain(ALLREDUCE, PERSISTENT, 1000, MEMORY_DEVICE);
    atomic_int *flags = flags_create();
    const CUdeviceptr buffer = share_new(OVER_ALLOWANCE);
    const long waiter = world_most(spy.mappings > 0 ? world_rank() : -1);
    trial_t *trial = NULL;

    if (world_rank() == waiter) {
        trial = trial_create(&scenario, MPI_COMM_WORLD, world_rank());
        atomic_store(&flags[waiter], 1);
        CHECK_CUDA(cuMemFree(buffer));
        await_mappings(0);
        atomic_store(&flags[waiter], 2);
    } else {
        flag_await(&flags[waiter], 1);
        CHECK_CUDA(cuMemFree(buffer));
        flag_await(&flags[waiter], 2);
        trial = trial_create(&scenario, MPI_COMM_WORLD, world_rank());
    }
    run_again(trial);
    trial_destroy(trial);
    flags_destroy(flags);
}

/* What a reset destroys is not closed, unpinned or freed by anyone. */
static void reset_device(void)
{
    CUdevice device;
    CHECK_CUDA(cuCtxGetDevice(&device));
    CHECK_CUDA(cuDevicePrimaryCtxReset(device));
    spy_forget_context();
    gpu_open(0);
}

static void use_device_banks(void)
{
    const CUdeviceptr pooled = allocate_from_pool(BUFFER_BYTES);
    sum(pooled, BUFFER_BYTES, MPI_COMM_WORLD, PATH_SET(PATH_BANKED));
    CHECK(spy.device_bytes > 0);
    CHECK_CUDA(cuMemFreeAsync(pooled, NULL));
    CHECK_CUDA(cuStreamSynchronize(NULL));
}

/* A reset frees its rank's buffers and banks, and takes away the mappings under its reaper. */
void test_resets(void)
{
    for (int round = 0; round < 2 * world_size(); round++) {
        const bool resets = round % world_size() == world_rank();
        const CUdeviceptr buffer = share_new(OVER_ALLOWANCE);
        if (!resets) {
            CHECK_CUDA(cuMemFree(buffer));
            await_mappings(0);
        } else {
            usleep(round * 40000); /* to meet the reaper at different points of its round */
            reset_device();
        }
        CHECK_MPI(MPI_Barrier(MPI_COMM_WORLD));
    }

    /* One rank that has mapped the others' banks, which outgrow the allowance, waits. They reset.
     */
    use_device_banks();
    const long waiter = world_most(spy.mappings > 0 ? world_rank() : -1);
    CHECK(waiter >= 0);
    if (world_rank() == waiter) {
        await_mappings(0);
    } else {
        reset_device();
    }
    use_device_banks();
}

/*
 * An empty call gets the request of the device call before it, whose context may be gone. Open MPI
 * ends most empty calls itself, but hands an MPI_Igather on.
 */
void test_empty_after_reset(void)
{
    const scenario_t full = scenario_plain(GATHER, NONBLOCKING, 5, MEMORY_DEVICE);
    const scenario_t empty = scenario_plain(GATHER, NONBLOCKING, 0, MEMORY_PAGEABLE);
    CUcontext context;

    CHECK(trial_run(&full, MPI_COMM_WORLD, world_rank()) == PATH_ZERO_COPY);
    CHECK_MPI(MPI_Barrier(MPI_COMM_WORLD));
    gpu_reset();
    spy_forget_context();

    /* The new context has the old one's handle, and a current one is never pushed. */
    CHECK_CUDA(cuCtxPopCurrent(&context));
    const long pushes = spy.pushes;
    CHECK(trial_run(&empty, MPI_COMM_WORLD, world_rank()) == PATH_UNCOUNTED);
    CHECK(spy.pushes == pushes);
    CHECK_CUDA(cuCtxPushCurrent(context));
}

/* Says how often the peers had closed their mappings by the time that the frees returned. */
void test_recalled(void)
{
    enum {
        ROUNDS = 10
    };
    int closed_first = 0;
    for (int round = 0; round < ROUNDS; round++) {
        CHECK_CUDA(cuMemFree(share_new(OVER_ALLOWANCE)));
        CHECK_MPI(MPI_Barrier(MPI_COMM_WORLD));
        closed_first += world_total(spy.mappings) == 0;
        await_mappings(0);
    }
    say("mappings were closed before the free in %d of %d rounds", closed_first, ROUNDS);
}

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
                                                   i % 2 ? 70001 : 100, MEMORY_DEVICE);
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

/* Two ranks free 70% of the device and take it again at once: as one arena each, and in pieces. */
void test_refill(void)
{
    CHECK(gpu_is_ours && world_size() == 2);
    CHECK_CUDA(cuMemFree(share_new(OVER_ALLOWANCE))); /* the kernels take their memory first */
    const size_t each = (size_t)world_total((long)free_device_bytes()) / 2 / 100 * 35;

    for (int round = 0; round < 6; round++) {
        CUdeviceptr buffers[16];
        const int pieces = round < 3 ? 1 : LENGTH(buffers);
        check_case("round %d", round);
        for (int i = 0; i < pieces; i++) {
            buffers[i] = allocate(each / pieces);
        }
        for (int i = 0; i < pieces; i++) {
            if (pieces == 1) {
                sum(buffers[i], KIB, MPI_COMM_WORLD, PATH_SET(PATH_BANKED));
            } else {
                share(buffers[i]);
            }
        }
        for (int i = 0; i < pieces; i++) {
            CHECK_CUDA(cuMemFree(buffers[i]));
        }
    }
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

/* Each pair of ranks has an executor of its own, whose budget has room for all its peer's buffers.
 */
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

/* Whether IPC crosses PID namespaces is up to the driver. If it does, so must the reaper. */
void test_any_namespace(void)
{
    const path_set_t fast = PATH_SET(PATH_ZERO_COPY) | PATH_SET(PATH_BANKED);
    const CUdeviceptr buffer = allocate(OVER_ALLOWANCE);
    sum(buffer, KIB, MPI_COMM_WORLD, fast);
    const path_t path = sum(buffer, BUFFER_BYTES, MPI_COMM_WORLD, fast);
    say("the process ids sum to %ld, and the path is %s", world_total(getpid()), path_names[path]);
    CHECK((world_total(spy.mappings) > 0) == (path == PATH_ZERO_COPY));
    CHECK_CUDA(cuMemFree(buffer));
    await_mappings(0);
}
