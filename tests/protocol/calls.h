/*
 * Some calls of three ranks on the same channels: their real batches, each for one block, and the
 * versions of their data. Of that only the start of every BLOCK_STRIDE bytes is kept.
 *
 * A shot's data moves in one step. Two such steps that could be under way together must have no
 * word in common that either writes, and so no finer interleaving has another result.
 */
#ifndef TESTS_PROTOCOL_CALLS_H
#define TESTS_PROTOCOL_CALLS_H

#include "block.h"
#include "search.h"
#include "tests/unit/group.h"

enum {
    RANKS = BLOCK_RANKS,
    MOST_CALLS = 5,
    WINDOW = 2048,
    LONGEST = RANKS * 3 * WINDOW
};

typedef struct call {
    family_t family;
    int bytes;
    coll_gpu_bin_t bin; /* a large one takes two shots */
    bool in_place;
    bool packets;
    bool varying; /* only rank 0's block for rank 1 is so long, and rank 2 cannot know that */
    unsigned
        refusers; /* a bit for each rank that launches no kernel, so that the call falls back */
} call_t;

#define LARGE .bin = COLL_GPU_LARGE

extern coll_gpu_batch_t batches[MOST_CALLS][RANKS];

static inline uint64_t channel_of(int rank)
{
    return (uint64_t)(rank + 1) << 32;
}

int owner_of(uint64_t address);

/* Begins anew, with version 0 of the data. Each packet in that has these bits in its last word. */
void calls_open(uint64_t stale_packet);
void calls_close(void);
/* Makes the next row of `batches`. */
void calls_add(const call_t *call, const int *gpu, const coll_gpu_channel_t *channel);

/* The steps that could move data in one state. It starts as zeros. */
typedef struct movers {
    int count;
    uint32_t effect[RANKS];
} movers_t;

/*
 * Takes the step that the replay comes to, checks it for RACE, and updates the version. Returns
 * false if it is waiting for packets.
 */
bool calls_move(int call, int rank, replay_t replay, movers_t *movers, uint32_t *version);

/* Whether all of the call's buffers are as they must be after it. */
bool calls_is_right(int call, uint32_t version);

#endif
