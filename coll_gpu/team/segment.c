#include "coll_gpu/team/segment.h"

#include "coll_gpu/memory/liveness.h"

/* A rank that has seen the others' descriptors can be one call ahead of them. */
#define SERIAL_SLOTS 2

void coll_gpu_segment_init(coll_gpu_segment_t *segment, int member, int members, int rows)
{
    *segment = (coll_gpu_segment_t){0};
    for (int i = 0; i < COLL_GPU_RINGS; i++) {
        coll_gpu_ring_init(&segment->ring[i], member, members, rows);
    }
    /* Threads may call MPI_Reduce_local at once; it comes through a communicator of one rank. */
    segment->ring[COLL_GPU_SERIAL].serial = members > 1;
}

void coll_gpu_segment_shape(coll_gpu_segment_t *segment, coll_gpu_rank_set_t absent, int rows)
{
    for (int i = 0; i < COLL_GPU_RINGS; i++) {
        segment->ring[i].absent = absent;
        segment->ring[i].rows = rows;
    }
}

bool coll_gpu_segment_need_cursors(coll_gpu_segment_t *segment)
{
    size_t members = (size_t)segment->ring[0].size;

    if (segment->cursors == NULL) {
        segment->cursors = calloc(COLL_GPU_RINGS * members, sizeof(coll_gpu_cursor_t *));
    }
    for (size_t i = 0; segment->cursors != NULL && i < COLL_GPU_RINGS; i++) {
        segment->ring[i].cursor = segment->cursors + i * members;
    }
    return segment->cursors != NULL;
}

bool coll_gpu_segment_open(coll_gpu_segment_t *segment, int slots, coll_gpu_heap_name_t *name)
{
    const int ring_slots[COLL_GPU_RINGS] = {SERIAL_SLOTS, slots};
    coll_gpu_ring_t *ring = segment->ring;
    int member = ring->rank;
    int members = ring->size;
    size_t cursors = segment->cursors == NULL ? (size_t)COLL_GPU_RINGS * (size_t)members : 0;
    size_t bytes = sizeof *segment->header + coll_gpu_abort_bytes(members) +
                   cursors * sizeof(coll_gpu_cursor_t) + coll_gpu_ring_bytes(ring, SERIAL_SLOTS) +
                   coll_gpu_ring_bytes(ring, slots);

    if (!coll_gpu_segment_need_cursors(segment) ||
        !(member == coll_gpu_ring_first(ring) ? coll_gpu_heap_create(bytes, name, &segment->block)
                                              : coll_gpu_heap_join(bytes, name, &segment->block))) {
        return false;
    }
    segment->header = (coll_gpu_segment_header_t *)segment->block.data;

    char *next = (char *)(segment->header + 1);
    coll_gpu_abort_join(&segment->abort, next, member, members,
                        members > 1 ? coll_gpu_liveness_id() : -1);
    next += coll_gpu_abort_bytes(members);
    for (size_t i = 0; i < cursors; i++, next += sizeof(coll_gpu_cursor_t)) {
        segment->cursors[i] = (coll_gpu_cursor_t *)next;
    }
    for (int i = 0; i < COLL_GPU_RINGS; i++) {
        ring[i].own = ring[i].cursor[member];
        coll_gpu_ring_place(&ring[i], next, ring_slots[i], name->nonce + (uint64_t)i);
        next += coll_gpu_ring_bytes(&ring[i], ring_slots[i]);
    }
    return true;
}

void coll_gpu_segment_leave(coll_gpu_segment_t *segment)
{
    if (segment->header != NULL) {
        coll_gpu_abort_quit(&segment->abort);
        coll_gpu_heap_leave(&segment->block);
    }
    free(segment->cursors);
    *segment = (coll_gpu_segment_t){0};
}
