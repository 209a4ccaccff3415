/*
 * A rank's fake GPU, and the payload. The GPU runs its queue of kernels in order. A kernel is two
 * moves: it touches plain memory, and it releases its flag. A concurrent one fires one shot, with
 * the device bank for its channel, and pauses unless it finds every flag raised at the first look.
 *
 * Each unit of a buffer is one cell. A value names its call and its unit, and an address names its
 * call and its buffer. So a kernel can tell when it has been given something stale.
 */
#ifndef TESTS_PROTOCOL_GPU_H
#define TESTS_PROTOCOL_GPU_H

#include "coll_gpu/plan/channel.h"
#include "scenario.h"

enum {
    UNIT = 256,
    CELLS = 3, /* a longer buffer has them for its last units only */
    BANK = COLL_GPU_BUFFERS,
    BANK_UNITS = 2,
    KERNEL_MOVES = 3,
    QUEUE = 8
};

typedef struct buffer {
    bool in_call; /* or else it is the application's */
    uint64_t cell[CELLS];
} buffer_t;

/* With no moves and no flag, it is the application's, and fills the source. */
typedef struct kernel {
    int call;
    int moves;
    struct {
        int units;
        int sources;
        int operands;
        uint64_t address[2 * MOST_RANKS];
    } move[KERNEL_MOVES];
    coll_gpu_shots_t shots; /* of a concurrent kernel, which has no moves */
    coll_gpu_channel_t channel[MOST_RANKS];
    uint64_t *flag;
    uint64_t sequence;
} kernel_t;

typedef struct gpu {
    buffer_t buffer[2][COLL_GPU_BUFFERS]; /* calls take the two in turn */
    uint64_t bank[2][BANK_UNITS];         /* on the device, and on the host */
    uint64_t raised[MOST_RANKS];          /* the flags of its channel */
    uint64_t queued;
    uint64_t started;
    uint64_t ended;
    kernel_t queue[QUEUE];
} gpu_t;

void gpu_step(gpu_t *gpu);

/* `place` is one of the call's buffers, or BANK plus 1 for the host's. No pointer is so high. */
static inline uint64_t address_of(int call, int rank, int place)
{
    return (uint64_t)(1 << 12 | call << 8 | rank << 4 | place) << 48;
}

/* These take such an address, or a pointer to the rank's own memory. */
uint64_t payload_read(int call, uint64_t address);
void payload_write(int call, uint64_t address, uint64_t value);

/* The application's side of a call. The last two take the address of a buffer, or of its copy. */
void payload_lend(int call, int rank);
void payload_fill(int call, int rank);
void payload_take_back(int call, int rank, bool succeeded);
void payload_run_on_host(int call, int rank, uint64_t source, uint64_t target);

#endif
