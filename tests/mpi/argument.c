#include "argument.h"

#include "check.h"
#include "random.h"

#include <stdlib.h>
#include <string.h>

enum {
    GUARD_BYTES = 128,
    FAR_AWAY = 1 << 28 /* a displacement beyond any buffer */
};

static bool has_block_types(const argument_t *argument)
{
    return argument->scenario->collective == ALLTOALLW;
}

static bool has_displacements(const argument_t *argument)
{
    const collective_t collective = argument->scenario->collective;
    const bool receives = argument->direction == RECEIVE;
    return collective == ALLTOALLV || collective == ALLTOALLW ||
           (receives ? collective == GATHERV || collective == ALLGATHERV : collective == SCATTERV);
}

static bool has_room(const argument_t *argument, int block)
{
    return !(argument->side.blocks[block].absent && argument->scenario->grid.tight);
}

static void create_layouts(argument_t *argument, shape_t shape, uint64_t *random)
{
    const scenario_t *scenario = argument->scenario;
    for (int i = 0; i < MAX_BLOCKS; i++) {
        if (i > 0 && !(has_block_types(argument) && i < argument->side.block_count)) {
            argument->layouts[i] = argument->layouts[0];
            continue;
        }
        size_t multiple = scenario->count;
        if (has_block_types(argument)) {
            multiple = argument->side.blocks[i].count;
        } else if (collective_is_uneven(scenario->collective)) {
            multiple = scenario->granule;
        }
        const bool plain = i > 0 && shape != SHAPE_BOTTOM && random_percent(random, 20);
        argument->layouts[i] = layout_create(plain ? SHAPE_PLAIN : shape, scenario->element,
                                             multiple ? multiple : 1, random_next(random));
    }
}

/* Sets each block's origin from the buffer argument: in a row, or shuffled and with gaps. */
static void place_blocks(argument_t *argument, uint64_t *random)
{
    const int blocks = argument->side.block_count;
    const bool free_placement = has_displacements(argument) && random_percent(random, 70);
    int order[MAX_BLOCKS] = {0};
    for (int i = 0; i < blocks; i++) {
        const int other = free_placement ? random_below(random, i + 1) : i;
        order[i] = order[other];
        order[other] = i;
    }
    MPI_Aint next = 0;
    for (int i = 0; i < blocks; i++) {
        const int block = order[i];
        const layout_t *layout = argument->layouts[block];
        const size_t count = argument->side.blocks[block].count;
        const int gap = free_placement ? random_below(random, 3) : 0;
        argument->arrays.counts[block] = (int)(count / layout->length);
        if (has_block_types(argument)) {
            MPI_Aint low;
            MPI_Aint high;
            layout_span(layout, count, &low, &high);
            argument->origins[block] = next + gap * (MPI_Aint)layout->element->extent - low;
            argument->arrays.displacements[block] = (int)argument->origins[block];
            argument->arrays.byte_displacements[block] = argument->origins[block];
            next = argument->origins[block] + high;
        } else {
            argument->origins[block] = (next + gap) * layout->extent;
            argument->arrays.displacements[block] = (int)(next + gap);
            next += gap + argument->arrays.counts[block];
        }
        if (free_placement && !has_room(argument, block)) {
            argument->arrays.displacements[block] = gap ? FAR_AWAY : -FAR_AWAY;
            argument->arrays.byte_displacements[block] = argument->arrays.displacements[block];
        }
    }
}

/*
 * Allocates what the blocks span, and makes their origins count from the start of the buffer. If
 * the first block has no room, the argument itself may point outside.
 */
