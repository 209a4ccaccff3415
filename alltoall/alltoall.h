/*
 * MPI_Alltoall, with its v, w and neighborhood forms.
 */
#ifndef COLL_GPU_ALLTOALL_H
#define COLL_GPU_ALLTOALL_H

#include "coll_gpu/call/collective.h"

extern const coll_gpu_collective_t coll_gpu_alltoall;
extern const coll_gpu_collective_t coll_gpu_alltoallv;
extern const coll_gpu_collective_t coll_gpu_alltoallw;
extern const coll_gpu_collective_t coll_gpu_neighbor_alltoall;
extern const coll_gpu_collective_t coll_gpu_neighbor_alltoallv;
extern const coll_gpu_collective_t coll_gpu_neighbor_alltoallw;

#endif
