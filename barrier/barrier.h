/*
 * MPI_Barrier.
 */
#ifndef COLL_GPU_BARRIER_H
#define COLL_GPU_BARRIER_H

#include "coll_gpu/call/collective.h"

extern const coll_gpu_collective_t coll_gpu_barrier;

#endif
