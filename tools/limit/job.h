/*
 * The argument of the limit's kernels: a whole collective over buffers that one process owns.
 *
 * Blocks at (y, z) of the grid serve one move. If the collective gathers, y picks the sender and
 * the block of the receive buffers; otherwise the move sums all senders. If it scatters, z picks
 * the receiver and the block of the send buffers; otherwise the move writes to all receivers. So
 * each byte is read once and written once. Blocks along x share the move's floats.
 */
#ifndef LIMIT_JOB_H
#define LIMIT_JOB_H

#include <stdint.h>

enum {
    LIMIT_MAX_RANKS = 16,
    LIMIT_THREADS = 512,
    LIMIT_BLOCKS_PER_MULTIPROCESSOR = 2
};

typedef struct limit_job {
    uint64_t sources[LIMIT_MAX_RANKS];
    uint64_t destinations[LIMIT_MAX_RANKS];
    uint64_t bytes;   /* of a block */
    uint64_t counter; /* a uint32_t on the device, zero between launches */
    uint64_t flag;    /* a uint32_t in pinned memory, set to `ticket` at the end */
    uint32_t ticket;
    uint32_t source_count;      /* of each move */
    uint32_t destination_count; /* of each move */
    uint32_t prefix;            /* destination k gets the sum of sources 0 to k */
} limit_job_t;

#endif
