/* Kernels that wait in vain. The first two tests need coll_gpu_protocol=auto, or nothing rests. */
#include "concurrent.h"

#include <unistd.h>

enum {
    BUSY_MS = 200, /* longer than a simulated kernel waits */
    PAUSES_BEFORE_REST = 4,
    FIRST_REST = 64 /* calls, or twice as many */
};

static void dawdle(void *unused)
{
    (void)unused;
    usleep(BUSY_MS * 1000);
}

/* The last rank's input is right only when its default stream has ended some slow work. */
static int call_behind_work(trial_t *trial)
{
    const buffer_t *input = trial->send.buffers[0];
    buffer_t *spare = buffer_acquire(MEMORY_DEVICE, input->bytes);

    trial_load(trial);
    CHECK_CUDA(cuMemcpyDtoD((CUdeviceptr)spare->data, (CUdeviceptr)input->data, input->bytes));
    CHECK_CUDA(cuCtxSynchronize());
    CHECK_MPI(MPI_Barrier(MPI_COMM_WORLD));
    if (world_rank() == world_size() - 1) {
        CHECK_CUDA(cuMemsetD8((CUdeviceptr)input->data, 0, input->bytes));
        CHECK_CUDA(cuLaunchHostFunc(NULL, dawdle, NULL));
        CHECK_CUDA(cuMemcpyDtoD((CUdeviceptr)input->data, (CUdeviceptr)spare->data, input->bytes));
    }
    const int error = trial_try(trial);
    CHECK_CUDA(cuCtxSynchronize());
    buffer_release(spare);
    return error;
}

/* Kernels pause for it, but not in so many calls in a row that the communicator would rest. */
void test_busy_stream(void)
{
    const scenario_t scenario = pooled_call(ALLREDUCE, SHORT);
    const int calls = PAUSES_BEFORE_REST + 1;
    MPI_Comm comm = duplicate_world();
    trial_t *trial = trial_create(&scenario, comm, world_rank());

    run_concurrently(&scenario, comm); /* loading the kernels waits for the stream */
    const path_counts_t before = paths_read();
    spy.kernels = 0;
    for (int call = 0; call < calls; call++) {
        CHECK_MPI(call_behind_work(trial));
        trial_verify(trial);
    }
    paths_expect(&before, PATH_CONCURRENT, calls);
    CHECK(spy.kernels > calls);
    trial_destroy(trial);
    CHECK_MPI(MPI_Comm_free(&comm));
}

/* Returns how many calls take this path in a row, of which one has been made. */
static int count_calls(path_t path, size_t count, MPI_Comm comm)
{
    for (int calls = 1;; calls++) {
        const scenario_t scenario = pooled_call(ALLREDUCE, count);

        CHECK(calls <= 2 * FIRST_REST);
        if (run_call(&scenario, comm, UNMAPPED_PATHS) != path) {
            return calls;
        }
    }
}

/* Each rank seems to have a GPU to itself, yet their kernels take turns. */
void test_time_slices(void)
{
    const scenario_t first = pooled_call(ALLREDUCE, LONG);
    MPI_Comm comm = duplicate_world();

    run_concurrently(&first, comm);
    CHECK(count_calls(PATH_CONCURRENT, LONG, comm) > 1);
    CHECK(count_calls(PATH_BANKED, SHORT, comm) >= FIRST_REST);
    CHECK_MPI(MPI_Comm_free(&comm));
}

/* The call is overdue while some kernels have paused and one is yet to run. */
void test_timeout(void)
{
    for (long launched = 0, errors = 0; launched < world_size() || errors < world_size();) {
        const scenario_t scenario = pooled_call(ALLREDUCE, LONG);
        MPI_Comm comm = duplicate_world_with("timeout", "100ms");
        trial_t *trial = trial_create(&scenario, comm, world_rank());

        /* On a busy machine the time may be up before the launches, or be noticed too late. */
        spy.kernels = 0;
        const int class = error_class(call_behind_work(trial));
        CHECK(class == MPI_SUCCESS || class == MPI_ERR_OTHER);
        launched = world_total(spy.kernels > 0);
        errors = world_total(class != MPI_SUCCESS);
        trial_destroy(trial);
        CHECK_MPI(MPI_Comm_free(&comm));

        /* The channels are left with some flags of that call. */
        const scenario_t next = pooled_call(ALLREDUCE, LONG);
        run_concurrently(&next, MPI_COMM_WORLD);
    }
}
