/* On a CUDA-aware Open MPI, the transport and the component use the same device buffers in turn. */
#include "staging.h"

#include <stdlib.h>

/* Word i is `first + i * step`. */
static void expect_words(const buffer_t *buffer, int first, int step)
{
    int *words = checked_calloc(1, buffer->bytes);

    buffer_read(buffer, words);
    for (int i = 0; i < (int)(buffer->bytes / sizeof(int)); i++) {
        CHECK(words[i] == first + i * step);
    }
    free(words);
}

/* Messages go round the ring during an allreduce of the same source, and then carry its result. */
static void exchange_and_sum(int count)
{
    const int ranks = world_size();
    const int next = (world_rank() + 1) % ranks;
    const int previous = (world_rank() + ranks - 1) % ranks;
    buffer_t *own = buffer_acquire(MEMORY_DEVICE, count * sizeof(int));
    buffer_t *halo = buffer_acquire(MEMORY_DEVICE, own->bytes);
    buffer_t *sum = buffer_acquire(MEMORY_DEVICE, own->bytes);
    int *words = checked_calloc(1, own->bytes);
    MPI_Request requests[2];

    check_case("messages and an allreduce of %d ints", count);
    for (int i = 0; i < count; i++) {
        words[i] = world_rank() + i;
    }
    buffer_write(own, words);
    CHECK_CUDA(cuCtxSynchronize());

    const path_counts_t before = paths_read();
    CHECK_MPI(MPI_Irecv(halo->data, count, MPI_INT, previous, 0, MPI_COMM_WORLD, &requests[0]));
    CHECK_MPI(MPI_Isend(own->data, count, MPI_INT, next, 0, MPI_COMM_WORLD, &requests[1]));
    CHECK_MPI(MPI_Allreduce(own->data, sum->data, count, MPI_INT, MPI_SUM, MPI_COMM_WORLD));
    CHECK_MPI(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
    paths_expect(&before, PATH_ZERO_COPY, 1);
    expect_words(halo, previous, 1);

    CHECK_MPI(MPI_Sendrecv(sum->data, count, MPI_INT, next, 0, halo->data, count, MPI_INT, previous,
                           0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    expect_words(halo, ranks * (ranks - 1) / 2, ranks);
    free(words);
    buffer_release(sum);
    buffer_release(halo);
    buffer_release(own);
}

/* Both keep mappings of a peer's buffers, so each size comes again in new allocations. */
void test_point_to_point(void)
{
    for (int round = 0; round < 2; round++) {
        for (int count = 3; count < 1 << 22; count *= 100) {
            exchange_and_sum(count);
        }
        CHECK_MPI(MPI_Barrier(MPI_COMM_WORLD));
        buffer_free_unused();
    }
}
