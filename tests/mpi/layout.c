#include "layout.h"

#include "check.h"
#include "random.h"

#include <pthread.h>
#include <stdlib.h>

enum {
    MAX_PIECES = 64
};

const char *const shape_names[SHAPES] = {
    "plain",           "contiguous",      "vector",  "subarray", "resized",
    "negative-stride", "negative-extent", "indexed", "struct",   "bottom"};

static int layout_key;
static pthread_once_t layout_key_once = PTHREAD_ONCE_INIT;

static void create_layout_key(void)
{
    CHECK_MPI(
        MPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, MPI_TYPE_NULL_DELETE_FN, &layout_key, NULL));
}

static int draw_divisor(size_t number, uint64_t *random)
{
    int divisor = 1 + random_below(random, number < 48 ? (int)number : 48);
    while (number % divisor) {
        divisor--;
    }
    return random_percent(random, 50) ? divisor : (int)(number / divisor);
}

static void resize(layout_t *layout, MPI_Aint lower_bound, MPI_Aint extent)
{
    MPI_Datatype inner = layout->type;
    CHECK_MPI(MPI_Type_create_resized(inner, lower_bound, extent, &layout->type));
    CHECK_MPI(MPI_Type_free(&inner));
    layout->extent = extent;
}

static void make_contiguous(layout_t *layout)
{
    const MPI_Aint step = (MPI_Aint)layout->element->extent;
    CHECK_MPI(MPI_Type_contiguous((int)layout->length, layout->element->type, &layout->type));
    for (size_t i = 0; i < layout->length; i++) {
        layout->offsets[i] = (MPI_Aint)i * step;
    }
    layout->extent = (MPI_Aint)layout->length * step;
}

static void make_vector(layout_t *layout, int direction, uint64_t *random)
{
    const MPI_Aint step = (MPI_Aint)layout->element->extent;
    const int run = draw_divisor(layout->length, random);
    const int runs = (int)layout->length / run;
    const int stride = run + 1 + random_below(random, 3);
    CHECK_MPI(MPI_Type_vector(runs, run, direction * stride, layout->element->type, &layout->type));
    for (int i = 0; i < runs * run; i++) {
        layout->offsets[i] = (i / run * direction * stride + i % run) * step;
    }
    layout->extent = ((runs - 1) * stride + run) * step;
}

static void make_subarray(layout_t *layout, uint64_t *random)
{
    const MPI_Aint step = (MPI_Aint)layout->element->extent;
    int part[3];
    int whole[3];
    int start[3];
    part[0] = draw_divisor(layout->length, random);
    part[1] = draw_divisor(layout->length / part[0], random);
    part[2] = (int)layout->length / part[0] / part[1];
    for (int axis = 0; axis < 3; axis++) {
        const int margin = random_below(random, part[axis] < 3 ? 2 : 3);
        whole[axis] = part[axis] + margin;
        start[axis] = random_below(random, margin + 1);
    }
    const int order = random_percent(random, 50) ? MPI_ORDER_C : MPI_ORDER_FORTRAN;
    CHECK_MPI(MPI_Type_create_subarray(3, whole, part, start, order, layout->element->type,
                                       &layout->type));
    const int fast = order == MPI_ORDER_C ? 2 : 0;
    const int slow = 2 - fast;
    for (int i = 0; i < (int)layout->length; i++) {
        const int x = start[fast] + i % part[fast];
        const int y = start[1] + i / part[fast] % part[1];
        const int z = start[slow] + i / part[fast] / part[1];
        layout->offsets[i] = ((z * whole[1] + y) * whole[fast] + x) * step;
    }
    layout->extent = whole[0] * whole[1] * whole[2] * step;
}

/* Pieces of uneven length, with gaps, lying in memory in another order than in the type. */
static void make_irregular(layout_t *layout, uint64_t *random)
{
    const MPI_Aint step = (MPI_Aint)layout->element->extent;
    int lengths[MAX_PIECES];
    int order[MAX_PIECES] = {0};
    int indices[MAX_PIECES];
    MPI_Aint starts[MAX_PIECES] = {0};
    MPI_Datatype types[MAX_PIECES];
    int pieces = 0;
    for (int left = (int)layout->length; left > 0; left -= lengths[pieces++]) {
        lengths[pieces] = pieces == MAX_PIECES - 1 ? left : 1 + random_below(random, left / 3 + 1);
        types[pieces] = layout->element->type;
        const int other = random_below(random, pieces + 1);
        order[pieces] = order[other];
        order[other] = pieces;
    }
    /* A struct's gaps are in bytes, so its pieces are misaligned. */
    const MPI_Aint gap = layout->shape == SHAPE_STRUCT ? 1 : step;
    MPI_Aint end = 0;
    for (int i = 0; i < pieces; i++) {
        starts[order[i]] = end + gap * random_below(random, 4);
        indices[order[i]] = (int)(starts[order[i]] / step);
        end = starts[order[i]] + lengths[order[i]] * step;
    }
    MPI_Aint *offset = layout->offsets;
    for (int piece = 0; piece < pieces; piece++) {
        for (int i = 0; i < lengths[piece]; i++) {
            *offset++ = starts[piece] + i * step;
        }
    }
    if (layout->shape == SHAPE_STRUCT) {
        CHECK_MPI(MPI_Type_create_struct(pieces, lengths, starts, types, &layout->type));
        resize(layout, 0, end + random_below(random, 4));
    } else {
        CHECK_MPI(MPI_Type_indexed(pieces, lengths, indices, layout->element->type, &layout->type));
        layout->extent = end - starts[order[0]];
    }
}

