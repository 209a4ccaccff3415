#include "coll_gpu/network/board.h"

/* The first cache line has the nonce. Only the v and w forms touch more of a party than one row. */
static size_t lay_out(coll_gpu_board_t *board, int members, int ranks)
{
    board->notice_bytes = coll_gpu_round_up(sizeof(coll_gpu_notice_t) + coll_gpu_party_bytes(ranks),
                                            COLL_GPU_CACHE_LINE);
    return COLL_GPU_CACHE_LINE + (size_t)members * board->notice_bytes;
}

bool coll_gpu_board_create(coll_gpu_board_t *board, int members, int ranks,
                           coll_gpu_invitation_t *invitation)
{
    *invitation = (coll_gpu_invitation_t){.nonce = coll_gpu_random(), .id = -1};
    if (!coll_gpu_region_share(lay_out(board, members, ranks), &invitation->id, &board->region)) {
        return false;
    }
    *(uint64_t *)board->region.base = invitation->nonce;
    return true;
}

bool coll_gpu_board_join(coll_gpu_board_t *board, int members, int ranks,
                         const coll_gpu_invitation_t *invitation)
{
    /* In another IPC namespace the same id may name something else. */
    return coll_gpu_region_attach(lay_out(board, members, ranks), invitation->id, &board->region) &&
           *(const uint64_t *)board->region.base == invitation->nonce;
}

void coll_gpu_board_leave(coll_gpu_board_t *board)
{
    if (board->region.base != NULL) {
        coll_gpu_region_unmap(&board->region);
    }
}