static void allocate(argument_t *argument, const placement_t *placement)
{
    int first = 0;
    while (first < argument->side.block_count && !has_room(argument, first)) {
        first++;
    }
    MPI_Aint lowest =
        first > 0 && first < argument->side.block_count ? argument->origins[first] : 0;
    MPI_Aint highest = lowest;
    for (int i = first; i < argument->side.block_count; i++) {
        if (!has_room(argument, i)) {
            continue;
        }
        MPI_Aint low;
        MPI_Aint high;
        layout_span(argument->layouts[i], argument->side.blocks[i].count, &low, &high);
        low += argument->origins[i];
        high += argument->origins[i];
        lowest = low < lowest ? low : lowest;
        highest = high > highest ? high : highest;
    }
    const MPI_Aint origin = GUARD_BYTES + (15 - lowest) / 16 * 16 + placement->offset;
    for (int i = 0; i < argument->side.block_count; i++) {
        argument->origins[i] += origin;
    }
    const size_t bytes = origin + highest + GUARD_BYTES;
    argument->buffers[0] = buffer_acquire(placement->memory, bytes);
    argument->address = argument->buffers[0]->data + origin;
    if (placement->shape == SHAPE_BOTTOM) {
        argument->buffers[1] = buffer_acquire(placement->memory, bytes);
        for (int i = 0; i < MAX_BLOCKS; i++) {
            if (i == 0 || argument->layouts[i] != argument->layouts[0]) {
                layout_anchor(argument->layouts[i], argument->address,
                              argument->buffers[1]->data + origin);
            }
        }
        argument->address = MPI_BOTTOM;
    }
}

void argument_init(argument_t *argument, const scenario_t *scenario, int rank,
                   direction_t direction)
{
    *argument = (argument_t){
        .type = MPI_DATATYPE_NULL,
        .scenario = scenario,
        .direction = direction,
        .side = model_side(scenario, rank, direction),
        .tame = model_may_use_stock(scenario),
    };
    if (!argument->side.used) {
        return;
    }
    /* A reduction has one type for both sides and all ranks. */
    const int owner = scenario->op == OP_NONE ? 2 * rank + (int)direction : 0;
    uint64_t random = random_at(~scenario->seed, owner);
    const placement_t *placement = &scenario->placements[rank][direction];
    create_layouts(argument, placement->shape, &random);
    place_blocks(argument, &random);
    allocate(argument, placement);

    for (int i = 0; i < MAX_BLOCKS; i++) {
        argument->arrays.types[i] = argument->layouts[i]->type;
    }
    argument->count = (int)(scenario->count / argument->layouts[0]->length);
    if (argument->side.block_count > 0) {
        argument->count = argument->arrays.counts[0];
    }
    argument->type = argument->arrays.types[0];
    argument->counts = argument->arrays.counts;
    argument->displacements = argument->arrays.displacements;
    argument->byte_displacements = argument->arrays.byte_displacements;
    argument->types = argument->arrays.types;
}

void argument_destroy(argument_t *argument)
{
    if (!argument->side.used) {
        return;
    }
    for (int i = MAX_BLOCKS - 1; i >= 0; i--) {
        if (i == 0 || argument->layouts[i] != argument->layouts[0]) {
            layout_destroy(argument->layouts[i]);
        }
    }
    for (int i = 0; i < 2 && argument->buffers[i]; i++) {
        buffer_release(argument->buffers[i]);
    }
}

/* A host copy of the argument's buffers, one after the other. */
static size_t image_bytes(const argument_t *argument)
{
    return argument->buffers[0]->bytes * (argument->buffers[1] ? 2 : 1);
}

static size_t image_position(const argument_t *argument, int block, size_t index)
{
    const layout_t *layout = argument->layouts[block];
    return layout_allocation(layout, index) * argument->buffers[0]->bytes +
           argument->origins[block] + layout_offset(layout, index);
}

static void paint(const argument_t *argument, int round, int block, const content_t *content,
                  unsigned char *image)
{
    const scenario_t *scenario = argument->scenario;
    const element_t *element = scenario->element;
    uint64_t seeds[MAX_RANKS];
    for (int i = 0; i < content->ranks; i++) {
        const int source = (round * 16 + content->first_rank + i) * 16 + content->stream;
        seeds[i] = random_at(scenario->seed + 1, source);
    }
    for (size_t index = 0; index < content->count; index++) {
        unsigned char values[2][ELEMENT_MAX_BYTES] = {0};
        for (int i = 0; i < content->ranks; i++) {
            element_generate(element, scenario->op, argument->tame, content->first_rank + i,
                             random_at(seeds[i], content->start + index), values[i > 0]);
            if (i > 0) {
                element_combine(element, scenario->op, values[0], values[1]);
            }
        }
        unsigned char *target = image + image_position(argument, block, index);
        for (const field_t *field = element->fields; field < element->fields + 2; field++) {
            memcpy(target + field->offset, values[0] + field->offset, field->size);
        }
    }
}

