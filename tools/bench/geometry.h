/* Where a point's blocks lie in its buffers. Everything is counted in elements. */
#ifndef BENCH_GEOMETRY_H
#define BENCH_GEOMETRY_H

#include "pattern.h"
#include "point.h"

typedef struct bench_geometry {
    bench_grid_t grid; /* of one block */
    size_t first;      /* where block 0 starts */
    size_t step;       /* from one block's start to the next */
    size_t send_span;
    size_t receive_span;
} bench_geometry_t;

bench_geometry_t bench_geometry(const bench_point_t *point);

/* Whether a padded block of floats of this size has several rows, and long enough ones for lanes to
 * merge. */
bool bench_padded_merges(size_t bytes);

/* The elements that two ranks send each other. Only the uneven layout has less than a block. */
bench_grid_t bench_block_between(const bench_point_t *point, int rank, int peer);

#endif
