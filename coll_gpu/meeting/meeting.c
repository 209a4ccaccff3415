#include "coll_gpu/meeting/meeting.h"

/* A rank that has met the others can be one call ahead of them. */
#define SERIAL_SLOTS 2

void coll_gpu_meeting_init(coll_gpu_meeting_t *meeting, int rank, int size)
{
    meeting->segment = (coll_gpu_segment_t){0};
    meeting->pinned_in = NULL;
    coll_gpu_lane_init(&meeting->serial, rank, size);
    /* Threads may call MPI_Reduce_local at once; it comes through a communicator of one rank. */
    meeting->serial.serial = size > 1;
    coll_gpu_lane_init(&meeting->concurrent, rank, size);
}

bool coll_gpu_meeting_open(coll_gpu_meeting_t *meeting, coll_gpu_invitation_t *invitation)
{
    int size = meeting->serial.size;
    int slots = invitation->slots;
    size_t serial = coll_gpu_lane_bytes(size, SERIAL_SLOTS);
    char *memory =
        coll_gpu_segment_open(&meeting->segment, meeting->serial.rank, size,
                              serial + coll_gpu_lane_bytes(size, slots), &invitation->name);

    if (memory == NULL) {
        return false;
    }
    coll_gpu_lane_place(&meeting->serial, memory, SERIAL_SLOTS, invitation->name.nonce);
    coll_gpu_lane_place(&meeting->concurrent, memory + serial, slots, invitation->name.nonce + 1);
    return true;
}

void coll_gpu_meeting_leave(coll_gpu_meeting_t *meeting)
{
    if (!coll_gpu_meeting_is_open(meeting)) {
        return;
    }
    coll_gpu_segment_leave(&meeting->segment);
    meeting->pinned_in = NULL;
    coll_gpu_lane_place(&meeting->serial, NULL, 0, 0);
    coll_gpu_lane_place(&meeting->concurrent, NULL, 0, 0);
}
