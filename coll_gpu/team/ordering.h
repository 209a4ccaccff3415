/*
 * An ordering is what a stream-ordered communicator has besides its teams: the stream, and the
 * channels of its enqueued kernels. It outlives the communicator, until none of those kernels can
 * run any more, here or on a peer. Callers hold the engine's lock.
 *
 * Enqueued kernels wait for their peers with no limit, so all must fit on the GPU at once. A
 * process has a budget of blocks for that, which its streams share.
 */
#ifndef COLL_GPU_ORDERING_H
#define COLL_GPU_ORDERING_H

#include "coll_gpu/device/user_stream.h"
#include "coll_gpu/memory/pool.h"
#include "coll_gpu/plan/shots.h"
#include "coll_gpu/team/monitor.h"
#include "coll_gpu/team/segment.h"

typedef enum coll_gpu_stream_mode {
    COLL_GPU_SYNCHRONOUS,
    COLL_GPU_ENQUEUED,
    COLL_GPU_REFUSED /* the key is bad, so calls run as if there were none, and then fail */
} coll_gpu_stream_mode_t;

/* One team's channels. The arrays are by rank. */
typedef struct coll_gpu_channel_set {
    coll_gpu_staging_t *own; /* NULL until it is set up */
    coll_gpu_group_t group;
    bool symmetric; /* it is for neighborhoods, and each edge has one in the other direction */
    uint64_t address[COLL_GPU_CHANNEL_RANKS];
    coll_gpu_mapping_t *mapping[COLL_GPU_CHANNEL_RANKS];
    int gpu_of[COLL_GPU_CHANNEL_RANKS];
    /* All that is known of a rank's calls: any of its blocks may have bytes, and be strided. */
    coll_gpu_buffer_layout_t *outline[COLL_GPU_CHANNEL_RANKS];
} coll_gpu_channel_set_t;

typedef struct coll_gpu_ordering {
    coll_gpu_stream_mode_t mode;
    char refusal[200];
    coll_gpu_user_stream_t stream;
    coll_gpu_channel_set_t
        set[2];               /* of the whole team, which has the watch; and of neighborhoods */
    coll_gpu_reason_t reason; /* for which the set-up has failed */
    bool explained;           /* a failure of its kernels */

    unsigned budget;
    unsigned share;    /* of that, for its stream */
    unsigned widest;   /* grid that may be queued */
    unsigned captured; /* the widest in a graph */
    uint64_t launched; /* blocks, but for those in graphs */
    uint64_t awaited;  /* of those, before another ordering may use what this one has given up */

    /* Its own. */
    struct coll_gpu_ordering *next;
    coll_gpu_monitor_t monitor;
    struct coll_gpu_table_hold *holds;
    size_t hold_count, hold_capacity;
    bool retired;
    coll_gpu_heap_block_t segment; /* once it is retired */
} coll_gpu_ordering_t;

/* A synchronous one with no stream yet, or NULL. It first frees the retired ones that it can. */
coll_gpu_ordering_t *coll_gpu_ordering_create(void);

/* Divides the budget anew, to give it a share. False if graphs hold all. */
bool coll_gpu_ordering_claim(const coll_gpu_ordering_t *ordering);
/* Polled after that: whether the kernels that had more than their shares have ended. */
bool coll_gpu_ordering_has_room(const coll_gpu_ordering_t *ordering);

/* Has the kernels and the monitor watch the whole team's segment. The context is current. */
coll_gpu_reason_t coll_gpu_ordering_watch(coll_gpu_ordering_t *ordering,
                                          coll_gpu_segment_t *segment, uint64_t timeout_ns);

static inline uint64_t coll_gpu_ordering_watch_address(const coll_gpu_ordering_t *ordering)
{
    return ordering->set[0].own->address + COLL_GPU_WATCH_OFFSET;
}

/* Keeps a table for the kernels launched so far, or for all graphs. False if memory runs out. */
bool coll_gpu_ordering_hold(coll_gpu_ordering_t *ordering, coll_gpu_table_t *table, bool captured);

/* Says once why the kernels have failed, if they have. */
void coll_gpu_ordering_explain(coll_gpu_ordering_t *ordering, coll_gpu_comm_t *comm);

/* For a set-up that has failed: gives back all but the stream. */
void coll_gpu_ordering_close(coll_gpu_ordering_t *ordering);
/* Never waits. It takes over the segment, if kernels may yet read that. */
void coll_gpu_ordering_retire(coll_gpu_ordering_t *ordering, coll_gpu_segment_t *segment);
/* Waits for all work in their contexts. */
void coll_gpu_ordering_close_all(void);

#endif
