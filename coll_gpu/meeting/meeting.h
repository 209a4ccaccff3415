/*
 * A meeting is the shared memory of some ranks on one node, with two lanes in it. Blocking and
 * nonblocking calls count separately, because MPI_Comm_idup makes nonblocking calls from progress,
 * at a different moment on each rank. Callers hold the engine's lock.
 */
#ifndef COLL_GPU_MEETING_H
#define COLL_GPU_MEETING_H

#include "coll_gpu/meeting/lane.h"
#include "coll_gpu/meeting/segment.h"

typedef struct coll_gpu_meeting {
    coll_gpu_segment_t segment;
    /* The context that has pinned it. While that lives, the driver need not be asked again. */
    const struct coll_gpu_context *pinned_in;
    uint64_t device_address;
    coll_gpu_lane_t serial; /* calls that a rank makes one at a time */
    coll_gpu_lane_t concurrent;
} coll_gpu_meeting_t;

void coll_gpu_meeting_init(coll_gpu_meeting_t *meeting, int rank, int size);

/*
 * As coll_gpu_segment_open. The invitation's `slots` are for the concurrent lane. A persistent
 * request's meeting has none.
 */
bool coll_gpu_meeting_open(coll_gpu_meeting_t *meeting, coll_gpu_invitation_t *invitation);

/* Local, and harmless if the meeting has no segment. */
void coll_gpu_meeting_leave(coll_gpu_meeting_t *meeting);

static inline bool coll_gpu_meeting_is_open(const coll_gpu_meeting_t *meeting)
{
    return meeting->segment.block.data != NULL;
}

#endif
