/* Preloaded, this makes one collective of each example give a wrong result, and report success. */
#include <mpi.h>

/* The solver gets an eighth of each face, from the wrong place. */
int MPI_Neighbor_alltoallv(const void *from, const int from_counts[], const int from_offsets[],
                           MPI_Datatype from_type, void *to, const int to_counts[],
                           const int to_offsets[], MPI_Datatype to_type, MPI_Comm comm)
{
    (void)from_type, (void)to_type;
    return PMPI_Neighbor_alltoallv(from, from_counts, from_offsets, MPI_BYTE, to, to_counts,
                                   to_offsets, MPI_BYTE, comm);
}

/* The FFT's blocks go to the wrong ranks, in a way that the way back undoes. */
int MPI_Alltoall(const void *from, int from_count, MPI_Datatype from_type, void *to, int to_count,
                 MPI_Datatype to_type, MPI_Comm comm)
{
    int rank;
    MPI_Comm reversed;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_split(comm, 0, -rank, &reversed);
    PMPI_Alltoall(from, from_count, from_type, to, to_count, to_type, reversed);
    return MPI_Comm_free(&reversed);
}

/* In these two, the last tenth of a gradient stays each rank's own. */
int MPI_Allreduce(const void *from, void *to, int count, MPI_Datatype type, MPI_Op op,
                  MPI_Comm comm)
{
    return PMPI_Allreduce(from, to, count - count / 10, type, op, comm);
}

int MPI_Iallreduce(const void *from, void *to, int count, MPI_Datatype type, MPI_Op op,
                   MPI_Comm comm, MPI_Request *request)
{
    return PMPI_Iallreduce(from, to, count - count / 10, type, op, comm, request);
}
