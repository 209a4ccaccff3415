/* Loading the kernels waits for the device, so it happens where the program can expect it. */
#include "beside.h"

/* With a context current in MPI_Init, not even the first call waits. */
void test_first_call(void)
{
    for (const call_t *call = calls_of_job(); call->count; call++) {
        call_beside(call, BLOCKING, STREAM_NON_BLOCKING);
    }
}

/* Only one rank runs a kernel in the first call. The others do so later, beside their own. */
void test_new_executors(void)
{
    trial_t *trial = call_prepare(&small_sum, BLOCKING);
    call_make(&small_sum, trial);
    call_finish(trial);

    for (int turn = 0; turn < 4 * world_size(); turn++) {
        const call_t *call = turn % 2 ? &large_sum : &small_sum;
        trial = call_prepare(call, BLOCKING);
        spinner_start(STREAM_NON_BLOCKING);
        arrive_late(turn / 4);
        call_make(call, trial);
        spinner_stop();
        call_finish(trial);
    }
}
