/*
 * The shared memory in which a node's ranks show their buffers to its carriers. It holds one call
 * at a time: all ranks vote on each, and leave it only when the carriers have, so no notice changes
 * while it is read. Nothing here waits. Callers hold the engine's lock.
 */
#ifndef COLL_GPU_BOARD_H
#define COLL_GPU_BOARD_H

#include "coll_gpu/meeting/segment.h"

/* Only its rank writes it. Its party follows it. */
typedef struct coll_gpu_notice {
    /* The call's number. Released after the rest, and after the party. */
    COLL_GPU_OWN_LINE _Atomic uint64_t posted;
    bool refuses; /* then there is nothing else to read */
    bool mappable[COLL_GPU_SIDES];
    coll_gpu_export_t exported[COLL_GPU_SIDES];

    /* A carrier's: the call's number. Released after `error`, once its GPU has finished. */
    COLL_GPU_OWN_LINE _Atomic uint64_t carried;
    int error;
} coll_gpu_notice_t;

typedef struct coll_gpu_board {
    coll_gpu_segment_t segment;
    char *notices;
    size_t notice_bytes;
} coll_gpu_board_t;

/*
 * As coll_gpu_segment_open. `ranks` is the communicator's size; only the v and w forms touch more
 * of a party than one row.
 */
static inline bool coll_gpu_board_open(coll_gpu_board_t *board, int member, int members, int ranks,
                                       coll_gpu_heap_name_t *name)
{
    board->notice_bytes = coll_gpu_round_up(sizeof(coll_gpu_notice_t) + coll_gpu_party_bytes(ranks),
                                            COLL_GPU_CACHE_LINE);
    board->notices = coll_gpu_segment_open(&board->segment, member, members,
                                           (size_t)members * board->notice_bytes, name);
    return board->notices != NULL;
}

static inline coll_gpu_notice_t *coll_gpu_board_notice(const coll_gpu_board_t *board, int member)
{
    return (coll_gpu_notice_t *)(board->notices + (size_t)member * board->notice_bytes);
}

static inline coll_gpu_party_t *coll_gpu_notice_party(coll_gpu_notice_t *notice)
{
    return (coll_gpu_party_t *)(notice + 1);
}

#endif
