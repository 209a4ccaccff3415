#include "call.h"

#include "fail.h"
#include "geometry.h"

#include <limits.h>
#include <stdlib.h>

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
#define PERSISTENT(Name) MPI_##Name##_init
#else
#include <mpi-ext.h>
#define PERSISTENT(Name) MPIX_##Name##_init
#endif

#define FORMS(Name, name) MPI_##Name, MPI_I##name, PERSISTENT(Name)
#define IN_FORM(call, ...) IN_FORM_OF(call, __VA_ARGS__)
#define IN_FORM_OF(call, blocking, nonblocking, persistent, ...)                                   \
    ((call)->point->form == BENCH_BLOCKING ? blocking(__VA_ARGS__)                                 \
     : (call)->point->form == BENCH_NONBLOCKING                                                    \
         ? nonblocking(__VA_ARGS__, &(call)->request)                                              \
         : persistent(__VA_ARGS__, MPI_INFO_NULL, &(call)->request))

/* Makes a blocking call, starts a nonblocking one, or creates a persistent one. */
static int issue(bench_call_t *call)
{
    void *in = call->data->pair.send.pointer, *out = call->data->pair.receive.pointer;
    const int n = call->counts[0], *counts = call->counts, *at = call->displacements;
    const int root = 0;
    const bool is_root = call->data->rank == root;
    MPI_Datatype type = MPI_FLOAT;
    MPI_Comm comm = call->comm;

    switch (call->point->collective) {
    case BENCH_ALLREDUCE:
        return IN_FORM(call, FORMS(Allreduce, allreduce), in, out, n, type, MPI_SUM, comm);
    case BENCH_BCAST:
        return IN_FORM(call, FORMS(Bcast, bcast), is_root ? in : out, n, type, root, comm);
    case BENCH_SCATTER:
        return IN_FORM(call, FORMS(Scatter, scatter), in, n, type, out, n, type, root, comm);
    case BENCH_GATHER:
        return IN_FORM(call, FORMS(Gather, gather), in, n, type, out, n, type, root, comm);
    case BENCH_ALLGATHER:
        return IN_FORM(call, FORMS(Allgather, allgather), in, n, type, out, n, type, comm);
    case BENCH_ALLTOALL:
        return IN_FORM(call, FORMS(Alltoall, alltoall), in, n, type, out, n, type, comm);
    case BENCH_REDUCE:
        return IN_FORM(call, FORMS(Reduce, reduce), in, out, n, type, MPI_SUM, root, comm);
    case BENCH_REDUCE_SCATTER:
        return IN_FORM(call, FORMS(Reduce_scatter, reduce_scatter), in, out, counts, type, MPI_SUM,
                       comm);
    case BENCH_REDUCE_SCATTER_BLOCK:
        return IN_FORM(call, FORMS(Reduce_scatter_block, reduce_scatter_block), in, out, n, type,
                       MPI_SUM, comm);
    case BENCH_SCAN:
        return IN_FORM(call, FORMS(Scan, scan), in, out, n, type, MPI_SUM, comm);
    case BENCH_EXSCAN:
        return IN_FORM(call, FORMS(Exscan, exscan), in, out, n, type, MPI_SUM, comm);
    case BENCH_REDUCE_LOCAL:
        /* Not collective: several callers would only time their contention for the GPU. */
        return is_root ? MPI_Reduce_local(in, out, n, type, MPI_SUM) : MPI_SUCCESS;
    case BENCH_GATHERV:
        return IN_FORM(call, FORMS(Gatherv, gatherv), in, n, type, out, counts, at, type, root,
                       comm);
    case BENCH_SCATTERV:
        return IN_FORM(call, FORMS(Scatterv, scatterv), in, counts, at, type, out, n, type, root,
                       comm);
    case BENCH_ALLGATHERV:
        return IN_FORM(call, FORMS(Allgatherv, allgatherv), in, n, type, out, counts, at, type,
                       comm);
    case BENCH_ALLTOALLV:
        return IN_FORM(call, FORMS(Alltoallv, alltoallv), in, counts, at, type, out, counts, at,
                       type, comm);
    case BENCH_ALLTOALLW:
        return IN_FORM(call, FORMS(Alltoallw, alltoallw), in, counts, at, call->types, out, counts,
                       at, call->types, comm);
    default:
        return IN_FORM(call, FORMS(Barrier, barrier), comm);
    }
}

