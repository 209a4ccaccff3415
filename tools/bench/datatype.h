/* A point's elements, op and blocks as MPI handles. */
#ifndef BENCH_DATATYPE_H
#define BENCH_DATATYPE_H

#include "point.h"

#include <mpi.h>

MPI_Datatype bench_element_type(bench_type_t type);

/* A commutative sum of any of those types, for the caller to free. */
MPI_Op bench_user_op_create(void);

/* Whether a block is one derived type, and whether that holds the block's own offset. */
bool bench_layout_is_derived(bench_layout_t layout);
bool bench_layout_is_subarray(bench_layout_t layout);

/* The committed type of a block in a derived layout, for the caller to free. */
MPI_Datatype bench_block_type_create(const bench_point_t *point, int block);

#endif
