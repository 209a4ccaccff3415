/*
 * A pipeline takes a leader's fragments through their stages, several at once, so that the moves
 * overlap the messages. Nothing here waits. Callers hold the engine's lock, and have the context
 * current.
 *
 * Two leaders send each other a stage's messages in the order of the fragments, on that stage's
 * channel. Each works on its lowest fragments, so the lowest of all is always under way on every
 * node.
 *
 * A leader that fails goes on with empty messages. Whoever gets one fails too, so no rank is left
 * waiting, and none takes a wrong result for right. Only one with no host memory for a plan cannot.
 */
#ifndef COLL_GPU_PIPELINE_H
#define COLL_GPU_PIPELINE_H

#include "coll_gpu/exec/executor.h"
#include "coll_gpu/memory/pool.h"
#include "coll_gpu/plan/fragment.h"

#define COLL_GPU_PIPELINE_DEPTH 8

/* A fragment that is under way. */
typedef struct coll_gpu_pipeline_slot {
    coll_gpu_fragment_t fragment;
    uint64_t scratch; /* the address of its part, for the GPU */
    char *buffer;     /* and for MPI and the CPU */
    int stage;
    enum {
        COLL_GPU_AWAITS_MOVES,
        COLL_GPU_AWAITS_SENDS,
        COLL_GPU_AWAITS_RECEIVES
    } step;                 /* of that stage */
    coll_gpu_event_t moved; /* NULL unless the stage's moves are in flight */
    MPI_Request *request;   /* by message; NULL unless it is under way */
    size_t request_capacity;
} coll_gpu_pipeline_slot_t;

/* Starts as zeros, and keeps its storage from one call to the next. */
typedef struct coll_gpu_pipeline {
    /* The caller sets these for each call. The executor reaches the node's members. */
    coll_gpu_comm_t *comm;
    int channel; /* the first of its stages' */
    const coll_gpu_call_t *call;
    coll_gpu_route_t route;
    coll_gpu_executor_t *executor;
    coll_gpu_context_t *context; /* NULL if the CPU makes the moves, of a reduction only */
    coll_gpu_policy_t policy;
    uint64_t bank_bytes;
    void *holder; /* by which other calls know it: a slot that never yields the bank */
    int depth;

    coll_gpu_staging_t *scratch;
    uint64_t wanted;       /* bytes of that, for its depth */
    coll_gpu_lane_t *lane; /* for the route */
    int lane_capacity;
    int error;
    uint64_t begun;
    uint64_t ended;
    coll_gpu_pipeline_slot_t slot[COLL_GPU_PIPELINE_DEPTH];
} coll_gpu_pipeline_t;

/*
 * Takes its scratch memory, or goes wrong. One call at a time gets that on the device. Others get
 * it pinned, or if they are `patient` must call again.
 */
coll_gpu_status_t coll_gpu_pipeline_prepare(coll_gpu_pipeline_t *pipeline, bool on_device,
                                            bool patient);
/* Once all ranks are committed to the call. It may exchange that memory for more, or for none. */
void coll_gpu_pipeline_begin(coll_gpu_pipeline_t *pipeline, uint64_t largest_block);
/* Ends when all its fragments are through. It fails with `error`, which it has explained. */
coll_gpu_status_t coll_gpu_pipeline_advance(coll_gpu_pipeline_t *pipeline);
/* Gives the scratch memory back. Harmless if it has none. */
void coll_gpu_pipeline_finish(coll_gpu_pipeline_t *pipeline);
void coll_gpu_pipeline_release(coll_gpu_pipeline_t *pipeline);

/* How many fragments it has under way at most, in the memory that it has now. */
static inline uint64_t coll_gpu_pipeline_depth(const coll_gpu_pipeline_t *pipeline)
{
    uint64_t each = pipeline->route.scratch;

    return coll_gpu_min(pipeline->depth, each > 0 ? pipeline->scratch->bytes / each : UINT64_MAX);
}

#endif
