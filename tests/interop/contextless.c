/* A long sum, blocking and nonblocking, on a thread that has no context while it is in MPI. */
#include "tests/mpi/buffer.h"
#include "tests/mpi/check.h"

#include <mpi.h>

#define COUNT (1 << 20)

static void sum(bool blocking)
{
    static int words[COUNT];
    buffer_t *buffer = buffer_acquire(MEMORY_DEVICE, sizeof words);
    MPI_Request request = MPI_REQUEST_NULL;
    CUcontext context;

    check_case("a sum, blocking %d", blocking);
    for (int i = 0; i < COUNT; i++) {
        words[i] = i;
    }
    buffer_write(buffer, words);
    CHECK_CUDA(cuCtxPopCurrent(&context));
    if (blocking) {
        CHECK_MPI(
            MPI_Allreduce(MPI_IN_PLACE, buffer->data, COUNT, MPI_INT, MPI_SUM, MPI_COMM_WORLD));
    } else {
        CHECK_MPI(MPI_Iallreduce(MPI_IN_PLACE, buffer->data, COUNT, MPI_INT, MPI_SUM,
                                 MPI_COMM_WORLD, &request));
        CHECK_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE));
    }
    CHECK_CUDA(cuCtxPushCurrent(context));
    buffer_read(buffer, words);
    for (int i = 0; i < COUNT; i++) {
        CHECK(words[i] == i * world_size());
    }
    buffer_release(buffer);
}

int main(void)
{
    check_init(MPI_THREAD_SINGLE);
    gpu_open(0);
    sum(false);
    sum(true);
    check_case("shutdown");
    gpu_close();
    return MPI_Finalize();
}
