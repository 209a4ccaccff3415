/*
 * Writes moves into a batch, choosing for each the widest accesses that its addresses allow.
 */
#ifndef COLL_GPU_ENCODE_H
#define COLL_GPU_ENCODE_H

#include "coll_gpu/plan/arithmetic.h"
#include "coll_gpu/plan/channel.h"

/* An empty batch holds any move with at most this many sources and as many targets... */
#define COLL_GPU_MAX_FAN 240
/* ...or, if it is strided, this many operands in all. */
#define COLL_GPU_MAX_STRIDED_OPERANDS 30

typedef struct coll_gpu_operand {
    uint64_t address;                  /* of the pattern's byte 0 */
    uint64_t skip;                     /* bytes of the pattern before the move's first */
    const coll_gpu_pattern_t *pattern; /* NULL if contiguous; its table must be on the GPU */
    uint64_t mapped_runs;              /* of that table, if it is a peer's; or else 0 */
} coll_gpu_operand_t;

/* A move whose operands have device addresses. */
typedef struct coll_gpu_transfer {
    coll_gpu_shape_t shape;
    uint64_t bytes;
    int sources;
    int targets;
    const coll_gpu_operand_t *source;
    const coll_gpu_operand_t *target;
} coll_gpu_transfer_t;

typedef struct coll_gpu_encoder {
    coll_gpu_batch_t batch;
    unsigned first_used_slot; /* operands fill the batch from the back until it is packed */
    uint64_t footprint;       /* bytes read and written */
    uint64_t seam;            /* where the last move's first source ends, if contiguous; or 0 */
    bool lanes_merge;         /* in some move */
} coll_gpu_encoder_t;

static inline coll_gpu_operand_t coll_gpu_operand(uint64_t address, uint64_t skip,
                                                  const coll_gpu_pattern_t *pattern)
{
    return (coll_gpu_operand_t){
        address, skip, .pattern = coll_gpu_pattern_is_contiguous(pattern) ? NULL : pattern};
}

/* The address of a contiguous operand's first byte. */
static inline uint64_t coll_gpu_operand_start(const coll_gpu_operand_t *operand)
{
    return operand->address + operand->skip;
}

unsigned coll_gpu_element_bytes(coll_gpu_element_t element);
bool coll_gpu_element_is_padded(coll_gpu_element_t element);

/* Complex numbers count too. */
static inline bool coll_gpu_element_is_floating(coll_gpu_element_t element)
{
    return COLL_GPU_HALF <= element && element <= COLL_GPU_DOUBLE_COMPLEX;
}

static inline bool coll_gpu_element_is_complex(coll_gpu_element_t element)
{
    return COLL_GPU_HALF_COMPLEX <= element && element <= COLL_GPU_DOUBLE_COMPLEX;
}

/* The targets are counted after the sources. */
static inline const coll_gpu_operand_t *
coll_gpu_transfer_operand(const coll_gpu_transfer_t *transfer, int i)
{
    return i < transfer->sources ? &transfer->source[i] : &transfer->target[i - transfer->sources];
}

static inline bool coll_gpu_transfer_is_strided(const coll_gpu_transfer_t *transfer)
{
    bool strided = false;

    for (int i = 0; i < transfer->sources + transfer->targets; i++) {
        strided |= coll_gpu_transfer_operand(transfer, i)->pattern != NULL;
    }
    return strided;
}

void coll_gpu_encode_begin(coll_gpu_encoder_t *encoder, coll_gpu_arithmetic_t arithmetic);

/* Returns false, and changes nothing, if the batch has no room for it. */
bool coll_gpu_encode_transfer(coll_gpu_encoder_t *encoder, const coll_gpu_transfer_t *transfer);

/*
 * Makes a contiguous transfer part of the last move, if it goes on in every operand where that
 * ends. Otherwise returns false, and changes nothing.
 */
bool coll_gpu_encode_extend(coll_gpu_encoder_t *encoder, const coll_gpu_transfer_t *transfer);

/* Lets the lanes of a warp merge their words in the strided copy just encoded, if many could. */
void coll_gpu_encode_merge_lanes(coll_gpu_encoder_t *encoder, const coll_gpu_transfer_t *transfer);

/*
 * A short cut for the commonest transfer, of which an alltoall has many: whole words, from one
 * address to another, that could not extend the move before. Returns false for any other.
 */
static inline bool coll_gpu_encode_words(coll_gpu_encoder_t *encoder, uint64_t from, uint64_t to,
                                         uint64_t bytes)
{
    coll_gpu_batch_t *batch = &encoder->batch;
    size_t move_slots = (batch->moves + 1U) * (sizeof(coll_gpu_batch_move_t) / sizeof(uint64_t));

    if ((from | to | bytes) % COLL_GPU_WIDEST != 0 || batch->data_bytes != UINT16_MAX ||
        move_slots + 2 > encoder->first_used_slot) {
        return false;
    }
    const uint64_t *latest = &batch->slot[encoder->first_used_slot];
    if (from == encoder->seam && to - from == latest[1] - latest[0]) {
        return false;
    }
    unsigned slot = encoder->first_used_slot -= 2;
    batch->slot[slot] = from;
    batch->slot[slot + 1] = to;
    batch->move[batch->moves++] = (coll_gpu_batch_move_t){.body = bytes,
                                                          .operands = (uint16_t)slot,
                                                          .sources = 1,
                                                          .targets = 1,
                                                          .word = COLL_GPU_WIDEST,
                                                          .grain = COLL_GPU_WIDEST,
                                                          .shape = COLL_GPU_FAN};
    encoder->footprint += 2 * bytes;
    encoder->seam = from + bytes;
    return true;
}

/*
 * For a batch of copies that crowds the cache: keeps their writes from pushing out sources that are
 * yet to be read. Beyond the cache's size that pays only where a source has several targets.
 */
void coll_gpu_encode_streams(coll_gpu_encoder_t *encoder, uint64_t cache_bytes);

/* The caller makes it so by setting the batch's `shots`, before the first move. */
static inline bool coll_gpu_encoder_is_concurrent(const coll_gpu_encoder_t *encoder)
{
    return encoder->batch.shots.ranks > 0;
}

/* After the moves of such a batch, which leave room for them. */
void coll_gpu_encode_channels(coll_gpu_encoder_t *encoder, const coll_gpu_channel_t *channel);

/* Shares out up to `most` warps, and at least one for each move. Returns how many have work. */
uint32_t coll_gpu_encode_warps(coll_gpu_encoder_t *encoder, uint32_t most);

/* Of a batch of packets: one that awaits the flags, and as many as a stage can use. */
uint32_t coll_gpu_encode_packet_warps(const coll_gpu_encoder_t *encoder);

/* Of a batch of shallow tiles: the most warps that have work in any. */
uint32_t coll_gpu_encode_busy_warps(const coll_gpu_encoder_t *encoder);

/* Puts the operands right after the moves; none can be added then. Returns the slots in use. */
unsigned coll_gpu_encode_pack(coll_gpu_encoder_t *encoder);

/* Cuts the moves into tiles of `depth` words a thread, a power of two. Returns how many. */
uint32_t coll_gpu_encode_tiles(coll_gpu_encoder_t *encoder, unsigned depth);

#endif
