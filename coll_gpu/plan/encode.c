#include "coll_gpu/plan/encode.h"

#include "coll_gpu/util.h"

#include <string.h>

#define SLOTS_OF(type) (sizeof(type) / sizeof(uint64_t))

_Static_assert(sizeof(coll_gpu_batch_t) <= 4096, "a kernel's arguments are limited");
_Static_assert(SLOTS_OF(coll_gpu_batch_move_t) + (size_t)2 * COLL_GPU_MAX_FAN <=
                   COLL_GPU_BATCH_SLOTS,
               "the widest move fits a batch");
_Static_assert(SLOTS_OF(coll_gpu_batch_move_t) +
                       COLL_GPU_MAX_STRIDED_OPERANDS * SLOTS_OF(coll_gpu_strided_t) <=
                   COLL_GPU_BATCH_SLOTS,
               "the widest strided move fits a batch");

static const struct {
    uint8_t bytes;
    uint16_t data;
} elements[] = {
#define X(name, type, extent, data) {extent, data},
    COLL_GPU_ELEMENTS(X)
#undef X
};

unsigned coll_gpu_element_bytes(coll_gpu_element_t element)
{
    return elements[element].bytes;
}

bool coll_gpu_element_is_padded(coll_gpu_element_t element)
{
    return elements[element].data != (1U << elements[element].bytes) - 1;
}

/* The widest access that divides every number that was or-ed into `bits`. */
static uint8_t width_of(uint64_t bits)
{
    bits |= COLL_GPU_WIDEST;
    return (uint8_t)(bits & -bits);
}

/* The GPU's cache takes a tenth longer over stores that cover only part of such a sector. */
#define SECTOR_BYTES 32

/* Up to this size, narrower accesses cost less than the wait for a head or a tail. */
#define SHORT_MOVE_BYTES 65536

/*
 * Cuts a contiguous move that is all body. `first` is the address of its first target, and
 * `differences` has each address less any one of them, or-ed.
 */
static inline void choose_accesses(const coll_gpu_encoder_t *encoder, coll_gpu_batch_move_t *move,
                                   uint64_t first, uint64_t differences)
{
    const coll_gpu_batch_t *batch = &encoder->batch;
    uint64_t bytes = move->body;

    if (batch->data_bytes != UINT16_MAX || width_of(first | differences) < batch->element_bytes) {
        /* A padded element's two fields differ in width. What divides their sum divides both. */
        move->grain = width_of(first | differences | __builtin_popcount(batch->data_bytes));
        move->word = batch->element_bytes;
        return;
    }

    /* A concurrent kernel has no head or tail, since all ranks must cut the same windows. */
    bool whole = bytes <= SHORT_MOVE_BYTES || coll_gpu_encoder_is_concurrent(encoder) ||
                 width_of(first | differences | bytes) == COLL_GPU_WIDEST;
    move->grain = width_of(whole ? first | differences | bytes : differences);
    move->word =
        (uint8_t)coll_gpu_min(COLL_GPU_WIDEST, (uint64_t)COLL_GPU_MOST_GRAINS * move->grain);
    move->head = whole ? 0 : (uint8_t)(-first & (SECTOR_BYTES - 1U));
    move->tail = (uint8_t)((bytes - move->head) & (move->grain - 1U));
    move->body -= move->head + move->tail;
}

static void encode_contiguous(const coll_gpu_transfer_t *transfer, coll_gpu_encoder_t *encoder,
                              coll_gpu_batch_move_t *move)
{
    uint64_t *slot = &encoder->batch.slot[move->operands];
    uint64_t differences = 0;

    for (int i = 0; i < transfer->sources + transfer->targets; i++) {
        slot[i] = coll_gpu_operand_start(coll_gpu_transfer_operand(transfer, i));
        differences |= slot[i] - slot[0];
    }
    choose_accesses(encoder, move, slot[move->sources], differences);
}

