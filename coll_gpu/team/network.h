/*
 * What one sequence of calls across nodes needs: its channels, the topology, and the control
 * segment of this node's ranks. One call at a time agrees on it, while the one before may still
 * move its data. A team has one for its blocking calls and one for its nonblocking ones, and a
 * persistent request has its own. Callers hold the engine's lock.
 */
#ifndef COLL_GPU_NETWORK_H
#define COLL_GPU_NETWORK_H

#include "coll_gpu/plan/topology.h"
#include "coll_gpu/team/oob.h"
#include "coll_gpu/team/segment.h"

typedef struct coll_gpu_network {
    coll_gpu_oob_t oob; /* on its first channel; the pipeline's stages have the others */
    coll_gpu_agreement_t agreement[2];

    /* From the topology exchange, which the first call that could use the GPUs makes. */
    int phase;
    void *gathered;
    bool is_ready;
    coll_gpu_reason_t reason;     /* why every call falls back, alike on all ranks */
    coll_gpu_topology_t topology; /* of the hosts */
    coll_gpu_segment_t segment;
    int node;
    int member;

    /* These have no nodes until they are needed. */
    coll_gpu_topology_t parts; /* the hosts, split where ranks cannot map each other */
    uint64_t part;             /* this rank's, for the next exchange */
    coll_gpu_topology_t apart; /* for memory that none can map: each rank is a node of its own */
    coll_gpu_topology_t flat;  /* likewise for sums on the host, which have one level */
} coll_gpu_network_t;

/* Local. A network starts as zeros, but for `oob`. */
void coll_gpu_network_release(coll_gpu_network_t *network);

/*
 * Polled. It fails with the error in `oob`. `context` is that of this rank's memory, or NULL. After
 * the first, an exchange builds `parts` anew, which no call may be using.
 */
coll_gpu_status_t coll_gpu_network_exchange_topology(coll_gpu_network_t *network,
                                                     const coll_gpu_context_t *context);

/* Local. Builds `apart`, unless it has. Returns false if memory runs out. */
bool coll_gpu_network_need_apart(coll_gpu_network_t *network);

#endif
