/*
 * A carrier takes its parcels of a journey through their legs, several at once, so that the GPU's
 * tasks overlap the messages. Nothing here waits. Callers hold the engine's lock, and have the
 * context current.
 *
 * Two carriers send each other a leg's messages in the order of the parcels, on that leg's channel.
 * Each works on its lowest parcels, so the lowest of all is always under way on every node.
 *
 * A carrier that fails goes on with empty messages. Whoever gets one fails too, so no rank is left
 * waiting, and none takes a wrong result for right. Only one with no host memory for a plan cannot.
 */
#ifndef COLL_GPU_CARRIER_H
#define COLL_GPU_CARRIER_H

#include "coll_gpu/call/call.h"
#include "coll_gpu/cuda/launch.h"
#include "coll_gpu/network/parcel.h"
#include "coll_gpu/network/scratch.h"

#define COLL_GPU_MOST_TRIPS 4

/* A parcel that is under way. */
typedef struct coll_gpu_trip {
    coll_gpu_parcel_t parcel;
    uint64_t scratch; /* the offset of its part */
    int leg;
    bool launched;
    int legs_sent;
    CUevent event;
    MPI_Request *request; /* by message; NULL unless it is under way */
    size_t request_capacity;
} coll_gpu_trip_t;

typedef struct coll_gpu_carrier {
    /* Set before each journey. */
    coll_gpu_comm_t *comm;
    int channel; /* of leg 0; the next is leg 1's */
    const coll_gpu_call_t *call;
    coll_gpu_journey_t journey;
    uint64_t (*offset)[COLL_GPU_SIDES]; /* by member: added to its addresses */
    coll_gpu_context_t *context;        /* NULL if the CPU does the tasks, of a reduction only */
    coll_gpu_launch_t *launch;
    coll_gpu_policy_t policy;
    coll_gpu_scratch_t scratch;
    uint64_t scratch_per_trip;
    int depth; /* trips at once */

    int error;
    CUresult cuda_result;
    uint64_t next;  /* parcel to look at */
    uint64_t begun; /* trips */
    uint64_t ended;
    coll_gpu_trip_t trip[COLL_GPU_MOST_TRIPS];
} coll_gpu_carrier_t;

void coll_gpu_carrier_begin(coll_gpu_carrier_t *carrier);
/* Returns true when all its parcels are through, and nothing touches the buffers any more. */
bool coll_gpu_carrier_advance(coll_gpu_carrier_t *carrier);
/* Frees what it keeps from one journey to the next. */
void coll_gpu_carrier_release(coll_gpu_carrier_t *carrier);

/* tasks.c: starts the tasks of the trip's leg. Returns whether the stream has work to wait for. */
bool coll_gpu_carrier_run_tasks(coll_gpu_carrier_t *carrier, const coll_gpu_trip_t *trip);

#endif
