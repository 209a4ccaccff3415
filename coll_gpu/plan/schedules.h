/*
 * The ways in which data crosses between nodes. Each collective names one. In all of them a node
 * sends a byte at most once to each node that needs it, however many ranks are there.
 */
#ifndef COLL_GPU_SCHEDULES_H
#define COLL_GPU_SCHEDULES_H

#include "coll_gpu/plan/fragment.h"

/* trees.c */
extern const coll_gpu_network_schedule_t coll_gpu_network_allreduce, coll_gpu_network_reduce,
    coll_gpu_network_reduce_scatter, coll_gpu_network_bcast, coll_gpu_network_allgather;

/* pairs.c */
extern const coll_gpu_network_schedule_t coll_gpu_network_gather, coll_gpu_network_scatter,
    coll_gpu_network_alltoall;

/* linear.c: the shape of a zero-copy route that needs no tree. */
extern const coll_gpu_network_shape_t coll_gpu_network_linear;

#endif
