/*
 * MPI_Gather and its v form.
 */
#ifndef COLL_GPU_GATHER_H
#define COLL_GPU_GATHER_H

#include "coll_gpu/call/collective.h"

extern const coll_gpu_collective_t coll_gpu_gather;
extern const coll_gpu_collective_t coll_gpu_gatherv;

#endif
