/*
 * The argument lists of the collectives, by the families of call/collective.h.
 *
 * A family spells its arguments three times, for all its collectives and their three forms:
 * PARAMS_ declares them, CALL_ describes them to the engine, and ARGS_ passes a description on to a
 * stock function, given its two buffers `send` and `recv`. Each ends with a comma.
 */
#ifndef MCA_COLL_GPU_COLLECTIVES_H
#define MCA_COLL_GPU_COLLECTIVES_H

#include "coll_gpu/call/collective.h"
#include "mca/versions.h"

/* For COLL_GPU_COLLECTIVES: SLOT(name) for each of a communicator's slots. */
#define ONE_SLOT(name, family) SLOT(name)
#define THREE_SLOTS(name, family) SLOT(name) SLOT(i##name) SLOT(name##_init)
#define FOR_EACH_SLOT COLL_GPU_COLLECTIVES(THREE_SLOTS, ONE_SLOT)
#define SKIP(name, family)

/* clang-format off */

#define ARGS_COUNT(b) (mca_coll_gpu_count_t)(b)->count,

#define PARAMS_ARRAYS(x, displs_t) mca_coll_gpu_counts_t x##counts, displs_t x##displs,
#define CALL_ARRAYS(x) CALL_COUNTS(x##counts) CALL_DISPLS(x##displs)
#define ARGS_ARRAYS(b) ARGS_COUNTS(b) ARGS_DISPLS(b)

/* One buffer: with one count; with counts and displacements; and with datatypes too. */
#define PARAMS_ONE(x) void *x##buf, mca_coll_gpu_count_t x##count, MPI_Datatype x##type,
#define CALL_ONE(x) {.base = (char *)x##buf, .count = (size_t)x##count, .type = x##type},
#define ARGS_ONE(b) (b)->base, ARGS_COUNT(b) (b)->type,

#define PARAMS_V(x) void *x##buf, PARAMS_ARRAYS(x, mca_coll_gpu_displs_t) MPI_Datatype x##type,
#define CALL_V(x) {.base = (char *)x##buf, CALL_ARRAYS(x) .type = x##type},
#define ARGS_V(b) (b)->base, ARGS_ARRAYS(b) (b)->type,

#define PARAMS_W(x, displs_t) void *x##buf, PARAMS_ARRAYS(x, displs_t) const MPI_Datatype *x##types,
#define CALL_W(x) {.base = (char *)x##buf, CALL_ARRAYS(x) .types = x##types},
#define ARGS_W(b) (b)->base, ARGS_ARRAYS(b) (b)->types,

#define PARAMS_barrier
#define CALL_barrier
#define ARGS_barrier

#define PARAMS_bcast PARAMS_ONE(r) int root,
#define CALL_bcast .buffer = {[COLL_GPU_RECV] = CALL_ONE(r)}, .root = root,
#define ARGS_bcast ARGS_ONE(recv) call->root,

#define PARAMS_alltoall const PARAMS_ONE(s) PARAMS_ONE(r)
#define CALL_alltoall .buffer = {CALL_ONE(s) CALL_ONE(r)},
#define ARGS_alltoall ARGS_ONE(send) ARGS_ONE(recv)

#define PARAMS_gather PARAMS_alltoall int root,
#define CALL_gather CALL_alltoall .root = root,
#define ARGS_gather ARGS_alltoall call->root,

#define PARAMS_allgatherv const PARAMS_ONE(s) PARAMS_V(r)
#define CALL_allgatherv .buffer = {CALL_ONE(s) CALL_V(r)},
#define ARGS_allgatherv ARGS_ONE(send) ARGS_V(recv)

#define PARAMS_gatherv PARAMS_allgatherv int root,
#define CALL_gatherv CALL_allgatherv .root = root,
#define ARGS_gatherv ARGS_allgatherv call->root,

#define PARAMS_scatterv const PARAMS_V(s) PARAMS_ONE(r) int root,
#define CALL_scatterv .buffer = {CALL_V(s) CALL_ONE(r)}, .root = root,
#define ARGS_scatterv ARGS_V(send) ARGS_ONE(recv) call->root,

#define PARAMS_alltoallv const PARAMS_V(s) PARAMS_V(r)
#define CALL_alltoallv .buffer = {CALL_V(s) CALL_V(r)},
#define ARGS_alltoallv ARGS_V(send) ARGS_V(recv)

#define PARAMS_alltoallw const PARAMS_W(s, mca_coll_gpu_displs_t) PARAMS_W(r, mca_coll_gpu_displs_t)
#define CALL_alltoallw .buffer = {CALL_W(s) CALL_W(r)},
#define ARGS_alltoallw ARGS_W(send) ARGS_W(recv)

#define PARAMS_neighbor_alltoallw \
    const PARAMS_W(s, mca_coll_gpu_aints_t) PARAMS_W(r, mca_coll_gpu_aints_t)
#define CALL_neighbor_alltoallw CALL_alltoallw
#define ARGS_neighbor_alltoallw ARGS_alltoallw

/* In a reduction both buffers have the one count, or array of counts, and the one datatype. */
#define CALL_REDUCTION(...) \
    .buffer = {{.base = (char *)sbuf, __VA_ARGS__ .type = type}, \
               {.base = rbuf, __VA_ARGS__ .type = type}}, \
    .op = op, .untyped = type == MPI_BYTE, .arithmetic = mca_coll_gpu_arithmetic(type, op),

#define PARAMS_allreduce \
    const void *sbuf, void *rbuf, mca_coll_gpu_count_t count, MPI_Datatype type, MPI_Op op,
#define CALL_allreduce CALL_REDUCTION(.count = (size_t)count,)
#define ARGS_allreduce send->base, recv->base, ARGS_COUNT(recv) recv->type, call->op,

#define PARAMS_reduce PARAMS_allreduce int root,
#define CALL_reduce CALL_allreduce .root = root,
#define ARGS_reduce ARGS_allreduce call->root,

#define PARAMS_reduce_scatter \
    const void *sbuf, void *rbuf, mca_coll_gpu_counts_t counts, MPI_Datatype type, MPI_Op op,
#define CALL_reduce_scatter CALL_REDUCTION(CALL_COUNTS(counts))
#define ARGS_reduce_scatter \
    send->base, recv->base, ARGS_COUNTS(&call->buffer[coll_gpu_call_input(call)]) \
    recv->type, call->op,

/* clang-format on */

#endif