/* Gaps, guards and padding hold noise that differs between buffers, so no stray copy hides. */
static unsigned char *initial_image(const argument_t *argument, int round)
{
    const size_t words = image_bytes(argument) / sizeof(uint64_t) + 1;
    const uint64_t seed =
        random_at(argument->scenario->seed, (round * 64 + world_rank()) * 2 + argument->direction);
    uint64_t *image = checked_calloc(words, sizeof *image);
    for (size_t i = 0; i < words; i++) {
        image[i] = random_at(seed, i);
    }
    for (int i = 0; i < argument->side.block_count; i++) {
        paint(argument, round, i, &argument->side.blocks[i].before, (unsigned char *)image);
    }
    return (unsigned char *)image;
}

void argument_load(const argument_t *argument, int round)
{
    if (!argument->side.used) {
        return;
    }
    unsigned char *image = initial_image(argument, round);
    for (int i = 0; i < 2 && argument->buffers[i]; i++) {
        buffer_write(argument->buffers[i], image + i * argument->buffers[0]->bytes);
    }
    free(image);
}

void argument_forget_result(argument_t *argument)
{
    for (int i = 0; i < argument->side.block_count; i++) {
        argument->side.blocks[i].after.count = 0;
        argument->side.blocks[i].scratch = has_room(argument, i);
    }
}

/* Takes over into `expected` the bytes that MPI leaves undefined. */
static void forgive(const argument_t *argument, int block_index, const unsigned char *actual,
                    unsigned char *expected)
{
    const block_t *block = &argument->side.blocks[block_index];
    const element_t *element = argument->scenario->element;
    const bool spare_bytes = argument->scenario->op != OP_NONE && element_is_long_double(element);
    const size_t end = block->scratch ? block->count : block->after.count;
    for (size_t index = spare_bytes ? 0 : block->after.count; index < end; index++) {
        for (const field_t *field = element->fields; field < element->fields + 2; field++) {
            const size_t defined = index < block->after.count ? field_value_bytes(field) : 0;
            const size_t at =
                image_position(argument, block_index, index) + field->offset + defined;
            memcpy(expected + at, actual + at, field->size - defined);
        }
    }
}

static _Noreturn void fail_at(const argument_t *argument, int round, size_t position, int actual,
                              int expected)
{
    const char *name = argument->direction == SEND ? "send" : "receive";
    for (int block = 0; block < argument->side.block_count; block++) {
        for (size_t index = 0; index < argument->side.blocks[block].count; index++) {
            const size_t byte = position - image_position(argument, block, index);
            if (byte < argument->scenario->element->extent) {
                FAIL("round %d, %s buffer: byte %zu of element %zu of %zu in block %d is %#04x, "
                     "not %#04x",
                     round, name, byte, index, argument->side.blocks[block].count, block, actual,
                     expected);
            }
        }
    }
    FAIL("round %d, %s buffer: the gap or guard at byte %zu of %zu was overwritten", round, name,
         position, image_bytes(argument));
}

void argument_verify(const argument_t *argument, int round)
{
    if (!argument->side.used) {
        return;
    }
    const size_t bytes = image_bytes(argument);
    unsigned char *actual = checked_calloc(bytes, 1);
    for (int i = 0; i < 2 && argument->buffers[i]; i++) {
        buffer_read(argument->buffers[i], actual + i * argument->buffers[0]->bytes);
    }
    unsigned char *expected = initial_image(argument, round);
    for (int i = 0; i < argument->side.block_count; i++) {
        paint(argument, round, i, &argument->side.blocks[i].after, expected);
        forgive(argument, i, actual, expected);
    }
    if (memcmp(actual, expected, bytes) != 0) {
        size_t position = 0;
        while (actual[position] == expected[position]) {
            position++;
        }
        fail_at(argument, round, position, actual[position], expected[position]);
    }
    free(expected);
    free(actual);
}
