/*
 * Which ranks of a communicator share a node, and which of them lead it on the network: the first
 * on each GPU. It is plain data, and the same on every rank.
 *
 * Nodes are numbered in the order of their lowest ranks. So a sum over the nodes depends on the
 * placement alone, and not on the names of the hosts.
 */
#ifndef COLL_GPU_TOPOLOGY_H
#define COLL_GPU_TOPOLOGY_H

#include <stdbool.h>
#include <stdint.h>

#define COLL_GPU_WIDEST_GROUP 16

/* Where a rank is. Only equality matters. */
typedef struct coll_gpu_place {
    uint64_t host;
    uint64_t gpu;  /* 0 for none */
    uint64_t part; /* of a host whose ranks cannot all map each other. Each is a node. */
} coll_gpu_place_t;

/* Some ranks, in rising order. */
typedef struct coll_gpu_ranks {
    int *rank;
    int count;
} coll_gpu_ranks_t;

typedef struct coll_gpu_topology {
    int ranks;
    int nodes;
    int most_members; /* on one node */
    int most_leaders;
    int widest_group[2]; /* of nodes that exchange chunks directly: at the lowest level, and above
                          */
    int *node_of;        /* by rank */
    coll_gpu_ranks_t *members; /* by node */
    coll_gpu_ranks_t *leaders; /* by node; never empty */
} coll_gpu_topology_t;

/* `place` is by rank, or NULL for a node each, all in one group. False if memory runs out. */
bool coll_gpu_topology_build(coll_gpu_topology_t *topology, const coll_gpu_place_t *place,
                             int ranks);
void coll_gpu_topology_release(coll_gpu_topology_t *topology);

/* The rank's position in the list, or -1. */
int coll_gpu_ranks_find(coll_gpu_ranks_t ranks, int rank);

#endif
