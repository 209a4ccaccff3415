/*
 * The format of a channel, and what a concurrent kernel is told besides its moves. Shared by host
 * and device code.
 *
 * A channel is device memory of one rank that its peers' kernels can reach. It has rows, each with
 * flags and an area. A block of the grid runs a row. Row r of every rank takes the same windows of
 * the data, and deals only with the other rows r.
 *
 * A window goes through two or three stages, with a shot after each but the last. In a shot,
 * blocks write one half of their areas and then raise their flag in every channel. Once
 * a block has seen all flags it reads that half, while the next shot fills the other.
 *
 * A short enqueued call sends packets instead, through smaller areas that hold nothing else. A
 * packet says by itself that it has come, which saves a fence and a trip to memory.
 */
#ifndef COLL_GPU_CHANNEL_H
#define COLL_GPU_CHANNEL_H

#include "coll_gpu/plan/batch.h"

#define COLL_GPU_CHANNEL_BYTES (UINT64_C(4) << 20)
#define COLL_GPU_CHANNEL_BLOCKS 64
#define COLL_GPU_CHANNEL_RANKS 24 /* so that a rank's part of any one move fits a batch */
#define COLL_GPU_FLAG_ROW_BYTES 512
#define COLL_GPU_WATCH_OFFSET (COLL_GPU_CHANNEL_BLOCKS * COLL_GPU_FLAG_ROW_BYTES)
#define COLL_GPU_PACKETS_OFFSET (COLL_GPU_WATCH_OFFSET + COLL_GPU_FLAG_ROW_BYTES)
#define COLL_GPU_PACKETS_BYTES (UINT64_C(512) << 10)
/* All of those start as zeros. The rows' areas follow. */
#define COLL_GPU_FLAGS_BYTES (COLL_GPU_PACKETS_OFFSET + COLL_GPU_PACKETS_BYTES)
#define COLL_GPU_PACKET_DATA 8    /* bytes of a packet, which has as many of tags */
#define COLL_GPU_MOST_THREADS 512 /* in a block */

/* An operand with one of these bits is in the first area's first half, and stands for any. */
#define COLL_GPU_INBOUND (UINT64_C(1) << 63)
#define COLL_GPU_OUTBOUND (UINT64_C(1) << 62)

/* In the sequence of a kernel that has given up waiting. Launched again, it goes on from there. */
#define COLL_GPU_PAUSED 0x80

/*
 * In a blocking call a flag holds its channel's epoch plus the count of its writer's shots. The
 * epoch is past all that earlier launches have written there, so flags are never reset.
 *
 * Enqueued calls have channels of their own, and the host does not know when or how often they run.
 * So a row keeps its own count of shots, and uses its two sets of flags in turn. The upper half of
 * a flag counts too. The lower half is the call's signature, and COLL_GPU_MORE_SHOTS if the
 * writer needs another. Counts of either kind may wrap around.
 */
typedef struct coll_gpu_row {
    uint64_t flag[2][COLL_GPU_CHANNEL_RANKS]; /* by writer */
    uint64_t shots;                           /* or COLL_GPU_BROKEN */
} coll_gpu_row_t;

#define COLL_GPU_MORE_SHOTS 1U
#define COLL_GPU_BROKEN UINT64_MAX

/* What a kernel is told of each rank's channel. */
typedef struct coll_gpu_channel {
    uint64_t address;
    union {
        uint64_t epoch;
        struct {
            uint32_t signature; /* even; that rank has the same for this one */
            uint32_t rank;
        } enqueued;
    };
} coll_gpu_channel_t;

/* Why a rank's enqueued calls have failed. A fault word has this, plus a peer's rank times 256. */
typedef enum coll_gpu_fault {
    COLL_GPU_NO_FAULT,
    COLL_GPU_PEER_DIFFERS,
    COLL_GPU_PEER_HAS_LEFT,
    COLL_GPU_PEER_IS_OVERDUE,
    COLL_GPU_PEER_HAS_DIED
} coll_gpu_fault_t;

/* What ends the waits of a communicator's enqueued kernels. It follows the rows of a channel. */
typedef struct coll_gpu_watch {
    uint64_t ended;      /* each block adds its batch's `sequence` as it ends */
    uint64_t timeout_ns; /* or 0 */
    /* Addresses of 32-bit words in the control segment: see team/abort.h. */
    uint64_t abort, fault;
    uint64_t liveness, stride;            /* rank 0's, and from one rank's to the next */
    uint32_t mismatch_error, other_error; /* for the abort word */
} coll_gpu_watch_t;

#endif
