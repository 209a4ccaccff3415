/* The solver's communication on NCCL, for comparison. */
#include "../tools/bench/nccl_library.h"
#include "cg_transport.h"
#include "example.h"

static nccl_library_t nccl;
static nccl_comm_t comm;

static void check_nccl(int result)
{
    if (result != 0) {
        fail("NCCL failed: %s. NCCL_DEBUG=WARN says more.", nccl.GetErrorString(result));
    }
}

static void swap_with(int neighbor, const double *face, double *ghost, int plane)
{
    if (neighbor >= 0 && neighbor < ranks) {
        check_nccl(nccl.Send(face, plane, NCCL_FLOAT64, neighbor, comm, stream));
        check_nccl(nccl.Recv(ghost, plane, NCCL_FLOAT64, neighbor, comm, stream));
    }
}

static void exchange_faces(double *vector, int plane, int planes)
{
    double *end = vector + (size_t)planes * plane;
    check_nccl(nccl.GroupStart());
    swap_with(rank - 1, vector, vector - plane, plane);
    swap_with(rank + 1, end - plane, end, plane);
    check_nccl(nccl.GroupEnd());
}

static void sum_over_ranks(double *scalar)
{
    check_nccl(nccl.AllReduce(scalar, scalar, 1, NCCL_FLOAT64, NCCL_SUM, comm, stream));
}

static void close_nccl(void)
{
    check_nccl(nccl.CommDestroy(comm));
}

transport_t open_nccl(const char *library)
{
    const char *problem = nccl_load(library, &nccl);
    if (problem) {
        fail("--nccl: %s", problem);
    }
    check_nccl(nccl_join(&nccl, &comm));
    return (transport_t){exchange_faces, sum_over_ranks, close_nccl, true};
}
