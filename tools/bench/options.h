/* The command line of both tools, and the points that it asks for. */
#ifndef BENCH_OPTIONS_H
#define BENCH_OPTIONS_H

#include "point.h"

enum {
    BENCH_MAX_LIST = 64
};

typedef enum bench_tool {
    BENCH_TOOL_MPI,
    BENCH_TOOL_LIMIT
} bench_tool_t;

typedef struct bench_list {
    size_t values[BENCH_MAX_LIST];
    size_t count;
} bench_list_t;

typedef struct bench_options {
    bench_list_t collectives, sizes, forms, memories, layouts, loops;
    double budget; /* seconds a point */
    int device;    /* negative if not given */
    int ranks;     /* of the limit */
    bool csv;
    bool stream_sync;
} bench_options_t;

/* Exits after --help, and on bad input. */
void bench_options_parse(bench_tool_t tool, int argc, char **argv, bench_options_t *options);

/*
 * The product of the lists, less what does not exist: layouts outside alltoallw, sizes of a
 * barrier, other forms of reduce_local. Points of one kind of memory are adjacent, and so are the
 * forms of one call, which are compared closely. Exits if none is left. The caller frees them.
 */
bench_point_t *bench_options_points(const bench_options_t *options, int ranks, size_t *count);

#endif
