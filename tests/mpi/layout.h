/*
 * Random derived datatypes, each with the test's own account of where its elements lie, worked
 * out from the constructor's arguments and never by asking MPI.
 */
#ifndef TESTS_LAYOUT_H
#define TESTS_LAYOUT_H

#include "element.h"

typedef enum shape {
    SHAPE_PLAIN, /* the predefined type itself */
    SHAPE_CONTIGUOUS,
    SHAPE_VECTOR,
    SHAPE_SUBARRAY,
    SHAPE_RESIZED,
    SHAPE_NEGATIVE_STRIDE,
    SHAPE_NEGATIVE_EXTENT,
    SHAPE_INDEXED, /* irregular from here on */
    SHAPE_STRUCT,
    SHAPE_BOTTOM, /* absolute addresses, half of them in a second allocation */
    SHAPES
} shape_t;

extern const char *const shape_names[SHAPES];

typedef struct layout {
    shape_t shape;
    const element_t *element;
    MPI_Datatype type;
    size_t length; /* elements in one item of the type */
    MPI_Aint extent;
    MPI_Aint *offsets; /* of each element, from the item's origin */
    size_t in_first;   /* how many of them lie in the first allocation */
} layout_t;

/* Draws a type whose length divides `multiple`. SHAPE_BOTTOM has no type until it is anchored. */
layout_t *layout_create(shape_t shape, const element_t *element, size_t multiple, uint64_t seed);
void layout_anchor(layout_t *layout, const char *first, const char *second);
void layout_destroy(layout_t *layout);

/* The layout behind a derived type that was made here, or NULL for a predefined type. */
const layout_t *layout_of(MPI_Datatype type);

/* Where the index-th element of a run of items lies, from the origin of the first. */
static inline MPI_Aint layout_offset(const layout_t *layout, size_t index)
{
    return (MPI_Aint)(index / layout->length) * layout->extent +
           layout->offsets[index % layout->length];
}

static inline int layout_allocation(const layout_t *layout, size_t index)
{
    return layout->shape == SHAPE_BOTTOM && index % layout->length >= layout->in_first;
}

/* The bytes [low, high) that a run of `count` elements spans, from its origin. */
void layout_span(const layout_t *layout, size_t count, MPI_Aint *low, MPI_Aint *high);

/* Single ints that lie 2, 3 or 4 apart, in no pattern that strides could describe. */
MPI_Datatype irregular_type(int pieces);
int irregular_place(int piece);

#endif
