/*
 * The format of a channel, and what a concurrent kernel is told besides its moves. Shared by host
 * and device code.
 *
 * A channel is device memory of one rank that its peers' kernels can reach. It has a row of flags
 * and an area for each block of the grid. Block b of every rank takes the same windows of the data,
 * and deals only with the other blocks b.
 *
 * A window goes through two or three stages, with a shot after each but the last. In a shot,
 * blocks write one half of their areas and then raise their flag in every channel. Once
 * a block has seen all flags it reads that half, while the next shot fills the other.
 */
#ifndef COLL_GPU_CHANNEL_H
#define COLL_GPU_CHANNEL_H

#include "coll_gpu/plan/batch.h"

#define COLL_GPU_CHANNEL_BYTES (UINT64_C(4) << 20)
#define COLL_GPU_CHANNEL_BLOCKS 64
#define COLL_GPU_CHANNEL_RANKS 24 /* so that a rank's part of any one move fits a batch */
#define COLL_GPU_FLAG_ROW_BYTES 256
#define COLL_GPU_FLAGS_BYTES (COLL_GPU_CHANNEL_BLOCKS * COLL_GPU_FLAG_ROW_BYTES)
#define COLL_GPU_MOST_THREADS 512 /* in a block */

/* An operand with one of these bits is in the first area's first half, and stands for any. */
#define COLL_GPU_INBOUND (UINT64_C(1) << 63)
#define COLL_GPU_OUTBOUND (UINT64_C(1) << 62)

/* In the sequence of a kernel that has given up waiting. Launched again, it goes on from there. */
#define COLL_GPU_PAUSED 0x80

/*
 * A flag holds its channel's epoch plus the count of its writer's shots. The epoch is past all that
 * earlier launches have written there, so flags are never reset. They may wrap around.
 */
typedef struct coll_gpu_channel {
    uint64_t address;
    uint64_t epoch;
} coll_gpu_channel_t;

#endif
