/* A point as an MPI call, whose errors are fatal, or as NCCL's while that is open. */
#ifndef BENCH_CALL_H
#define BENCH_CALL_H

#include "data.h"

#include <mpi.h>

typedef struct bench_call {
    const bench_point_t *point;
    const bench_data_t *data;
    MPI_Comm comm;
    int root;
    int count; /* of a whole block */
    MPI_Datatype element;
    MPI_Op op;
    int *counts;
    int *displacements;
    MPI_Aint *wide_displacements;
    MPI_Datatype *types;
    MPI_Request request;
    bool awaits_stream; /* first, in the place of an MPI that cannot order a call on it */
    long made;
} bench_call_t;

/* Exits if the point's displacements do not fit MPI's ints. */
void bench_call_validate(const bench_point_t *point);

/* The point and the data must outlive the call. */
void bench_call_create(const bench_point_t *point, const bench_data_t *data, MPI_Comm comm,
                       bench_call_t *call);
void bench_call_destroy(bench_call_t *call);

/*
 * Makes the call once, and waits for it unless the loop is stream-ordered. Unless persistent, it
 * uses the data's present pair.
 */
void bench_call_run(bench_call_t *call);

#endif
