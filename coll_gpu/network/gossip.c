#include "coll_gpu/network/gossip.h"

#include "coll_gpu/util.h"

/* A round doubles what each rank has heard. */
static void begin_round(coll_gpu_gossip_t *gossip, const void *known, void *news, size_t bytes)
{
    int ahead = (int)((gossip->rank + gossip->heard) % gossip->size);
    int behind = (int)((gossip->rank + gossip->size - gossip->heard) % gossip->size);

    coll_gpu_errands_receive(&gossip->errands, ahead, news, bytes);
    coll_gpu_errands_send(&gossip->errands, behind, known, bytes);
}

/* Before the first round this is true, and the rank has heard itself. */
static bool round_is_over(coll_gpu_gossip_t *gossip)
{
    if (!coll_gpu_errands_are_done(&gossip->errands)) {
        return false;
    }
    gossip->heard = gossip->heard == 0 ? 1 : 2 * gossip->heard;
    return true;
}

static bool has_ended(coll_gpu_gossip_t *gossip)
{
    if (gossip->heard < gossip->size && gossip->errands.error == MPI_SUCCESS) {
        return false;
    }
    gossip->heard = 0;
    return true;
}

/*
 * The last round may hear some ranks twice, which would cancel their parities. So the partial one
 * covers only the first `size % heard` ranks, and in the end those are all.
 */
static void merge(const coll_gpu_gossip_t *gossip, coll_gpu_tally_t *own,
                  const coll_gpu_tally_t *news)
{
    for (int i = 0; i < COLL_GPU_BALLOT_WORDS; i++) {
        if (news->greatest[i] > own->greatest[i]) {
            own->greatest[i] = news->greatest[i];
            own->holder[i] = news->holder[i];
        }
    }
    if ((gossip->size & gossip->heard / 2) != 0) {
        own->partial_parity = own->parity ^ news->partial_parity;
    }
    own->parity = gossip->heard > gossip->size ? own->partial_parity : own->parity ^ news->parity;
}

bool coll_gpu_gossip_tally(coll_gpu_gossip_t *gossip, coll_gpu_tally_t tally[2])
{
    for (int i = 0; gossip->heard == 0 && i < COLL_GPU_BALLOT_WORDS; i++) {
        tally[0].holder[i] = gossip->rank;
    }
    while (round_is_over(gossip)) {
        if (gossip->heard > 1) {
            merge(gossip, &tally[0], &tally[1]);
        }
        if (has_ended(gossip)) {
            return true;
        }
        begin_round(gossip, &tally[0], &tally[1], sizeof *tally);
    }
    return false;
}

bool coll_gpu_gossip_collect(coll_gpu_gossip_t *gossip, void *items, size_t item_bytes)
{
    while (round_is_over(gossip)) {
        if (has_ended(gossip)) {
            return true;
        }
        begin_round(gossip, items, (char *)items + (size_t)gossip->heard * item_bytes,
                    coll_gpu_min(gossip->heard, gossip->size - gossip->heard) * item_bytes);
    }
    return false;
}
