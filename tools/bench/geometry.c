#include "geometry.h"

enum {
    PIECE = 8 / sizeof(float),
    PIECE_STRIDE = 32 / sizeof(float),
    LONGEST_ROW = 128 / sizeof(float),
    SHORTEST_MERGING_ROW = 32 / sizeof(float),
    WORD = 16 / sizeof(float),
    UNEVENNESS = 16
};

/* The largest power of two that divides `volume` and is no more than its `axes`-th root. */
static size_t edge(size_t volume, int axes)
{
    int bits = 0;
    while (volume % ((size_t)2 << bits) == 0 && volume >> ((bits + 1) * axes)) {
        bits++;
    }
    return (size_t)1 << bits;
}

/*
 * A float of padding after each row leaves coll/gpu only 4-byte words, which its lanes can merge.
 * The blocks lie one after another, a whole number of 16-byte words apart, so that a row is aligned
 * alike at its sender and its receiver.
 */
static bench_geometry_t padded(size_t floats, size_t ranks)
{
    size_t row = LONGEST_ROW;
    while (floats % row != 0) {
        row--;
    }
    size_t rows = floats / row;
    size_t step = (rows + WORD - 1) / WORD * WORD * (row + 1);
    return (bench_geometry_t){.grid = {row, rows, 1, row + 1, ranks * step},
                              .step = step,
                              .send_span = ranks * step,
                              .receive_span = ranks * step};
}

bool bench_padded_merges(size_t bytes)
{
    bench_grid_t grid = padded(bytes / sizeof(float), 1).grid;
    return grid.rows > 1 && grid.row >= SHORTEST_MERGING_ROW;
}

bench_geometry_t bench_geometry(const bench_point_t *point)
{
    const bench_shape_t *shape = &bench_shapes[point->collective];
    size_t floats = point->bytes / sizeof(float);
    size_t ranks = (size_t)point->ranks;

    if (point->layout == BENCH_PADDED) {
        return padded(floats, ranks);
    }
    if (point->layout == BENCH_SUBARRAY) {
        /*
         * Near-cubic blocks, side by side along the fastest axis, as in a pencil transpose. A ghost
         * row at both ends of each plane keeps the type from collapsing to two dimensions.
         */
        size_t row = edge(floats, 3);
        size_t rows = edge(floats / row, 2);
        size_t planes = floats / row / rows;
        size_t row_stride = ranks * row;
        size_t plane_stride = (rows + 2) * row_stride;
        return (bench_geometry_t){.grid = {row, rows, planes, row_stride, plane_stride},
                                  .first = row_stride,
                                  .step = row,
                                  .send_span = planes * plane_stride,
                                  .receive_span = planes * plane_stride};
    }

    bench_geometry_t geometry = {.grid = bench_grid_contiguous(floats), .step = floats};
    if (point->layout == BENCH_STRIDED) {
        geometry.grid = (bench_grid_t){PIECE, floats / PIECE, 1, PIECE_STRIDE, 0};
        geometry.step = floats / PIECE * PIECE_STRIDE;
    }
    geometry.send_span = geometry.step * (shape->scatters ? ranks : 1);
    geometry.receive_span = geometry.step * (shape->gathers ? ranks : 1);
    return geometry;
}

bench_grid_t bench_block_between(const bench_point_t *point, int rank, int peer)
{
    bench_grid_t grid = bench_geometry(point).grid;
    if (point->layout == BENCH_UNEVEN && rank + peer != point->ranks - 1) {
        grid.row = (grid.row + UNEVENNESS - 1) / UNEVENNESS;
    }
    return grid;
}