static size_t slots_in_strided(const coll_gpu_operand_t *operand)
{
    return operand->address >= COLL_GPU_OUTBOUND ? 1 : COLL_GPU_STRIDED_SLOTS;
}

static void encode_strided(const coll_gpu_transfer_t *transfer, coll_gpu_batch_move_t *move,
                           uint64_t *slot)
{
    uint64_t bits = transfer->bytes;

    for (int i = 0; i < transfer->sources + transfer->targets; i++) {
        const coll_gpu_operand_t *operand = coll_gpu_transfer_operand(transfer, i);
        const coll_gpu_pattern_t *pattern = operand->pattern;
        coll_gpu_strided_t strided = {.address = operand->address, .skip = operand->skip};

        bits |= operand->address | operand->skip;
        for (int l = 0; pattern != NULL && l < pattern->levels; l++) {
            strided.level[l].size = pattern->level[l].size;
            strided.level[l].reciprocal = UINT64_MAX / pattern->level[l].size;
            strided.level[l].gap = pattern->level[l].gap;
            strided.levels++;
            bits |= pattern->level[l].size | (uint64_t)pattern->level[l].gap;
        }
        if (pattern != NULL && pattern->table != NULL) {
            strided.runs =
                operand->mapped_runs != 0 ? operand->mapped_runs : pattern->table->device_runs;
            strided.run_count = (uint32_t)pattern->run_count;
            bits |= pattern->run_alignment;
        }
        memcpy(slot, &strided, slots_in_strided(operand) * sizeof *slot);
        slot += slots_in_strided(operand);
    }
    move->word = move->grain = width_of(bits);
}

/* How many times a move's body is done. */
static uint32_t copies_of(const coll_gpu_batch_move_t *move)
{
    return move->shape == COLL_GPU_TRANSPOSE ? (uint32_t)move->sources * move->targets : 1;
}

void coll_gpu_encode_begin(coll_gpu_encoder_t *encoder, coll_gpu_arithmetic_t arithmetic)
{
    coll_gpu_batch_t *batch = &encoder->batch;
    coll_gpu_element_t element = arithmetic.element;

    memset(batch, 0, offsetof(coll_gpu_batch_t, slot));
    batch->element = (uint8_t)element;
    batch->element_bytes = elements[element].bytes;
    batch->data_bytes = coll_gpu_element_is_padded(element) ? elements[element].data : UINT16_MAX;
    batch->op = (uint8_t)arithmetic.op;
    encoder->first_used_slot = COLL_GPU_BATCH_SLOTS;
    encoder->footprint = 0;
    encoder->seam = 0;
    encoder->lanes_merge = false;
}

bool coll_gpu_encode_transfer(coll_gpu_encoder_t *encoder, const coll_gpu_transfer_t *transfer)
{
    coll_gpu_batch_t *batch = &encoder->batch;
    bool strided = coll_gpu_transfer_is_strided(transfer);
    size_t slots = strided ? 0 : (size_t)(transfer->sources + transfer->targets);

    for (int i = 0; strided && i < transfer->sources + transfer->targets; i++) {
        slots += slots_in_strided(coll_gpu_transfer_operand(transfer, i));
    }
    if ((batch->moves + 1) * SLOTS_OF(coll_gpu_batch_move_t) + slots > encoder->first_used_slot) {
        return false;
    }
    encoder->first_used_slot -= slots;

    coll_gpu_batch_move_t *move = &batch->move[batch->moves++];
    *move = (coll_gpu_batch_move_t){.body = transfer->bytes,
                                    .operands = (uint16_t)encoder->first_used_slot,
                                    .sources = (uint8_t)transfer->sources,
                                    .targets = (uint8_t)transfer->targets,
                                    .shape = (uint8_t)transfer->shape,
                                    .strided = strided};
    bool transposes = transfer->shape == COLL_GPU_TRANSPOSE;

    encoder->footprint += transfer->bytes * (transposes ? 2 * copies_of(move)
                                                        : (uint32_t)move->sources + move->targets);
    encoder->seam =
        strided || transposes ? 0 : coll_gpu_operand_start(transfer->source) + transfer->bytes;
    if (strided) {
        encode_strided(transfer, move, &batch->slot[move->operands]);
    } else {
        encode_contiguous(transfer, encoder, move);
    }
    return true;
}