static bool is_subarray(const bench_point_t *point)
{
    return point->layout == BENCH_SUBARRAY || point->layout == BENCH_PADDED;
}

/* Of a peer's block, in the unit that the collective takes; 0 if it takes none. */
static size_t displacement(const bench_point_t *point, int peer)
{
    size_t floats = (size_t)peer * bench_geometry(point).step;
    switch (point->collective) {
    case BENCH_GATHERV:
    case BENCH_SCATTERV:
    case BENCH_ALLGATHERV:
    case BENCH_ALLTOALLV:
        return floats;
    case BENCH_ALLTOALLW: /* a subarray holds its own offset */
        return is_subarray(point) ? 0 : floats * sizeof(float);
    default:
        return 0;
    }
}

void bench_call_validate(const bench_point_t *point)
{
    if (displacement(point, point->ranks - 1) > INT_MAX) {
        bench_fail(BENCH_EXIT_USAGE,
                   "--sizes: %s %s of %zu bytes on %d ranks has displacements beyond an int",
                   bench_layout_names[point->layout], bench_shapes[point->collective].name,
                   point->bytes, point->ranks);
    }
}

static MPI_Datatype derived_type(const bench_point_t *point, int peer)
{
    bench_geometry_t geometry = bench_geometry(point);
    bench_grid_t grid = geometry.grid;
    MPI_Datatype type;
    if (point->layout == BENCH_STRIDED) {
        MPI_Type_vector((int)grid.rows, (int)grid.row, (int)grid.row_stride, MPI_FLOAT, &type);
    } else {
        int whole[] = {(int)grid.planes, (int)(grid.plane_stride / grid.row_stride),
                       (int)grid.row_stride};
        int part[] = {(int)grid.planes, (int)grid.rows, (int)grid.row};
        size_t offset = geometry.first + (size_t)peer * geometry.step;
        int start[] = {0, (int)(offset / grid.row_stride), (int)(offset % grid.row_stride)};
        MPI_Type_create_subarray(3, whole, part, start, MPI_ORDER_C, MPI_FLOAT, &type);
    }
    MPI_Type_commit(&type);
    return type;
}

void bench_call_create(const bench_point_t *point, const bench_data_t *data, MPI_Comm comm,
                       bench_call_t *call)
{
    size_t ranks = (size_t)point->ranks;
    *call = (bench_call_t){.point = point,
                           .data = data,
                           .comm = comm,
                           .counts = bench_calloc(ranks, sizeof(int)),
                           .displacements = bench_calloc(ranks, sizeof(int)),
                           .types = bench_calloc(ranks, sizeof(MPI_Datatype)),
                           .request = MPI_REQUEST_NULL};
    bool derived = is_subarray(point) || point->layout == BENCH_STRIDED;
    for (int peer = 0; peer < point->ranks; peer++) {
        call->counts[peer] = derived ? 1 : (int)bench_block_between(point, data->rank, peer).row;
        call->displacements[peer] = (int)displacement(point, peer);
        call->types[peer] = derived ? derived_type(point, peer) : MPI_FLOAT;
    }
    if (point->form == BENCH_PERSISTENT) {
        issue(call);
    }
}

void bench_call_run(bench_call_t *call)
{
    if (call->point->form == BENCH_PERSISTENT) {
        MPI_Start(&call->request);
    } else {
        issue(call);
    }
    if (call->point->form != BENCH_BLOCKING) {
        MPI_Wait(&call->request, MPI_STATUS_IGNORE);
    }
    call->made++;
}

void bench_call_destroy(bench_call_t *call)
{
    if (call->point->form == BENCH_PERSISTENT) {
        MPI_Request_free(&call->request);
    }
    for (int peer = 0; peer < call->point->ranks; peer++) {
        if (call->types[peer] != MPI_FLOAT) {
            MPI_Type_free(&call->types[peer]);
        }
    }
    free(call->types);
    free(call->displacements);
    free(call->counts);
}
