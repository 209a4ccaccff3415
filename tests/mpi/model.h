/*
 * The reference: what MPI says each block of a buffer holds before and after a call, and which
 * paths the component may take. Pure functions of a scenario.
 *
 * Each rank owns numbered streams of pseudo-random elements. Whatever a block holds is a stretch
 * of one stream, combined in rank order over a range of ranks; a copy is a range of one rank.
 */
#ifndef TESTS_MODEL_H
#define TESTS_MODEL_H

#include "paths.h"
#include "scenario.h"

/* In bytes. */
enum {
    MODEL_LONG_IN_TURNS = 4 << 20,   /* from which ranks that share a GPU run apart across nodes */
    MODEL_SHORT_PINNED = 256 * 1024, /* the longest block with which pinned memory opts out */
    MODEL_SHORT_MANAGED = 16 * 1024, /* the longest block of a call that is left to the CPU */
    MODEL_MANAGED_BUFFER = 64 * 1024 /* and the longest managed buffer */
};

typedef struct content {
    int first_rank;
    int ranks;
    int stream;
    size_t start;
    size_t count; /* 0 if there is no content */
} content_t;

typedef struct block {
    size_t count;
    content_t before;
    content_t after;
    bool scratch; /* what `after` does not cover is undefined afterwards, not unchanged */
    bool idle;    /* the call neither reads nor writes it */
    bool absent;  /* it is MPI_PROC_NULL's, and so idle */
} block_t;

/* One buffer argument of one rank. */
typedef struct side {
    bool used; /* if not, MPI ignores the argument, or it is MPI_IN_PLACE */
    int block_count;
    block_t blocks[MAX_BLOCKS];
} side_t;

side_t model_side(const scenario_t *scenario, int rank, direction_t direction);

/* How many elements of a reduce_scatter's result go to `rank`. */
size_t model_share(const scenario_t *scenario, int rank);

/* Whether the GPU may need a table for the type, and whether it lacks the reduction. */
bool model_is_irregular(const scenario_t *scenario, shape_t shape);
bool model_has_no_kernel(const scenario_t *scenario);

/* The largest block of a call in the small bin, in bytes: by default, and under the parameter. */
size_t model_default_small_max(const scenario_t *scenario);
size_t model_small_max(const scenario_t *scenario);

/* The paths that a test accepts of the call where it expects this one. */
path_set_t model_paths_for(const scenario_t *scenario, path_t path);

/* The path of a call on unmapped memory whose blocking form takes this one. */
static inline path_t model_path_in_form(path_t path, form_t form)
{
    return path == PATH_CONCURRENT && form != BLOCKING ? PATH_BANKED : path;
}

path_set_t model_paths(const scenario_t *scenario, int rank);
bool model_may_use_stock(const scenario_t *scenario);

#endif
