/*
 * The network protocol: the GPUs of several nodes run a call together.
 */
#ifndef COLL_GPU_PROTO_NETWORK_H
#define COLL_GPU_PROTO_NETWORK_H

#include "coll_gpu/task/task.h"

extern const coll_gpu_proto_t coll_gpu_proto_network;

#endif
