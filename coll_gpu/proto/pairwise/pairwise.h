/*
 * The pairwise protocol, for the `unknown` algorithms: each receiver deals with the root alone.
 */
#ifndef COLL_GPU_PAIRWISE_H
#define COLL_GPU_PAIRWISE_H

#include "coll_gpu/task/task.h"

extern const coll_gpu_proto_t coll_gpu_proto_pairwise;

#endif
