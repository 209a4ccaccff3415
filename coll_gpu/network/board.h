/*
 * The shared memory in which a node's ranks show their buffers to its carriers. It holds one call
 * at a time: all ranks vote on each, and leave it only when the carriers have, so no notice changes
 * while it is read. Nothing here waits. Callers hold the engine's lock.
 */
#ifndef COLL_GPU_BOARD_H
#define COLL_GPU_BOARD_H

#include "coll_gpu/meeting/post.h"
#include "coll_gpu/memory/host.h"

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
    coll_gpu_region_t region;
    size_t notice_bytes;
} coll_gpu_board_t;

/* The creator must stay until the others have tried to join. `ranks` is the communicator's size. */
bool coll_gpu_board_create(coll_gpu_board_t *board, int members, int ranks,
                           coll_gpu_invitation_t *invitation);
bool coll_gpu_board_join(coll_gpu_board_t *board, int members, int ranks,
                         const coll_gpu_invitation_t *invitation);
/* Harmless if it is all zeros. */
void coll_gpu_board_leave(coll_gpu_board_t *board);

static inline coll_gpu_notice_t *coll_gpu_board_notice(const coll_gpu_board_t *board, int member)
{
    return (coll_gpu_notice_t *)(board->region.base + COLL_GPU_CACHE_LINE +
                                 (size_t)member * board->notice_bytes);
}

static inline coll_gpu_party_t *coll_gpu_notice_party(coll_gpu_notice_t *notice)
{
    return (coll_gpu_party_t *)(notice + 1);
}

#endif
