/*
 * The plan of a call across nodes, as plain data. It touches neither MPI nor the GPU.
 *
 * A call's route is cut into fragments. A fragment is one window of every block, and one leader on
 * each node takes it. It has three stages, each some moves for the GPU and then some messages
 * between the leaders' scratch memory. The next stage begins when those have come in.
 */
#ifndef COLL_GPU_FRAGMENT_H
#define COLL_GPU_FRAGMENT_H

#include "coll_gpu/plan/plan.h"
#include "coll_gpu/plan/topology.h"

#define COLL_GPU_STAGES 3       /* the last has no messages */
#define COLL_GPU_CHUNK_UNIT 256 /* whole elements of any type, and whole cache lines */

struct coll_gpu_fragment;

/* How a collective's data crosses between nodes. */
typedef struct coll_gpu_network_schedule {
    void (*plan)(struct coll_gpu_fragment *fragment);
    bool vector; /* one block, whose windows are cut into a chunk for each node */
    bool paired; /* a window has a fragment for each node, its own too */
    bool splits; /* a sender has a block for each rank */
    bool from_root;
    bool to_root;
} coll_gpu_network_schedule_t;

/* What the fragments of one call on one node have in common. */
typedef struct coll_gpu_route {
    const coll_gpu_network_schedule_t *schedule;
    const coll_gpu_topology_t *topology;
    const coll_gpu_buffer_layout_t **layout; /* by member of the node */
    int node;
    int root;

    /* Set by coll_gpu_route_cut, alike on all nodes. */
    uint64_t largest; /* block */
    uint64_t window;
    uint64_t fragments;
} coll_gpu_route_t;

typedef struct coll_gpu_fragment {
    const coll_gpu_route_t *route;
    coll_gpu_ranks_t members; /* of the node */
    uint64_t number;
    uint64_t start; /* of its window */
    uint64_t bytes; /* that the largest block has in its window */
    int partner;    /* a node, if the schedule is paired */
    /* Its ranks are the node's members. After a move whose blocks differ in size it has no more. */
    coll_gpu_plan_t plan;
} coll_gpu_fragment_t;

/* The scratch memory that a fragment needs at most. `size` is about what it sends. */
uint64_t coll_gpu_route_scratch(const coll_gpu_route_t *route, uint64_t size);
void coll_gpu_route_cut(coll_gpu_route_t *route, uint64_t size, uint64_t largest);
/* The leader that takes a fragment on a node. */
int coll_gpu_route_leader(const coll_gpu_route_t *route, uint64_t number, int node);

/* The fragment may be all zeros. It keeps its storage from one plan to the next. */
void coll_gpu_fragment_plan(coll_gpu_fragment_t *fragment, const coll_gpu_route_t *route,
                            uint64_t number);

/*
 * For a schedule's plan. A move's reads come before its writes, and take the fragment's window of a
 * block. Empty moves and messages are dropped, as are messages to the node itself.
 */
void coll_gpu_fragment_read(coll_gpu_fragment_t *fragment, coll_gpu_ref_t ref);
void coll_gpu_fragment_write(coll_gpu_fragment_t *fragment, coll_gpu_ref_t ref);
void coll_gpu_fragment_close(coll_gpu_fragment_t *fragment, int stage, uint64_t bytes);
void coll_gpu_fragment_send(coll_gpu_fragment_t *fragment, int stage, int node, uint64_t offset,
                            uint64_t bytes);
void coll_gpu_fragment_receive(coll_gpu_fragment_t *fragment, int stage, int node, uint64_t offset,
                               uint64_t bytes);
/* The bytes that a member's block has in the window. */
uint64_t coll_gpu_fragment_bytes(const coll_gpu_fragment_t *fragment, coll_gpu_ref_t block);

#endif
