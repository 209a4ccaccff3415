/*
 * The reductions other than MPI_Allreduce.
 */
#ifndef COLL_GPU_REDUCE_H
#define COLL_GPU_REDUCE_H

#include "coll_gpu/call/collective.h"

extern const coll_gpu_collective_t coll_gpu_reduce;
extern const coll_gpu_collective_t coll_gpu_reduce_local;
extern const coll_gpu_collective_t coll_gpu_reduce_scatter;
extern const coll_gpu_collective_t coll_gpu_reduce_scatter_block;
extern const coll_gpu_collective_t coll_gpu_scan;
extern const coll_gpu_collective_t coll_gpu_exscan;

#endif
