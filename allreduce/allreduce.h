/*
 * MPI_Allreduce.
 */
#ifndef COLL_GPU_ALLREDUCE_H
#define COLL_GPU_ALLREDUCE_H

#include "coll_gpu/call/collective.h"

extern const coll_gpu_collective_t coll_gpu_allreduce;

#endif
