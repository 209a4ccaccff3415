/*
 * The plan of a call across nodes, as plain data. It touches neither MPI nor the GPU.
 *
 * A call's route has lanes, each for some of its blocks. A fragment is one window of a lane's
 * blocks, and one leader on each node takes it. It has stages, each some moves for the GPU and then
 * some messages between the leaders. The next stage begins when those have come in. Messages are in
 * scratch memory, but those of a zero-copy route may be in the ranks' own buffers.
 *
 * Stages are early or late, and a late message may land on what an early one has sent. On each
 * channel a leader sends another at most one message in a fragment, and always in the same stage.
 */
#ifndef COLL_GPU_FRAGMENT_H
#define COLL_GPU_FRAGMENT_H

#include "coll_gpu/plan/plan.h"
#include "coll_gpu/plan/topology.h"

#define COLL_GPU_CHUNK_UNIT 256 /* whole elements of any type, and whole cache lines */
#define COLL_GPU_STAGE_CHANNELS 4
/* The scratch memory of a fragment, in units of the route's `size`, unless its pieces need more. */
#define COLL_GPU_FRAGMENT_ROOM 11

struct coll_gpu_fragment;
struct coll_gpu_route;

/* One way to move data between nodes. */
typedef struct coll_gpu_network_shape {
    uint64_t (*most_scratch)(const struct coll_gpu_route *route); /* of a fragment, at any size */
    void (*cut)(struct coll_gpu_route *route);
    void (*plan)(struct coll_gpu_fragment *fragment);
} coll_gpu_network_shape_t;

/* How a collective's data crosses between nodes. */
typedef struct coll_gpu_network_schedule {
    const coll_gpu_network_shape_t *shape;
    bool vector; /* it has one block */
    bool sums;
    bool splits; /* a sender has a block for each rank */
    bool from_root;
    bool to_root;
} coll_gpu_network_schedule_t;

/* A lane at one of its windows, which names a fragment. */
typedef struct coll_gpu_lane {
    int number;
    uint64_t window;
    uint64_t windows;
} coll_gpu_lane_t;

/* What the fragments of one call on one node have in common. */
typedef struct coll_gpu_route {
    const coll_gpu_network_schedule_t *schedule;
    const coll_gpu_topology_t *topology;
    const coll_gpu_buffer_layout_t **layout; /* by member of the node */
    int node;
    int root;
    uint64_t size;  /* coll_gpu_fragment_size */
    bool grows;     /* a tree's fragments do so with the call, which pays only on the device */
    bool zero_copy; /* each rank is a node, and has contiguous blocks that the transport takes */
    coll_gpu_lane_t *lane; /* a circular queue, with room for as many as there are nodes */

    /* Set by coll_gpu_route_cut. */
    uint64_t largest; /* block */
    uint64_t window; /* bytes of every block; or 0, if each is cut evenly into its lane's windows */
    int run;         /* of nodes whose blocks make one chunk */
    int stages;      /* the last has no messages */
    int first_late;  /* stage */
    uint64_t scratch; /* that a fragment needs */
    int head;
    int lanes; /* that have windows left */
} coll_gpu_route_t;

typedef struct coll_gpu_fragment {
    const coll_gpu_route_t *route;
    coll_gpu_ranks_t members; /* of the node */
    coll_gpu_lane_t lane;
    /* Its ranks are the node's members. After a move whose blocks differ in size it has no more. */
    coll_gpu_plan_t plan;
} coll_gpu_fragment_t;

void coll_gpu_route_cut(coll_gpu_route_t *route, uint64_t largest);
/* Takes the node's next fragment, or returns false. They come by window, and then by lane. */
bool coll_gpu_route_next(coll_gpu_route_t *route, coll_gpu_lane_t *lane);
/* The leader that takes a fragment on a node. */
int coll_gpu_route_leader(const coll_gpu_route_t *route, coll_gpu_lane_t lane, int node);

/* The first stage and the last with messages have their own. */
static inline int coll_gpu_route_channel(const coll_gpu_route_t *route, int stage)
{
    return (stage > 0) + (stage >= route->first_late) + (stage > 0 && stage == route->stages - 2);
}

/* The fragment may be all zeros. It keeps its storage from one plan to the next. */
void coll_gpu_fragment_plan(coll_gpu_fragment_t *fragment, const coll_gpu_route_t *route,
                            coll_gpu_lane_t lane);

/* For a shape's cut, in the order of the lanes. One with no windows is dropped. */
void coll_gpu_route_add_lane(coll_gpu_route_t *route, int number, uint64_t windows);
/* The windows for so many bytes, which that many leaders share evenly. The bounds are in bytes. */
uint64_t coll_gpu_count_windows(uint64_t bytes, uint64_t leaders, uint64_t shortest,
                                uint64_t longest);

/*
 * For a shape's plan. A move's reads come before its writes. An offset in a block counts from the
 * fragment's window. Empty moves and messages are dropped, as are messages to the node itself.
 */
void coll_gpu_fragment_read(coll_gpu_fragment_t *fragment, coll_gpu_ref_t ref);
void coll_gpu_fragment_write(coll_gpu_fragment_t *fragment, coll_gpu_ref_t ref);
void coll_gpu_fragment_close(coll_gpu_fragment_t *fragment, int stage, uint64_t bytes);
void coll_gpu_fragment_send(coll_gpu_fragment_t *fragment, int stage, int node, coll_gpu_ref_t ref,
                            uint64_t bytes);
void coll_gpu_fragment_receive(coll_gpu_fragment_t *fragment, int stage, int node,
                               coll_gpu_ref_t ref, uint64_t bytes);
/* The bytes that a block of this size has in the window. */
uint64_t coll_gpu_fragment_bytes(const coll_gpu_fragment_t *fragment, uint64_t size);

#endif
