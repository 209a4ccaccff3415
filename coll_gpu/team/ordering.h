/*
 * An ordering is what a stream-ordered communicator has besides its teams: the stream, and the
 * channels of its enqueued kernels. It outlives the communicator, until none of those kernels can
 * run any more, here or on a peer. Callers hold the engine's lock.
 */
#ifndef COLL_GPU_ORDERING_H
#define COLL_GPU_ORDERING_H

#include "coll_gpu/device/user_stream.h"
#include "coll_gpu/memory/backlog.h"
#include "coll_gpu/memory/pool.h"
#include "coll_gpu/plan/shots.h"
#include "coll_gpu/team/monitor.h"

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
    coll_gpu_channel_set_t set[2]; /* of the whole team, with the watch; and of neighborhoods */
    coll_gpu_reason_t reason;      /* for which the set-up has failed */
    bool is_ready;                 /* and has said so, so that a peer may have enqueued calls */
    int64_t waits_since;           /* in the set-up, for what may never come */
    coll_gpu_reason_t fault;       /* of the stream, as the latest synchronous call found it */
    coll_gpu_monitor_t monitor;

    /* See budget.h. */
    unsigned budget;
    unsigned share;    /* of that, for its stream */
    unsigned widest;   /* grid that may be queued */
    unsigned captured; /* the widest in a graph */
    uint64_t launched; /* blocks, but for those in graphs */
    uint64_t awaited;  /* of those, before another ordering may use what this one has given up */

    /* Its own. */
    coll_gpu_backlog_t backlog;
    struct coll_gpu_ordering *next;
    struct coll_gpu_table_hold *holds;
    size_t hold_count, hold_capacity;
    bool retired;
    coll_gpu_heap_block_t segment; /* once it is retired */
} coll_gpu_ordering_t;

extern coll_gpu_ordering_t *coll_gpu_orderings; /* all, with the retired ones */

/* A synchronous one with no stream yet, or NULL. It first frees the retired ones that it can. */
coll_gpu_ordering_t *coll_gpu_ordering_create(void);

static inline uint64_t coll_gpu_ordering_watch_address(const coll_gpu_ordering_t *ordering)
{
    return ordering->set[0].own->address + COLL_GPU_WATCH_OFFSET;
}

/* Around the launches of one call on a set of channels. The first waits while the reaper closes. */
void coll_gpu_ordering_begin_call(coll_gpu_ordering_t *ordering);
void coll_gpu_ordering_end_call(coll_gpu_ordering_t *ordering, const coll_gpu_channel_set_t *set,
                                bool captured);

/* Of the blocks that it has launched. This copies from the GPU, and waits for none of them. */
uint64_t coll_gpu_ordering_count_ended(const coll_gpu_ordering_t *ordering);

/* Keeps a table for the kernels launched so far, or for all graphs. False if memory runs out. */
bool coll_gpu_ordering_hold(coll_gpu_ordering_t *ordering, coll_gpu_table_t *table, bool captured);

/* For a set-up that has failed: gives back all but the stream. */
void coll_gpu_ordering_close(coll_gpu_ordering_t *ordering);
/* Never waits. It takes over the segment, if kernels may yet read that. */
void coll_gpu_ordering_retire(coll_gpu_ordering_t *ordering, coll_gpu_segment_t *segment);
/* Waits for all work in their contexts. */
void coll_gpu_ordering_close_all(void);

#endif
