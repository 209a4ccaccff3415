/* Fails each of a rank's driver calls in turn: as a stream communicator is made, and in a call. */
#include "attempt.h"
#include "tests/mpi/job.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

typedef enum stream_mode {
    REFUSED,
    SYNCHRONOUS,
    ENQUEUED
} stream_mode_t;

static stream_mode_t usual;

static MPI_Comm order_on(MPI_Comm parent, CUstream stream)
{
    char value[32];
    snprintf(value, sizeof value, "%" PRIuPTR, (uintptr_t)stream);
    return comm_with_key(parent, value);
}

static stream_mode_t common_mode(MPI_Comm comm)
{
    const char *text = comm_mode(comm);
    const stream_mode_t mode = !text[0]                   ? REFUSED
                               : strcmp(text, "enqueued") ? SYNCHRONOUS
                                                          : ENQUEUED;
    CHECK(world_most(mode) == (long)mode);
    return mode;
}

/* Its communicator has two channels, and its type needs a table. */
static scenario_t halo(void)
{
    scenario_t scenario = scenario_plain(ALLTOALL, BLOCKING, 120, MEMORY_DEVICE);
    scenario.topology = CARTESIAN;
    scenario.granule = 12;
    for (int rank = 0; rank < scenario.ranks; rank++) {
        scenario.placements[rank][RECEIVE].shape = SHAPE_INDEXED;
    }
    return scenario;
}

static ending_t attempt(cuda_sim_fault_t fault, bool in_call, unsigned nth, bool *modes)
{
    const scenario_t scenario = halo();
    const bool is_victim = world_rank() == (int)nth % 2 * LAST_RANK;
    CUstream stream;

    check_case("fault %d at driver call %u of the %s", fault, nth, in_call ? "call" : "set-up");
    renew_context(true);
    CHECK_CUDA(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    MPI_Comm parent = scenario_communicator(&scenario, MPI_COMM_WORLD);
    trial_t *trial = trial_create(&scenario, parent, world_rank());
    trial_load(trial);
    CHECK_CUDA(cuCtxSynchronize());

    cuSimArm(fault, is_victim && !in_call ? nth : 0);
    trial->comm = order_on(parent, stream);
    const char *struck = cuSimDisarm();
    const stream_mode_t mode = common_mode(trial->comm);
    modes[mode] = true;

    cuSimArm(fault, is_victim && in_call ? nth : 0);
    int error = trial_invoke(trial);
    struck = in_call ? cuSimDisarm() : struck;
    const bool is_alive = cuCtxSynchronize() == CUDA_SUCCESS;
    /* A context that dies takes its queued kernels along. Its next call tells the peers. */
    if (!is_alive && mode == ENQUEUED) {
        error = trial_invoke(trial);
        CHECK(error != MPI_SUCCESS);
    }
    const bool any_struck = world_most(struck != NULL);
    const bool any_failed = world_most(error != MPI_SUCCESS);
    CHECK(any_struck || (mode == usual && !any_failed));
    CHECK(mode != REFUSED || error != MPI_SUCCESS);
    if (mode == ENQUEUED && any_failed) {
        CHECK(trial_invoke(trial) != MPI_SUCCESS);
    } else if (error == MPI_SUCCESS && is_alive) {
        trial_verify(trial);
    }

    CHECK_MPI(MPI_Comm_free(&trial->comm));
    CHECK_MPI(MPI_Comm_free(&parent));
    cuSimRevive();
    trial_destroy(trial);
    CHECK_CUDA(cuStreamDestroy(stream));
    return !any_struck ? UNSTRUCK : any_failed ? FAILED : SURVIVED;
}

static void sweep(cuda_sim_fault_t fault, bool in_call)
{
    int endings[ENDINGS] = {0};
    bool modes[ENQUEUED + 1] = {0};
    for (unsigned nth = 1; endings[UNSTRUCK] < 2; nth++) {
        endings[attempt(fault, in_call, nth, modes)]++;
    }
    say("%d faults ended in right results and %d in errors", endings[SURVIVED], endings[FAILED]);
    CHECK(endings[FAILED] > 0 && (endings[SURVIVED] > 0 || fault != CUDA_SIM_ONCE));
    CHECK(in_call || (modes[REFUSED] && modes[SYNCHRONOUS]));
}

int main(int argc, char **argv)
{
    usual = argc > 1 && strcmp(argv[1], "synchronous") == 0 ? SYNCHRONOUS : ENQUEUED;
    check_init(MPI_THREAD_SINGLE);
    gpu_open(0);
    for (cuda_sim_fault_t fault = CUDA_SIM_ONCE; fault <= CUDA_SIM_STICKY; fault++) {
        if (usual == ENQUEUED) {
            sweep(fault, false);
        }
        sweep(fault, true);
    }
    check_case("shutdown");
    buffer_free_unused();
    CHECK_MPI(MPI_Finalize());
    expect_nothing_held();
    return 0;
}
