/*
 * A stock component may make up its mind about a communicator in its first call there. So each
 * collective that coll/han has comes first on a communicator of its own, on host buffers and on
 * device buffers, and all of them follow on both. The argument is the path of short device calls.
 */
#include "tests/mpi/buffer.h"
#include "tests/mpi/check.h"
#include "tests/mpi/job.h"
#include "tests/mpi/menu.h"
#include "tests/mpi/paths.h"

#include <mpi.h>

#define MOST_RANKS 8

typedef enum collective {
    ALLGATHER,
    ALLREDUCE,
    BARRIER,
    BCAST,
    GATHER,
    REDUCE,
    SCATTER,
    COLLECTIVES
} collective_t;

static path_t device_path;

static int word(int rank, int index)
{
    return 100 * (rank + 1) + index;
}

static int call(collective_t collective, void *in, void *out, MPI_Comm comm)
{
    switch (collective) {
    case ALLGATHER:
        return MPI_Allgather(in, 1, MPI_INT, out, 1, MPI_INT, comm);
    case ALLREDUCE:
        return MPI_Allreduce(in, out, 1, MPI_INT, MPI_SUM, comm);
    case BCAST:
        return MPI_Bcast(world_rank() == 0 ? in : out, 1, MPI_INT, 0, comm);
    case GATHER:
        return MPI_Gather(in, 1, MPI_INT, out, 1, MPI_INT, 0, comm);
    case REDUCE:
        return MPI_Reduce(in, out, 1, MPI_INT, MPI_SUM, 0, comm);
    case SCATTER:
        return MPI_Scatter(in, 1, MPI_INT, out, 1, MPI_INT, 0, comm);
    default:
        return MPI_Barrier(comm);
    }
}

/* 0 for a word that the call leaves alone. */
static int expected(collective_t collective, int index)
{
    const int rank = world_rank();
    const int size = world_size();

    if (collective == ALLGATHER || (collective == GATHER && rank == 0)) {
        return index < size ? word(index, 0) : 0;
    }
    if (index > 0) {
        return 0;
    }
    if (collective == ALLREDUCE || (collective == REDUCE && rank == 0)) {
        return 100 * size * (size + 1) / 2;
    }
    if (collective == BCAST && rank != 0) {
        return word(0, 0);
    }
    return collective == SCATTER ? word(0, rank) : 0;
}

static void check_call(collective_t collective, memory_t memory, MPI_Comm comm)
{
    int words[MOST_RANKS] = {0};
    buffer_t *in = buffer_acquire(memory, sizeof words);
    buffer_t *out = buffer_acquire(memory, sizeof words);

    buffer_write(out, words);
    for (int i = 0; i < MOST_RANKS; i++) {
        words[i] = word(world_rank(), i);
    }
    buffer_write(in, words);

    const path_counts_t before = paths_read();
    const bool on_device = memory == MEMORY_DEVICE && collective != BARRIER;
    CHECK_MPI(call(collective, in->data, out->data, comm));
    const path_t path = on_device ? device_path : PATH_HOST;
    const bool reduces = collective == ALLREDUCE || collective == REDUCE;
    paths_expect_one(&before, reduces ? PATH_SET(path) : paths_for_movement(path));
    buffer_read(out, words);
    for (int i = 0; i < MOST_RANKS; i++) {
        CHECK(words[i] == expected(collective, i));
    }
    buffer_release(in);
    buffer_release(out);
}

static void begin_with(collective_t first, memory_t memory)
{
    MPI_Comm comm = duplicate_world();

    check_case("collective %d first, on %s memory", first, memory_names[memory]);
    check_call(first, memory, comm);
    for (collective_t collective = 0; collective < COLLECTIVES; collective++) {
        check_call(collective, MEMORY_DEVICE, comm);
        check_call(collective, MEMORY_PAGEABLE, comm);
    }
    CHECK_MPI(MPI_Comm_free(&comm));
}

int main(int argc, char **argv)
{
    static const char *const names[] = {"staged", "zero-copy", NULL};
    static const path_t paths[] = {PATH_STAGED, PATH_ZERO_COPY};
    const int choice = argc == 2 ? menu_index(names, argv[1]) : -1;

    check_init(MPI_THREAD_SINGLE);
    CHECK(choice >= 0 && world_size() <= MOST_RANKS);
    device_path = paths[choice];
    gpu_open(0);
    paths_open();
    for (collective_t first = 0; first < COLLECTIVES; first++) {
        begin_with(first, MEMORY_PAGEABLE);
        begin_with(first, MEMORY_DEVICE);
    }
    check_case("shutdown");
    paths_close();
    gpu_close();
    return MPI_Finalize();
}
