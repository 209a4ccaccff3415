#include "coll_gpu/network/gossip.h"

#include "coll_gpu/util.h"

static void track(coll_gpu_gossip_t *gossip, int error)
{
    if (error == MPI_SUCCESS) {
        gossip->requests++;
    } else {
        gossip->error = error;
    }
}

/* A round doubles what each rank has heard. */
static void begin_round(coll_gpu_gossip_t *gossip, const void *known, void *news, size_t bytes)
{
    int ahead = (int)((gossip->rank + gossip->heard) % gossip->size);
    int behind = (int)((gossip->rank + gossip->size - gossip->heard) % gossip->size);

    track(gossip,
          coll_gpu_services.receive(gossip->comm, gossip->channel, ahead, news, bytes,
                                    coll_gpu_services.packed, &gossip->request[gossip->requests]));
    track(gossip,
          coll_gpu_services.send(gossip->comm, gossip->channel, behind, known, bytes,
                                 coll_gpu_services.packed, &gossip->request[gossip->requests]));
}

/* Before the first round this is true, and the rank has heard itself. */
static bool round_is_over(coll_gpu_gossip_t *gossip)
{
    for (; gossip->requests > 0; gossip->requests--) {
        if (!coll_gpu_services.request_test(&gossip->request[gossip->requests - 1],
                                            &gossip->error)) {
            return false;
        }
    }
    gossip->heard = gossip->heard == 0 ? 1 : 2 * gossip->heard;
    return true;
}

static bool has_ended(coll_gpu_gossip_t *gossip)
{
    if (gossip->heard < gossip->size && gossip->error == MPI_SUCCESS) {
        return false;
    }
    gossip->heard = 0;
    return true;
}

bool coll_gpu_gossip_greatest(coll_gpu_gossip_t *gossip, uint64_t *values, size_t count)
{
    while (round_is_over(gossip)) {
        for (size_t i = 0; gossip->heard > 1 && i < count; i++) {
            values[i] = coll_gpu_max(values[i], values[count + i]);
        }
        if (has_ended(gossip)) {
            return true;
        }
        begin_round(gossip, values, values + count, count * sizeof *values);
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
