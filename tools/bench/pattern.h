/*
 * The test data, and the pass that writes or checks it. This code runs in a kernel for memory that
 * the GPU can reach, so that a gigabyte is checked in milliseconds, and on the CPU otherwise.
 */
#ifndef BENCH_PATTERN_H
#define BENCH_PATTERN_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __CUDACC__
#define BENCH_ANYWHERE __host__ __device__ inline
#else
#define BENCH_ANYWHERE static inline
#endif

enum {
    BENCH_POISON = -1,       /* no datum, and no sum of data, is negative */
    BENCH_DATUM_BITS = 12,   /* so that a sum of floats over 4096 ranks is exact in any order */
    BENCH_IRREGULAR_GAPS = 8 /* elements in each period of an irregular grid */
};

typedef enum bench_type {
    BENCH_FLOAT,
    BENCH_DOUBLE,
    BENCH_INT32,
    BENCH_INT8,
    BENCH_TYPES
} bench_type_t;

/* Elements in rows, rows in planes. */
typedef struct bench_grid {
    uint64_t row, rows, planes;
    uint64_t row_stride, plane_stride;
    uint64_t period; /* if not 0, the one row is irregular: so many elements make two pieces */
} bench_grid_t;

typedef struct bench_pass {
    uint64_t buffer;
    uint64_t verdict; /* 0 to write; to check, where to store 1 + the index of a wrong element */
    bench_grid_t grid;
    uint64_t start;        /* of the grid in the buffer */
    uint64_t source_start; /* of the same grid in the senders' data */
    uint32_t first_source;
    uint32_t sources; /* the elements hold the sum over these ranks; poison if there are none */
    uint32_t seed;
    uint32_t largest; /* datum */
    bench_type_t type;
} bench_pass_t;

BENCH_ANYWHERE uint64_t bench_type_size(bench_type_t type)
{
    return type == BENCH_INT8 ? 1 : type == BENCH_DOUBLE ? 8 : 4;
}

/* Its high bits are the best mixed. */
BENCH_ANYWHERE uint64_t bench_hash(uint64_t bits)
{
    bits = (bits + 1) * 0x9e3779b97f4a7c15U;
    return (bits ^ (bits >> 32)) * 0xd6e8feb86659fd93U;
}

BENCH_ANYWHERE bench_grid_t bench_grid_contiguous(uint64_t elements)
{
    bench_grid_t grid = {elements, 1, 1, 0, 0, 0};
    return grid;
}

BENCH_ANYWHERE uint64_t bench_grid_elements(const bench_grid_t *grid)
{
    return grid->row * grid->rows * grid->planes;
}

/* Each period is cut in two at a random place, with a random gap before each piece. */
BENCH_ANYWHERE uint64_t bench_irregular_offset(uint64_t period, uint64_t index)
{
    const uint64_t number = index / period, within = index % period, bits = bench_hash(number);
    const uint64_t lead = bits >> 62, gap = 1 + (bits >> 60 & 3);
    const uint64_t cut = 1 + ((bits >> 44 & 0xffff) * (period - 1) >> 16);
    return number * (period + BENCH_IRREGULAR_GAPS) + lead + within + (within < cut ? 0 : gap);
}

BENCH_ANYWHERE uint64_t bench_grid_offset(const bench_grid_t *grid, uint64_t index)
{
    if (grid->period) {
        return bench_irregular_offset(grid->period, index);
    }
    if (index < grid->row) {
        return index;
    }
    uint64_t row = index / grid->row;
    return row / grid->rows * grid->plane_stride + row % grid->rows * grid->row_stride +
           index % grid->row;
}

/* A whole number from 1 to the pass's largest. */
BENCH_ANYWHERE uint32_t bench_datum(const bench_pass_t *pass, uint32_t rank, uint64_t position)
{
    uint64_t bits = bench_hash(position + ((uint64_t)rank << 36) + ((uint64_t)pass->seed << 48));
    return ((uint32_t)(bits >> (64 - BENCH_DATUM_BITS)) * pass->largest >> BENCH_DATUM_BITS) + 1;
}

/* Stores `next` in an element, and says whether that held `expected`. */
BENCH_ANYWHERE bool bench_exchange(bench_type_t type, void *buffer, uint64_t place,
                                   int32_t expected, int32_t next)
{
    bool held;
    switch (type) {
    case BENCH_FLOAT:
        held = ((float *)buffer)[place] == (float)expected;
        ((float *)buffer)[place] = (float)next;
        return held;
    case BENCH_DOUBLE:
        held = ((double *)buffer)[place] == (double)expected;
        ((double *)buffer)[place] = (double)next;
        return held;
    case BENCH_INT32:
        held = ((int32_t *)buffer)[place] == expected;
        ((int32_t *)buffer)[place] = next;
        return held;
    default:
        held = ((int8_t *)buffer)[place] == (int8_t)expected;
        ((int8_t *)buffer)[place] = (int8_t)next;
        return held;
    }
}

/* Writes or checks the grid's `index`-th element; false if it is wrong. A check leaves poison. */
BENCH_ANYWHERE bool bench_pass_visit(const bench_pass_t *pass, uint64_t index, void *buffer)
{
    uint64_t offset = bench_grid_offset(&pass->grid, index);
    int32_t value = pass->sources ? 0 : BENCH_POISON;
    for (uint32_t i = 0; i < pass->sources; i++) {
        value += (int32_t)bench_datum(pass, pass->first_source + i, pass->source_start + offset);
    }
    int32_t next = pass->verdict ? BENCH_POISON : value;
    return bench_exchange(pass->type, buffer, pass->start + offset, value, next) || !pass->verdict;
}

/* The whole pass on the CPU. */
static inline void bench_pass_run(const bench_pass_t *shared, void *buffer, uint64_t *verdict)
{
    const bench_pass_t pass = *shared; /* a copy, which no store to the buffer can change */
    for (uint64_t i = bench_grid_elements(&pass.grid); i > 0; i--) {
        if (!bench_pass_visit(&pass, i - 1, buffer) && verdict) {
            *verdict = i;
        }
    }
}

#endif
