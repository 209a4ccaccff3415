/*
 * MPI_Allgather, with its v and neighborhood forms.
 */
#ifndef COLL_GPU_ALLGATHER_H
#define COLL_GPU_ALLGATHER_H

#include "coll_gpu/call/collective.h"

extern const coll_gpu_collective_t coll_gpu_allgather;
extern const coll_gpu_collective_t coll_gpu_allgatherv;
extern const coll_gpu_collective_t coll_gpu_neighbor_allgather;
extern const coll_gpu_collective_t coll_gpu_neighbor_allgatherv;

#endif
