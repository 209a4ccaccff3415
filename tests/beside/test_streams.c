/* A call waits for the work on the legacy default stream, and for no other stream's. */
#include "beside.h"

static void every_call_beside(stream_kind_t kind)
{
    trial_load_kernels();
    for (const call_t *call = calls_of_job(); call->count; call++) {
        for (form_t form = 0; form < FORMS; form++) {
            call_beside(call, form, kind);
        }
    }
}

void test_non_blocking_stream(void)
{
    every_call_beside(STREAM_NON_BLOCKING);
}

void test_ordinary_stream(void)
{
    every_call_beside(STREAM_ORDINARY);
}

void test_per_thread_stream(void)
{
    every_call_beside(STREAM_PER_THREAD);
}

/* Needs coll_gpu_wait_default_stream=0. */
void test_legacy_ignored(void)
{
    every_call_beside(STREAM_LEGACY);
}

/* Clears the buffer, and has the legacy stream put its contents back after a slow kernel. */
static void produce_late(const buffer_t *buffer, const buffer_t *spare)
{
    const CUdeviceptr data = (CUdeviceptr)buffer->data;
    CHECK_CUDA(cuMemcpyDtoD((CUdeviceptr)spare->data, data, buffer->bytes));
    CHECK_CUDA(cuMemsetD8(data, 0, buffer->bytes));
    CHECK_CUDA(cuCtxSynchronize());
    CHECK_MPI(MPI_Barrier(MPI_COMM_WORLD));
    spinner_delay(STREAM_LEGACY, 40 * (1 + world_rank()));
    CHECK_CUDA(cuMemcpyDtoDAsync(data, (CUdeviceptr)spare->data, buffer->bytes, CU_STREAM_LEGACY));
}

/* The spinner is queued behind that work, so the legacy stream stays busy when it is done. */
void test_legacy_awaited(void)
{
    trial_load_kernels();
    for (const call_t *call = calls_of_job(); call->count; call++) {
        for (form_t form = 0; form < FORMS; form++) {
            trial_t *trial = call_prepare(call, form);
            const buffer_t *input =
                (trial->send.side.used ? trial->send : trial->receive).buffers[0];
            buffer_t *spare = buffer_acquire(MEMORY_DEVICE, input->bytes);
            produce_late(input, spare);
            spinner_launch(STREAM_ORDINARY);
            call_make(call, trial);
            spinner_stop();
            buffer_release(spare);
            call_finish(trial);
        }
    }
}

/* One rank's kernel takes all multiprocessors for a while, as the call's kernels begin to come. */
void test_full_gpu(void)
{
    for (const call_t *call = calls_of_job(); call->count; call++) {
        for (int filler = 0; filler < world_size(); filler++) {
            trial_t *trial = call_prepare(call, BLOCKING);
            CHECK_MPI(MPI_Barrier(MPI_COMM_WORLD));
            if (world_rank() == filler) {
                spinner_fill_gpu(20);
            }
            call_make(call, trial);
            call_finish(trial);
        }
    }
}
