/*
 * Two small exchanges among all ranks of a communicator, in as many rounds as the logarithm of its
 * size. They use messages of our own, which need no place in the order of stock calls. Nothing here
 * waits: call again, with the same arguments, until the result is true. Callers hold the engine's
 * lock.
 */
#ifndef COLL_GPU_GOSSIP_H
#define COLL_GPU_GOSSIP_H

#include "coll_gpu/errands.h"

typedef struct coll_gpu_gossip {
    coll_gpu_errands_t errands;
    int rank;
    int size;

    long heard; /* ranks from this one on, whose news it has; 0 between exchanges */
} coll_gpu_gossip_t;

#define COLL_GPU_BALLOT_WORDS 6

typedef struct coll_gpu_tally {
    uint64_t greatest[COLL_GPU_BALLOT_WORDS];
    int holder[COLL_GPU_BALLOT_WORDS]; /* a rank that gave that word */
    uint64_t parity;
    uint64_t partial_parity; /* starts as 0 */
} coll_gpu_tally_t;

/* The first tally gets the greatest of all ranks' words, and the exclusive or of the parities. */
bool coll_gpu_gossip_tally(coll_gpu_gossip_t *gossip, coll_gpu_tally_t tally[2]);

/* Item 0 is this rank's. Item i gets that of the i-th rank after it. */
bool coll_gpu_gossip_collect(coll_gpu_gossip_t *gossip, void *items, size_t item_bytes);

#endif
