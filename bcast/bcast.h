/*
 * MPI_Bcast.
 */
#ifndef COLL_GPU_BCAST_H
#define COLL_GPU_BCAST_H

#include "coll_gpu/call/collective.h"

extern const coll_gpu_collective_t coll_gpu_bcast;

#endif
