/*
 * The direct protocol: one executor for each GPU of a node works on all ranks' buffers.
 */
#ifndef COLL_GPU_DIRECT_H
#define COLL_GPU_DIRECT_H

#include "coll_gpu/task/task.h"

extern const coll_gpu_proto_t coll_gpu_proto_direct;

#endif
