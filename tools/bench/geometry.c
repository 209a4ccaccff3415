#include "geometry.h"

#include "partner.h"

/* In bytes. */
enum {
    PIECE = 8,
    PIECE_STRIDE = 32,
    LONGEST_ROW = 128,
    SHORTEST_MERGING_ROW = 32,
    WORD = 16,
    IRREGULAR_PERIOD = 64
};

enum {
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
 * An element of padding after each row leaves coll/gpu only narrow words, which its lanes can
 * merge. The blocks lie one after another, a whole number of 16-byte words apart, so that a row is
 * aligned alike at its sender and its receiver.
 */
static bench_geometry_t padded(size_t elements, size_t size, size_t blocks)
{
    size_t row = LONGEST_ROW / size, word = WORD / size;
    while (elements % row != 0) {
        row--;
    }
    size_t rows = elements / row;
    size_t step = (rows + word - 1) / word * word * (row + 1);
    return (bench_geometry_t){.grid = {row, rows, 1, row + 1, blocks * step, 0},
                              .step = step,
                              .send_span = blocks * step,
                              .receive_span = blocks * step};
}

bool bench_padded_merges(size_t bytes)
{
    bench_grid_t grid = padded(bytes / sizeof(float), sizeof(float), 1).grid;
    return grid.rows > 1 && grid.row * sizeof(float) >= SHORTEST_MERGING_ROW;
}

/*
 * Near-cubic blocks, side by side along the fastest axis, as in a pencil transpose. A ghost row at
 * both ends of each plane keeps the type from collapsing to two dimensions.
 */
static bench_geometry_t subarray(size_t elements, size_t blocks)
{
    size_t row = edge(elements, 3);
    size_t rows = edge(elements / row, 2);
    size_t planes = elements / row / rows;
    size_t row_stride = blocks * row;
    size_t plane_stride = (rows + 2) * row_stride;
    return (bench_geometry_t){.grid = {row, rows, planes, row_stride, plane_stride, 0},
                              .first = row_stride,
                              .step = row,
                              .send_span = planes * plane_stride,
                              .receive_span = planes * plane_stride};
}

bench_geometry_t bench_geometry(const bench_point_t *point)
{
    const bench_shape_t *shape = &bench_shapes[point->collective];
    size_t size = bench_type_size(point->type), elements = point->bytes / size;
    size_t blocks = (size_t)bench_partner_count(point, 0); /* no rank has more */

    bench_geometry_t geometry = {.grid = bench_grid_contiguous(elements), .step = elements};
    switch (point->layout) {
    case BENCH_PADDED:
        return padded(elements, size, blocks);
    case BENCH_SUBARRAY:
    case BENCH_HALO_SUBARRAY:
        return subarray(elements, blocks);
    case BENCH_STRIDED:
        geometry.grid =
            (bench_grid_t){PIECE / size, point->bytes / PIECE, 1, PIECE_STRIDE / size, 0, 0};
        geometry.step = geometry.grid.rows * geometry.grid.row_stride;
        break;
    case BENCH_IRREGULAR:
        geometry.grid.period = IRREGULAR_PERIOD / size;
        geometry.step = (point->bytes + IRREGULAR_PERIOD - 1) / IRREGULAR_PERIOD *
                        (geometry.grid.period + BENCH_IRREGULAR_GAPS);
        break;
    default:
        break;
    }
    geometry.send_span = geometry.step * (shape->scatters ? blocks : 1);
    geometry.receive_span = geometry.step * (shape->gathers ? blocks : 1);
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
