/*
 * A batch is the one argument of every kernel: some moves, with their addresses resolved, cut into
 * tiles. This header is its format, shared by host and device code; encode.h writes it.
 */
#ifndef COLL_GPU_BATCH_H
#define COLL_GPU_BATCH_H

#include "coll_gpu/plan/layout.h"

#include <stdint.h>

#define COLL_GPU_THREADS 256 /* in a block */
#define COLL_GPU_WARP 32
#define COLL_GPU_WIDEST 16     /* bytes that a thread moves in one access */
#define COLL_GPU_MOST_GRAINS 4 /* in a word of operands that are aligned differently */
#define COLL_GPU_STREAMS 3     /* that may run kernels at once */

/* The most words that a thread takes from one tile. A reduction holds several sources at once. */
#define COLL_GPU_COPY_DEPTH 4
#define COLL_GPU_REDUCE_DEPTH 2

/* The longest that a kernel waits for anything, since others may need its place on the GPU. */
#define COLL_GPU_PATIENCE_NS 100000

#define COLL_GPU_BATCH_SLOTS 504 /* keeps a batch within the 4 KiB that any GPU takes */
/* Each KiB of arguments costs a launch half a microsecond, so some kernels take fewer slots. */
#define COLL_GPU_BRIEF_SLOTS 96
#define COLL_GPU_TINY_SLOTS 32
#define COLL_GPU_BATCH_BYTES(slots) (offsetof(coll_gpu_batch_t, slot) + (slots) * sizeof(uint64_t))

typedef enum coll_gpu_shape {
    COLL_GPU_FAN,   /* every target gets the fold of all sources */
    COLL_GPU_CHAIN, /* target i gets the fold of sources 0 to i, after source i + 1 was read */
    /*
     * Each operand is the first of a row of adjoining blocks, of whole aligned words of the widest.
     * Block j of source i is copied to block i of target j. The move's body is one block.
     */
    COLL_GPU_TRANSPOSE
} coll_gpu_shape_t;

/* An operand of a strided move, unless it is in a channel. Any other is one slot, its address. */
typedef struct coll_gpu_strided {
    uint64_t address; /* of the pattern's byte 0 */
    uint64_t skip;    /* bytes of the pattern before the move's first */
    uint64_t runs;    /* device address of an irregular type's table, or 0 */
    uint32_t run_count;
    uint32_t levels;
    struct {
        uint64_t size;
        uint64_t reciprocal; /* UINT64_MAX / size, since a GPU divides slowly */
        int64_t gap;
    } level[COLL_GPU_MAX_LEVELS];
} coll_gpu_strided_t;

#define COLL_GPU_STRIDED_SLOTS (sizeof(coll_gpu_strided_t) / sizeof(uint64_t))

/*
 * A move is a head, a body of whole grains, and a tail. The body is cut into tiles. The head and
 * the tail, each under 32 bytes, go with the first tile, an element a thread.
 */
typedef struct coll_gpu_batch_move {
    uint64_t body;     /* bytes */
    uint32_t end_tile; /* one past its last tile, counted through the batch */
    uint16_t operands; /* slot of its first source; the targets follow the sources */
    uint8_t sources;
    uint8_t targets;
    uint8_t head;
    uint8_t tail;
    uint8_t word;  /* bytes that a thread combines at once */
    uint8_t grain; /* bytes of one access: less than a word if that is misaligned or padded */
    uint8_t shape;
    uint8_t strided;
    uint8_t merges;  /* the lanes of a warp look for words that adjoin */
    uint8_t streams; /* the cache lets go of its writes first */
} coll_gpu_batch_move_t;

/*
 * For a concurrent kernel: see channel.h. Its moves are in the order of their stages, and it has
 * a tile for each warp that works on a move.
 */
typedef struct coll_gpu_shots {
    uint32_t windows;
    uint32_t window;       /* bytes of each move */
    uint32_t half;         /* bytes */
    uint16_t channels;     /* the slot of the first rank's */
    uint8_t ranks;         /* that have a kernel */
    uint8_t own;           /* among those */
    uint8_t rows;          /* among which the windows are dealt out */
    uint8_t first_move[2]; /* of stages 1 and 2 */
    uint8_t last_stage : 2;
    uint8_t resumes : 1;
    uint8_t packets : 1;
    uint8_t enqueued : 1; /* then `flag` is the address of its watch: see channel.h */
} coll_gpu_shots_t;

typedef struct coll_gpu_batch {
    uint64_t flag; /* device address that gets `sequence` when all is written, or 0 */
    uint64_t sequence;
    uint32_t tiles;
    uint32_t moves_per_tile; /* times 2^32, rounded down */
    uint16_t moves;
    uint16_t data_bytes; /* a bit for each byte of a word that is not padding */
    uint8_t depth;       /* words that a thread takes from a tile */
    uint8_t element;
    uint8_t element_bytes;
    uint8_t op;
    uint8_t spans_gpus; /* it writes to the memory of other GPUs */
    uint8_t counter;    /* of finished blocks, and of drawn tiles: one for each stream */
    uint8_t mapping;
    coll_gpu_shots_t shots;

    union { /* the moves, then their operands */
        coll_gpu_batch_move_t
            move[COLL_GPU_BATCH_SLOTS * sizeof(uint64_t) / sizeof(coll_gpu_batch_move_t)];
        uint64_t slot[COLL_GPU_BATCH_SLOTS];
    };
} coll_gpu_batch_t;

#endif