static void plan_bottom(layout_t *layout)
{
    const MPI_Aint step = (MPI_Aint)layout->element->extent;
    layout->in_first = (layout->length + 1) / 2;
    for (size_t i = 0; i < layout->length; i++) {
        layout->offsets[i] = (MPI_Aint)(i % layout->in_first) * step;
    }
    layout->extent = (MPI_Aint)(layout->in_first + 1) * step;
}

static void commit(layout_t *layout)
{
    pthread_once(&layout_key_once, create_layout_key);
    CHECK_MPI(MPI_Type_commit(&layout->type));
    CHECK_MPI(MPI_Type_set_attr(layout->type, layout_key, layout));
}

layout_t *layout_create(shape_t shape, const element_t *element, size_t multiple, uint64_t seed)
{
    const MPI_Aint step = (MPI_Aint)element->extent;
    layout_t *layout = checked_calloc(1, sizeof *layout);
    *layout = (layout_t){.shape = shape, .element = element, .type = element->type, .extent = step};
    layout->length = shape == SHAPE_PLAIN ? 1 : draw_divisor(multiple, &seed);
    layout->offsets = checked_calloc(layout->length, sizeof *layout->offsets);
    switch (shape) {
    case SHAPE_PLAIN:
        return layout;
    case SHAPE_BOTTOM:
        plan_bottom(layout);
        return layout;
    case SHAPE_CONTIGUOUS:
        make_contiguous(layout);
        break;
    case SHAPE_VECTOR:
    case SHAPE_NEGATIVE_STRIDE:
        make_vector(layout, shape == SHAPE_VECTOR ? 1 : -1, &seed);
        break;
    case SHAPE_SUBARRAY:
        make_subarray(layout, &seed);
        break;
    case SHAPE_RESIZED: {
        const MPI_Aint lower_bound = -step * random_below(&seed, 2);
        make_contiguous(layout);
        resize(layout, lower_bound, layout->extent + step * (1 + random_below(&seed, 3)));
        break;
    }
    case SHAPE_NEGATIVE_EXTENT:
        make_contiguous(layout);
        resize(layout, 0, -layout->extent - step * random_below(&seed, 2));
        break;
    default:
        make_irregular(layout, &seed);
    }
    commit(layout);
    return layout;
}

void layout_anchor(layout_t *layout, const char *first, const char *second)
{
    const int lengths[2] = {(int)layout->in_first, (int)(layout->length - layout->in_first)};
    MPI_Aint addresses[2];
    CHECK_MPI(MPI_Get_address(first, &addresses[0]));
    CHECK_MPI(MPI_Get_address(second, &addresses[1]));
    CHECK_MPI(MPI_Type_create_hindexed(lengths[1] ? 2 : 1, lengths, addresses,
                                       layout->element->type, &layout->type));
    resize(layout, addresses[0], layout->extent);
    commit(layout);
}

void layout_destroy(layout_t *layout)
{
    if (layout->type != layout->element->type) {
        CHECK_MPI(MPI_Type_free(&layout->type));
    }
    free(layout->offsets);
    free(layout);
}

const layout_t *layout_of(MPI_Datatype type)
{
    layout_t *layout;
    int found;
    pthread_once(&layout_key_once, create_layout_key);
    CHECK_MPI(MPI_Type_get_attr(type, layout_key, &layout, &found));
    return found ? layout : NULL;
}

void layout_span(const layout_t *layout, size_t count, MPI_Aint *low, MPI_Aint *high)
{
    *low = *high = 0;
    if (count == 0) {
        return;
    }
    const MPI_Aint last_item = (MPI_Aint)(count / layout->length - 1) * layout->extent;
    for (size_t i = 0; i < layout->length; i++) {
        *low = layout->offsets[i] < *low ? layout->offsets[i] : *low;
        *high = layout->offsets[i] > *high ? layout->offsets[i] : *high;
    }
    *(last_item < 0 ? low : high) += last_item;
    *high += (MPI_Aint)layout->element->extent;
}

int irregular_place(int piece)
{
    return 3 * piece + __builtin_parity((unsigned)piece);
}

MPI_Datatype irregular_type(int pieces)
{
    int *places = checked_calloc(pieces, sizeof *places);
    MPI_Datatype type;
    for (int i = 0; i < pieces; i++) {
        places[i] = irregular_place(i);
    }
    CHECK_MPI(MPI_Type_create_indexed_block(pieces, 1, places, MPI_INT, &type));
    CHECK_MPI(MPI_Type_commit(&type));
    free(places);
    return type;
}
