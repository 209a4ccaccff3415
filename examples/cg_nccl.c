/* The solver's communication on NCCL, for comparison. */
#include "cg_transport.h"
#include "example.h"
#include "example_nccl.h"

static void exchange_faces(double *vector, int plane, int planes)
{
    double *end = vector + (size_t)planes * plane;
    check_nccl(nccl.GroupStart());
    if (rank > 0) {
        swap_with(rank - 1, vector, vector - plane, plane);
    }
    if (rank < ranks - 1) {
        swap_with(rank + 1, end - plane, end, plane);
    }
    check_nccl(nccl.GroupEnd());
}

static void sum_over_ranks(double *scalar)
{
    check_nccl(nccl.AllReduce(scalar, scalar, 1, NCCL_FLOAT64, NCCL_SUM, nccl_world, stream));
}

transport_t open_nccl(const char *library)
{
    start_nccl(library);
    return (transport_t){exchange_faces, sum_over_ranks, stop_nccl, true};
}
