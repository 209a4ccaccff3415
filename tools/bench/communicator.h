/* The communicators that points are measured on. All calls are collective over the base. */
#ifndef BENCH_COMMUNICATOR_H
#define BENCH_COMMUNICATOR_H

#include "point.h"

#include <cuda.h>
#include <mpi.h>

typedef struct bench_communicators {
    MPI_Comm base; /* MPI_COMM_WORLD or a duplicate, which stays the caller's */
    MPI_Comm ring, inter;
    CUstream stream;
    MPI_Comm ordered_base, ordered_ring; /* on that stream */
} bench_communicators_t;

typedef enum bench_stream_mode {
    BENCH_UNORDERED, /* the MPI knows nothing of the stream */
    BENCH_SYNCHRONOUS,
    BENCH_ENQUEUED
} bench_stream_mode_t;

bench_communicators_t bench_communicators_over(MPI_Comm base, CUstream stream);

/* The point's communicator, which is made at its first use. */
MPI_Comm bench_communicator_for(bench_communicators_t *all, const bench_point_t *point);
void bench_communicators_free(bench_communicators_t *all);

/* Not collective, and alike on all ranks. */
bench_stream_mode_t bench_stream_mode(MPI_Comm comm);

#endif
