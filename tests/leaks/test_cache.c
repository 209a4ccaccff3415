/* The cache of mappings: freed memory comes back. */
#include "leaks.h"
#include "tests/mpi/flags.h"

#include <unistd.h>

static double slowest(double seconds)
{
    CHECK_MPI(MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD));
    return seconds;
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

/* Two ranks free 70% of the device and take it again at once: as one arena each, and in pieces. */
void test_refill(void)
{
    CHECK(gpu_is_ours && world_size() == 2);
    CHECK_CUDA(cuMemFree(share_new(OVER_ALLOWANCE))); /* the kernels take their memory first */
    const size_t each = (size_t)world_total((long)free_device_bytes()) / 2 / 100 * 35;
    size_t device_bytes;
    CHECK_CUDA(cuMemGetInfo(&(size_t){0}, &device_bytes));

    for (int round = 0; round < 6; round++) {
        CUdeviceptr buffers[16];
        const int pieces = round < 3 ? 1 : LENGTH(buffers);
        check_case("round %d", round);
        for (int i = 0; i < pieces; i++) {
            buffers[i] = allocate(each / pieces);
        }
        for (int i = 0; i < pieces; i++) {
            const bool fits = each / pieces * (i + 1) <= device_bytes / 8;
            check_case("round %d, piece %d", round, i);
            /* On its second use, a piece may take the place of one that has long been idle. */
            const path_set_t first = fits ? ZERO_COPY : BANKED;
            sum(buffers[i], KIB, MPI_COMM_WORLD, first);
            sum(buffers[i], KIB, MPI_COMM_WORLD, pieces > 1 ? first | ZERO_COPY : first);
        }
        for (int i = 0; i < pieces; i++) {
            CHECK_CUDA(cuMemFree(buffers[i]));
        }
    }
}

/*
 * Where frees are announced, arenas of 35% of the device are mapped, and are back when their free
 * returns. One rank frees late, when its peer is waiting for it in the next call.
 */
void test_arenas(void)
{
    CHECK(gpu_is_ours && world_size() == 2);
    CHECK_CUDA(cuMemFree(share_new(OVER_ALLOWANCE))); /* the kernels take their memory first */
    const size_t each =
        (size_t)world_total((long)free_device_bytes()) / 2 / 100 * 35 / BLOCK_BYTES * BLOCK_BYTES;

    for (int round = 0; round < 12; round++) {
        const bool is_virtual = round % 4 >= 2;
        const CUdeviceptr arena = is_virtual ? allocate_virtual(each) : allocate(each);
        check_case("round %d", round);
        share(arena + each / 2);
        usleep(world_rank() == round % 2 ? 10000 : 0);
        if (is_virtual) {
            free_virtual(arena, each);
        } else {
            CHECK_CUDA(cuMemFree(arena));
        }
    }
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
