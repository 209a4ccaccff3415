/*
 * A large machine, and the routes of a call on it, with no data.
 */
#ifndef TESTS_UNIT_CLUSTER_H
#define TESTS_UNIT_CLUSTER_H

#include "coll_gpu/plan/schedules.h"
#include "coll_gpu/util.h"

#define KIB ((uint64_t)1 << 10)
#define MIB COLL_GPU_MIB
#define GPUS 8
#define MAX_MEMBERS (2 * GPUS)

extern coll_gpu_topology_t topology;

/* Ranks are dealt out to the nodes, and there to the GPUs. */
void cluster_build(int nodes, int members, int gpus);

/*
 * A node's route, not yet cut, under the default parameters. All blocks have so many bytes, and the
 * root is the last rank. `layout` has room for the members, whose layouts last until the next call.
 */
coll_gpu_route_t cluster_route(const coll_gpu_network_schedule_t *schedule, int node,
                               uint64_t bytes, const coll_gpu_buffer_layout_t **layout);

#endif