bool coll_gpu_encode_extend(coll_gpu_encoder_t *encoder, const coll_gpu_transfer_t *transfer)
{
    if (encoder->seam == 0 || encoder->seam != coll_gpu_operand_start(transfer->source)) {
        return false;
    }
    coll_gpu_batch_t *batch = &encoder->batch;
    coll_gpu_batch_move_t *move = &batch->move[batch->moves - 1];
    const uint64_t *slot = &batch->slot[move->operands];
    int operands = transfer->sources + transfer->targets;
    uint64_t before = encoder->seam - slot[0];
    uint64_t differences = 0;

    if (move->sources != transfer->sources || move->targets != transfer->targets ||
        move->shape != transfer->shape) {
        return false;
    }
    for (int i = 1; i < operands; i++) {
        if (coll_gpu_operand_start(coll_gpu_transfer_operand(transfer, i)) != slot[i] + before) {
            return false;
        }
        differences |= slot[i] - slot[0];
    }
    encoder->seam += transfer->bytes;
    encoder->footprint += transfer->bytes * (uint64_t)operands;
    move->head = move->tail = 0;
    move->body = before + transfer->bytes;
    choose_accesses(encoder, move, slot[move->sources], differences);
    return true;
}

/* Whether an operand's pieces are mostly so long that they hold an aligned word of the widest. */
static bool has_long_pieces(const coll_gpu_pattern_t *pattern)
{
    return pattern == NULL ||
           pattern->level[0].size / (pattern->table != NULL ? pattern->run_count : 1) >=
               UINT64_C(2) * COLL_GPU_WIDEST;
}

/* The amounts by which an operand's pieces are moved from their packed place, or-ed together. */
static uint64_t shifts_of(const coll_gpu_pattern_t *pattern)
{
    uint64_t bits = pattern != NULL && pattern->table != NULL ? pattern->run_alignment : 0;

    for (int l = 0; pattern != NULL && l < pattern->levels; l++) {
        bits |= (uint64_t)pattern->level[l].gap;
    }
    return bits;
}

void coll_gpu_encode_merge_lanes(coll_gpu_encoder_t *encoder, const coll_gpu_transfer_t *transfer)
{
    coll_gpu_batch_move_t *move = &encoder->batch.move[encoder->batch.moves - 1];
    const coll_gpu_operand_t *from = transfer->source;
    const coll_gpu_operand_t *to = transfer->target;

    if (transfer->sources != 1 || transfer->targets != 1 || move->word == COLL_GPU_WIDEST ||
        !has_long_pieces(from->pattern) || !has_long_pieces(to->pattern)) {
        return;
    }
    /* Source and target are never aligned alike if no shift can make up for their distance. */
    uint64_t distance = coll_gpu_operand_start(to) - coll_gpu_operand_start(from);
    if (width_of(distance) >= width_of(shifts_of(from->pattern) | shifts_of(to->pattern))) {
        move->merges = encoder->lanes_merge = true;
    }
}

void coll_gpu_encode_streams(coll_gpu_encoder_t *encoder, uint64_t cache_bytes)
{
    for (unsigned m = 0; m < encoder->batch.moves && encoder->footprint > cache_bytes / 2; m++) {
        coll_gpu_batch_move_t *move = &encoder->batch.move[m];

        move->streams =
            encoder->footprint <= cache_bytes || (move->sources == 1 && move->targets > 1);
    }
}

void coll_gpu_encode_channels(coll_gpu_encoder_t *encoder, const coll_gpu_channel_t *channel)
{
    size_t ranks = encoder->batch.shots.ranks;

    encoder->first_used_slot -= ranks * SLOTS_OF(*channel);
    memcpy(&encoder->batch.slot[encoder->first_used_slot], channel, ranks * sizeof *channel);
}

