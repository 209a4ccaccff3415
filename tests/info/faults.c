/* Collectives that each go wrong in one way, linked into a copy of coll-gpu-info to be caught. */
#include <mpi.h>

/* Leaves the last word unwritten. */
int MPI_Bcast(void *buffer, int count, MPI_Datatype type, int root, MPI_Comm comm)
{
    return PMPI_Bcast(buffer, count - 1, type, root, comm);
}

/* Gives the right values, by way of the host: stock code alone serves a receive that is longer. */
int MPI_Alltoall(const void *in, int in_count, MPI_Datatype in_type, void *out, int out_count,
                 MPI_Datatype out_type, MPI_Comm comm)
{
    static const int both[] = {0, 1}, weights[] = {1, 1};
    MPI_Comm graph;

    MPI_Dist_graph_create_adjacent(comm, 2, both, weights, 2, both, weights, MPI_INFO_NULL, 0,
                                   &graph);
    int error = MPI_Neighbor_alltoallv(in, (int[]){in_count, in_count}, (int[]){0, in_count},
                                       in_type, out, (int[]){out_count + 1, out_count},
                                       (int[]){0, out_count}, out_type, graph);
    MPI_Comm_free(&graph);
    return error;
}
