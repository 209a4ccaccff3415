#include "coll_gpu/meeting/meeting.h"

#include <unistd.h>

/* A rank can be one call ahead of the others; more slots only save looking at their cursors. */
#define SERIAL_SLOTS 4

typedef struct header {
    COLL_GPU_OWN_LINE uint64_t nonce;
} header_t;

static size_t mailbox_bytes(int size, int slots)
{
    return size > 1 && slots > 0 ? coll_gpu_mailbox_bytes(size) : 0;
}

static size_t segment_bytes(int size, int slots)
{
    size_t lanes = coll_gpu_lane_bytes(size, SERIAL_SLOTS) + coll_gpu_lane_bytes(size, slots);

    return coll_gpu_round_up(sizeof(header_t) + lanes, (uint64_t)getpagesize()) +
           mailbox_bytes(size, slots);
}

static void place_lanes(coll_gpu_meeting_t *meeting, const coll_gpu_invitation_t *invitation)
{
    coll_gpu_region_t *segment = &meeting->segment;
    char *serial = segment->base + sizeof(header_t);
    char *concurrent = serial + coll_gpu_lane_bytes(meeting->serial.size, SERIAL_SLOTS);

    coll_gpu_lane_place(&meeting->serial, serial, SERIAL_SLOTS, invitation->nonce);
    coll_gpu_lane_place(&meeting->concurrent, concurrent, invitation->slots, invitation->nonce + 1);
    segment->cpu_only = mailbox_bytes(meeting->serial.size, invitation->slots);
    if (segment->cpu_only > 0) {
        meeting->mailbox.outbox = (void *)(segment->base + segment->bytes - segment->cpu_only);
    }
}

void coll_gpu_meeting_init(coll_gpu_meeting_t *meeting, int rank, int size)
{
    meeting->segment = (coll_gpu_region_t){0};
    meeting->mailbox = (coll_gpu_mailbox_t){.rank = rank, .size = size};
    coll_gpu_lane_init(&meeting->serial, rank, size);
    coll_gpu_lane_init(&meeting->concurrent, rank, size);
}

bool coll_gpu_meeting_create(coll_gpu_meeting_t *meeting, int slots,
                             coll_gpu_invitation_t *invitation)
{
    size_t bytes = segment_bytes(meeting->serial.size, slots);

    *invitation = (coll_gpu_invitation_t){.nonce = coll_gpu_random(), .slots = slots};
    if (!(meeting->serial.size == 1
              ? coll_gpu_region_map(bytes, &meeting->segment)
              : coll_gpu_region_share(bytes, &invitation->id, &meeting->segment))) {
        return false;
    }

    ((header_t *)meeting->segment.base)->nonce = invitation->nonce;
    place_lanes(meeting, invitation);
    return true;
}

bool coll_gpu_meeting_join(coll_gpu_meeting_t *meeting, const coll_gpu_invitation_t *invitation)
{
    if (!coll_gpu_region_attach(segment_bytes(meeting->serial.size, invitation->slots),
                                invitation->id, &meeting->segment)) {
        return false;
    }
    /* In another IPC namespace the same id may name something else. */
    if (((const header_t *)meeting->segment.base)->nonce != invitation->nonce) {
        coll_gpu_meeting_leave(meeting);
        return false;
    }
    place_lanes(meeting, invitation);
    return true;
}

void coll_gpu_meeting_leave(coll_gpu_meeting_t *meeting)
{
    if (!coll_gpu_meeting_is_open(meeting)) {
        return;
    }
    coll_gpu_region_unmap(&meeting->segment);
    meeting->mailbox.outbox = NULL;
    coll_gpu_lane_place(&meeting->serial, NULL, 0, 0);
    coll_gpu_lane_place(&meeting->concurrent, NULL, 0, 0);
}
