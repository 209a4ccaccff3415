/*
 * A call that has failed has nothing in flight. Its pool buffers are freed at once, in a stream
 * that waits for no other, so that a late copy or kernel faults.
 */
#include "buffers.h"

#include <stdatomic.h>
#include <unistd.h>

typedef enum mistake {
    OTHER_OP,
    OTHER_SIZE,
    MISTAKES
} mistake_t;

/* A call may rightly wait for this work, so it also ends by itself. */
static void linger(void *released)
{
    for (int naps = 0; naps < 50 && !atomic_load((atomic_bool *)released); naps++) {
        usleep(1000);
    }
}

static void run_failed_call(form_t form, bin_t bin, mistake_t mistake, bool behind_work,
                            bool expects_idle)
{
    const scenario_t usual = scenario_plain(ALLREDUCE, form, bin_count(bin), MEMORY_POOL);
    scenario_t own = usual;
    if (world_rank() == RANKS - 1) {
        own.op = mistake == OTHER_OP ? OP_MAX : usual.op;
        own.count -= mistake == OTHER_SIZE;
    }
    check_case("ranks that disagree on the %s of a %s", mistake == OTHER_OP ? "op" : "size",
               scenario_describe(&own));

    /* The banks are ready, and the last call was like this one. */
    trial_t *trial = trial_create(&usual, MPI_COMM_WORLD, world_rank());
    trial_load(trial);
    trial_complete(trial, PATH_SET(PATH_BANKED));
    trial_destroy(trial);

    trial = trial_draft(&own);
    argument_t *arguments[] = {&trial->send, &trial->receive};
    CUdeviceptr allocations[LENGTH(arguments)];
    CUstream stream;
    atomic_bool released = false;
    CHECK_CUDA(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    for (int i = 0; i < LENGTH(arguments); i++) {
        CHECK_CUDA(cuMemAllocAsync(&allocations[i], arguments[i]->buffers[0]->bytes, stream));
        argument_move(arguments[i], (void *)allocations[i]);
    }
    CHECK_CUDA(cuCtxSynchronize());
    CHECK_MPI(MPI_Barrier(MPI_COMM_WORLD));
    if (behind_work) {
        CHECK_CUDA(cuLaunchHostFunc(NULL, linger, &released));
    }

    CHECK(error_class(trial_try(trial)) == (mistake == OTHER_OP ? MPI_ERR_ARG : MPI_ERR_TRUNCATE));
    if (expects_idle) {
        CHECK_CUDA(cuStreamQuery(NULL));
    }
    for (int i = 0; i < LENGTH(arguments); i++) {
        CHECK_CUDA(cuMemFreeAsync(allocations[i], stream));
    }
    CHECK_CUDA(cuStreamSynchronize(stream));
    atomic_store(&released, true);
    CHECK_CUDA(cuCtxSynchronize());

    CHECK_CUDA(cuStreamDestroy(stream));
    trial_destroy(trial);
}

static void run_failed_calls(bool behind_work, bool expects_idle)
{
    for (form_t form = BLOCKING; form < FORMS; form++) {
        for (mistake_t mistake = OTHER_OP; mistake < MISTAKES; mistake++) {
            run_failed_call(form, SMALL, mistake, behind_work, expects_idle);
            run_failed_call(form, LARGE, mistake, behind_work, expects_idle);
        }
    }
}

void test_failed_calls(void)
{
    run_failed_calls(false, false);
}

/* For the simulator. A real stream stays busy for a moment after its kernel's last write. */
void test_failed_leaves_idle(void)
{
    run_failed_calls(false, true);
}

/* Work on the default stream holds up what the call has queued, however quick the GPU is. */
void test_failed_behind_work(void)
{
    run_failed_calls(true, false);
}
