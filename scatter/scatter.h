/*
 * MPI_Scatter and its v form.
 */
#ifndef COLL_GPU_SCATTER_H
#define COLL_GPU_SCATTER_H

#include "coll_gpu/call/collective.h"

extern const coll_gpu_collective_t coll_gpu_scatter;
extern const coll_gpu_collective_t coll_gpu_scatterv;

#endif
