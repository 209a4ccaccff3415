/*
 * The names by which ranks tell whether they share a node or a GPU. coll_gpu_topology changes them,
 * and nothing else knows of the pretence.
 */
#ifndef COLL_GPU_IDENTITY_H
#define COLL_GPU_IDENTITY_H

#include "coll_gpu/settings.h"

#include <cuda.h>

/* Set before the engine starts. */
extern coll_gpu_pretence_t coll_gpu_pretence;

uint64_t coll_gpu_identify_node(void);
CUuuid coll_gpu_identify_gpu(CUuuid real);

#endif
