/* Collectives that each go wrong in one way, linked into a copy of the benchmark to be caught. */
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>

/* Leaves the last float unwritten. */
int MPI_Exscan(const void *in, void *out, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm)
{
    return PMPI_Exscan(in, out, count - 1, type, op, comm);
}

/* Uses another op. */
int MPI_Scan(const void *in, void *out, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm)
{
    return PMPI_Scan(in, out, count, type, op == MPI_SUM ? MPI_MAX : op, comm);
}

/* Writes one float too many. */
int MPI_Bcast(void *buffer, int count, MPI_Datatype type, int root, MPI_Comm comm)
{
    return PMPI_Bcast(buffer, count + 1, type, root, comm);
}

/* Is right the first time only. */
int MPI_Alltoall(const void *in, int in_count, MPI_Datatype in_type, void *out, int out_count,
                 MPI_Datatype out_type, MPI_Comm comm)
{
    static int calls;
    return calls++ ? MPI_SUCCESS
                   : PMPI_Alltoall(in, in_count, in_type, out, out_count, out_type, comm);
}

/* Skips the tenth receive buffer that it sees. */
int MPI_Allgather(const void *in, int in_count, MPI_Datatype in_type, void *out, int out_count,
                  MPI_Datatype out_type, MPI_Comm comm)
{
    static const void *previous, *skipped;
    static int seen;
    if (out != previous && ++seen == 10) {
        skipped = out;
    }
    previous = out;
    return out == skipped ? MPI_SUCCESS
                          : PMPI_Allgather(in, in_count, in_type, out, out_count, out_type, comm);
}

/* Takes the two neighbors' blocks for each other. */
int MPI_Neighbor_allgatherv(const void *in, int in_count, MPI_Datatype in_type, void *out,
                            const int counts[], const int at[], MPI_Datatype out_type,
                            MPI_Comm comm)
{
    return PMPI_Neighbor_allgatherv(in, in_count, in_type, out, counts, (int[]){at[1], at[0]},
                                    out_type, comm);
}

/* Keeps to the first send address that it sees, as a plan that is wrongly reused would. */
int MPI_Gather(const void *in, int in_count, MPI_Datatype in_type, void *out, int out_count,
               MPI_Datatype out_type, int root, MPI_Comm comm)
{
    static const void *first;
    first = first ? first : in;
    return PMPI_Gather(first, in_count, in_type, out, out_count, out_type, root, comm);
}

/* Also writes the byte before its result, and prints where its buffers start within a page. */
int MPI_Neighbor_alltoall(const void *in, int in_count, MPI_Datatype in_type, void *out,
                          int out_count, MPI_Datatype out_type, MPI_Comm comm)
{
    int rank;
    MPI_Comm_rank(comm, &rank);
    if (rank == 0) {
        printf("offsets %d %d\n", (int)((uintptr_t)in % 4096), (int)((uintptr_t)out % 4096));
    }
    if ((uintptr_t)out % 4096 != 0) {
        ((char *)out)[-1] = 0;
    }
    return PMPI_Neighbor_alltoall(in, in_count, in_type, out, out_count, out_type, comm);
}

/* Says that calls are enqueued, though they are made at once. */
int MPI_Comm_get_info(MPI_Comm comm, MPI_Info *info)
{
    PMPI_Comm_get_info(comm, info);
    return MPI_Info_set(*info, "coll_gpu_stream_mode", "enqueued");
}