unsigned coll_gpu_encode_pack(coll_gpu_encoder_t *encoder)
{
    coll_gpu_batch_t *batch = &encoder->batch;
    unsigned first = batch->moves * SLOTS_OF(coll_gpu_batch_move_t);
    unsigned count = COLL_GPU_BATCH_SLOTS - encoder->first_used_slot;

    memmove(&batch->slot[first], batch->slot + encoder->first_used_slot, count * sizeof(uint64_t));
    for (unsigned m = 0; m < batch->moves; m++) {
        batch->move[m].operands -= encoder->first_used_slot - first;
    }
    batch->shots.channels = (uint16_t)first;
    return first + count;
}

static void note_tiles(coll_gpu_batch_t *batch)
{
    batch->moves_per_tile =
        (uint32_t)((((uint64_t)batch->moves << 32) - 1) / coll_gpu_max(batch->tiles, 1));
}

/* A warp has as many bytes in flight in a copy as in a sum of four. That reads twice as many. */
static uint32_t weight_of(const coll_gpu_batch_move_t *move)
{
    return (move->sources + 1U) / 2;
}

uint32_t coll_gpu_encode_warps(coll_gpu_encoder_t *encoder, uint32_t most)
{
    coll_gpu_batch_t *batch = &encoder->batch;
    uint32_t weight = 0;

    for (unsigned m = 0; m < batch->moves; m++) {
        weight += weight_of(&batch->move[m]);
    }
    for (unsigned m = 0; m < batch->moves; m++) {
        coll_gpu_batch_move_t *move = &batch->move[m];
        uint64_t useful = coll_gpu_divide_up(coll_gpu_min(batch->shots.window, move->body),
                                             (uint64_t)COLL_GPU_WARP * move->word);

        batch->tiles += coll_gpu_min(useful, coll_gpu_max(most * weight_of(move) / weight, 1));
        move->end_tile = batch->tiles;
    }
    note_tiles(batch);
    return batch->tiles;
}

uint32_t coll_gpu_encode_packet_warps(const coll_gpu_encoder_t *encoder)
{
    const coll_gpu_shots_t *shots = &encoder->batch.shots;
    uint64_t moves = coll_gpu_max(coll_gpu_max(shots->first_move[0], 1),
                                  encoder->batch.moves - shots->first_move[0]);

    return 1 + (uint32_t)(moves * shots->window / COLL_GPU_PACKET_DATA / COLL_GPU_WARP);
}

uint32_t coll_gpu_encode_busy_warps(const coll_gpu_encoder_t *encoder)
{
    uint64_t threads = 1;

    for (unsigned m = 0; m < encoder->batch.moves; m++) {
        const coll_gpu_batch_move_t *move = &encoder->batch.move[m];

        /* Threads take a tile's grains in turn. Only a move of many tiles has a head or a tail. */
        threads = coll_gpu_max(threads, move->body >> __builtin_ctz(move->grain));
    }
    return (uint32_t)coll_gpu_divide_up(coll_gpu_min(threads, COLL_GPU_THREADS), COLL_GPU_WARP);
}

uint32_t coll_gpu_encode_tiles(coll_gpu_encoder_t *encoder, unsigned depth)
{
    coll_gpu_batch_t *batch = &encoder->batch;

    batch->depth = (uint8_t)depth;
    batch->tiles = 0;
    for (unsigned m = 0; m < batch->moves; m++) {
        coll_gpu_batch_move_t *move = &batch->move[m];
        int tile_bits = __builtin_ctz(COLL_GPU_THREADS * depth * move->word);

        /* An empty body has one tile too, for its head and tail. */
        batch->tiles +=
            ((uint32_t)((coll_gpu_max(move->body, 1) - 1) >> tile_bits) + 1) * copies_of(move);
        move->end_tile = batch->tiles;
    }
    note_tiles(batch);
    return batch->tiles;
}
