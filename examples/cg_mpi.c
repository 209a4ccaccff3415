/* The solver's communication as MPI collectives, on a Cartesian communicator. */
#include "cg_transport.h"
#include "example.h"

#include <stdio.h>
#include <string.h>

static MPI_Comm line;
static bool knows_stream; /* the communicator does, so nothing here waits for it */

/* A collective, as MPI_Sendrecv on GPU memory needs a CUDA-aware MPI. */
static void exchange_faces(double *vector, int plane, int planes)
{
    const int counts[] = {plane, plane};
    const int faces[] = {0, (planes - 1) * plane};
    const int ghosts[] = {0, (planes + 1) * plane};
    if (!knows_stream) {
        enter_collective();
    }
    MPI_Neighbor_alltoallv(vector, counts, faces, MPI_DOUBLE, vector - plane, counts, ghosts,
                           MPI_DOUBLE, line);
    leave_collective();
}

static void sum_over_ranks(double *scalar)
{
    if (!knows_stream) {
        enter_collective();
    }
    MPI_Allreduce(MPI_IN_PLACE, scalar, 1, MPI_DOUBLE, MPI_SUM, line);
    leave_collective();
}

static void close_line(void)
{
    MPI_Comm_free(&line);
}

/* Replaces the line by one that is ordered on the stream. Returns whether its calls are enqueued.
 */
static bool order_on_stream(void)
{
    char handle[32], mode[32];
    snprintf(handle, sizeof handle, "%p", (void *)stream);
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "coll_gpu_stream", handle);
    MPI_Comm plain = line;
    MPI_Comm_dup_with_info(plain, info, &line);
    MPI_Comm_free(&plain);
    MPI_Info_free(&info);

    int found; /* only with coll/gpu */
    MPI_Comm_get_info(line, &info);
#if MPI_VERSION >= 4
    MPI_Info_get_string(info, "coll_gpu_stream_mode", &(int){sizeof mode}, mode, &found);
#else
    MPI_Info_get(info, "coll_gpu_stream_mode", sizeof mode - 1, mode, &found);
#endif
    MPI_Info_free(&info);
    knows_stream = found;
    return found && strcmp(mode, "enqueued") == 0;
}

transport_t open_mpi(bool ordered)
{
    MPI_Cart_create(MPI_COMM_WORLD, 1, &ranks, (const int[]){false}, false, &line);
    return (transport_t){exchange_faces, sum_over_ranks, close_line, ordered && order_on_stream()};
}
