#include "call.h"

#include "communicator.h"
#include "datatype.h"
#include "fail.h"
#include "geometry.h"
#include "nccl.h"
#include "partner.h"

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
    void *in = bench_pair_input(&call->data->pair), *out = bench_pair_output(&call->data->pair);
    const int n = call->count, *counts = call->counts, *at = call->displacements;
    const int root = call->root;
    const bool is_root = call->data->rank == 0;
    MPI_Datatype type = call->element;
    MPI_Op op = call->op;
    MPI_Comm comm = call->comm;

    switch (call->point->collective) {
    case BENCH_ALLREDUCE:
        return IN_FORM(call, FORMS(Allreduce, allreduce), in, out, n, type, op, comm);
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
        return IN_FORM(call, FORMS(Reduce, reduce), in, out, n, type, op, root, comm);
    case BENCH_REDUCE_SCATTER:
        return IN_FORM(call, FORMS(Reduce_scatter, reduce_scatter), in, out, counts, type, op,
                       comm);
    case BENCH_REDUCE_SCATTER_BLOCK:
        return IN_FORM(call, FORMS(Reduce_scatter_block, reduce_scatter_block), in, out, n, type,
                       op, comm);
    case BENCH_SCAN:
        return IN_FORM(call, FORMS(Scan, scan), in, out, n, type, op, comm);
    case BENCH_EXSCAN:
        return IN_FORM(call, FORMS(Exscan, exscan), in, out, n, type, op, comm);
    case BENCH_REDUCE_LOCAL:
        /* Not collective: several callers would only time their contention for the GPU. */
        return is_root ? MPI_Reduce_local(in, out, n, type, op) : MPI_SUCCESS;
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
    case BENCH_NEIGHBOR_ALLGATHER:
        return IN_FORM(call, FORMS(Neighbor_allgather, neighbor_allgather), in, n, type, out, n,
                       type, comm);
    case BENCH_NEIGHBOR_ALLGATHERV:
        return IN_FORM(call, FORMS(Neighbor_allgatherv, neighbor_allgatherv), in, n, type, out,
                       counts, at, type, comm);
    case BENCH_NEIGHBOR_ALLTOALL:
        return IN_FORM(call, FORMS(Neighbor_alltoall, neighbor_alltoall), in, n, type, out, n, type,
                       comm);
    case BENCH_NEIGHBOR_ALLTOALLV:
        return IN_FORM(call, FORMS(Neighbor_alltoallv, neighbor_alltoallv), in, counts, at, type,
                       out, counts, at, type, comm);
    case BENCH_NEIGHBOR_ALLTOALLW:
        return IN_FORM(call, FORMS(Neighbor_alltoallw, neighbor_alltoallw), in, counts,
                       call->wide_displacements, call->types, out, counts, call->wide_displacements,
                       call->types, comm);
    default:
        return IN_FORM(call, FORMS(Barrier, barrier), comm);
    }
}

/* Of a block, in the unit that the collective takes; 0 if it takes none. */
static size_t displacement(const bench_point_t *point, int block)
{
    size_t elements = (size_t)block * bench_geometry(point).step;
    switch (point->collective) {
    case BENCH_GATHERV:
    case BENCH_SCATTERV:
    case BENCH_ALLGATHERV:
    case BENCH_ALLTOALLV:
    case BENCH_NEIGHBOR_ALLGATHERV:
    case BENCH_NEIGHBOR_ALLTOALLV:
        return elements;
    case BENCH_ALLTOALLW:
    case BENCH_NEIGHBOR_ALLTOALLW:
        return bench_layout_is_subarray(point->layout) ? 0
                                                       : elements * bench_type_size(point->type);
    default:
        return 0;
    }
}

void bench_call_validate(const bench_point_t *point)
{
    if (displacement(point, bench_partner_count(point, 0) - 1) > INT_MAX ||
        (point->layout == BENCH_IRREGULAR && bench_geometry(point).step > INT_MAX)) {
        bench_fail(BENCH_EXIT_USAGE,
                   "--sizes: %s %s of %zu bytes on %d ranks has displacements beyond an int",
                   bench_layout_names[point->layout], bench_shapes[point->collective].name,
                   point->bytes, point->ranks);
    }
}

static int root_argument(const bench_point_t *point, int rank)
{
    if (point->communicator == BENCH_WORLD || bench_in_upper_half(point->ranks, rank)) {
        return 0;
    }
    return rank == 0 ? MPI_ROOT : MPI_PROC_NULL;
}

/* Fills the arrays. Blocks that differ only in their displacement share one type. */
static void describe_blocks(bench_call_t *call)
{
    const bench_point_t *point = call->point;
    const int rank = call->data->rank;
    const bool derived = bench_layout_is_derived(point->layout);
    for (int entry = 0; entry < point->ranks; entry++) {
        call->types[entry] = call->element;
    }
    MPI_Datatype type = call->element;
    for (int block = 0; block < bench_partner_count(point, rank); block++) {
        int peer = bench_partner(point, rank, block);
        int entry = bench_layout_is_halo(point->layout) ? peer : block;
        if (derived && (block == 0 || bench_layout_is_subarray(point->layout))) {
            type = bench_block_type_create(point, block);
        }
        call->types[entry] = type;
        call->counts[entry] = derived ? 1 : (int)bench_block_between(point, rank, peer).row;
        call->displacements[entry] = (int)displacement(point, block);
        call->wide_displacements[entry] = call->displacements[entry];
    }
}

void bench_call_create(const bench_point_t *point, const bench_data_t *data, MPI_Comm comm,
                       bench_call_t *call)
{
    size_t ranks = (size_t)point->ranks;
    *call = (bench_call_t){.point = point,
                           .data = data,
                           .comm = comm,
                           .root = root_argument(point, data->rank),
                           .count = (int)(point->bytes / bench_type_size(point->type)),
                           .element = bench_element_type(point->type),
                           .op = point->op == BENCH_USER_OP ? bench_user_op_create() : MPI_SUM,
                           .counts = bench_calloc(ranks, sizeof(int)),
                           .displacements = bench_calloc(ranks, sizeof(int)),
                           .wide_displacements = bench_calloc(ranks, sizeof(MPI_Aint)),
                           .types = bench_calloc(ranks, sizeof(MPI_Datatype)),
                           .request = MPI_REQUEST_NULL};
    call->awaits_stream =
        bench_loop_is_ordered(point->loop) && bench_stream_mode(comm) == BENCH_UNORDERED;
    describe_blocks(call);
    if (point->form == BENCH_PERSISTENT) {
        issue(call);
    }
}

void bench_call_run(bench_call_t *call)
{
    if (bench_nccl_is_open()) {
        bench_nccl_run(call->point, call->data);
    } else if (call->point->form == BENCH_PERSISTENT) {
        MPI_Start(&call->request);
    } else {
        if (call->awaits_stream) {
            BENCH_CUDA(cuStreamSynchronize(call->data->gpu->stream));
        }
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
    for (int entry = call->point->ranks - 1; entry >= 0; entry--) {
        bool shared = entry > 0 && call->types[entry] == call->types[0];
        if (call->types[entry] != call->element && !shared) {
            MPI_Type_free(&call->types[entry]);
        }
    }
    if (call->op != MPI_SUM) {
        MPI_Op_free(&call->op);
    }
    free(call->types);
    free(call->wide_displacements);
    free(call->displacements);
    free(call->counts);
}
