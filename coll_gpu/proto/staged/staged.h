/*
 * The staged protocols, which run any call on host copies of its device buffers.
 */
#ifndef COLL_GPU_STAGED_H
#define COLL_GPU_STAGED_H

#include "coll_gpu/task/task.h"

/* By the stock component. */
extern const coll_gpu_proto_t coll_gpu_proto_staged;
/* For coll_gpu_reproducible: a sum in rank order, by messages of our own. */
extern const coll_gpu_proto_t coll_gpu_proto_ordered;

#endif
