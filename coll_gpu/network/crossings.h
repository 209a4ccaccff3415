/*
 * The ways in which data crosses between nodes. Each collective names one. In all of them a node
 * sends a byte at most once to each node that needs it, however many ranks are there.
 */
#ifndef COLL_GPU_CROSSINGS_H
#define COLL_GPU_CROSSINGS_H

#include "coll_gpu/network/parcel.h"

/* vectors.c */
extern const coll_gpu_crossing_t coll_gpu_cross_allreduce, coll_gpu_cross_reduce,
    coll_gpu_cross_bcast;

/* blocks.c */
extern const coll_gpu_crossing_t coll_gpu_cross_reduce_scatter, coll_gpu_cross_allgather,
    coll_gpu_cross_gather, coll_gpu_cross_scatter, coll_gpu_cross_alltoall;

#endif
