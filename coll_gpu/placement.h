/*
 * The names by which ranks tell whether they share a node or a GPU. coll_gpu_topology changes them,
 * and nothing else knows of the placement.
 */
#ifndef COLL_GPU_PLACEMENT_H
#define COLL_GPU_PLACEMENT_H

#include "coll_gpu/device/driver.h"
#include "coll_gpu/settings.h"

/* Set before the engine starts. */
extern coll_gpu_placement_t coll_gpu_placement;

uint64_t coll_gpu_identify_node(void);
coll_gpu_uuid_t coll_gpu_identify_gpu(coll_gpu_uuid_t real);

#endif
