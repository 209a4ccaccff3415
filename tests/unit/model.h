/*
 * A seeded call of a collective on a toy machine, and what MPI says that its targets must get.
 * An address is an offset into the rank's own space.
 */
#ifndef TESTS_UNIT_MODEL_H
#define TESTS_UNIT_MODEL_H

#include "coll_gpu/call/collective.h"
#include "coll_gpu/plan/plan.h"

enum {
    MAX_RANKS = 24, /* as many as may have concurrent kernels */
    MAX_BLOCK = 9
};

typedef enum family {
    BCAST,
    SCATTER,
    GATHER,
    ALLGATHER,
    ALLTOALL,
    ALLREDUCE, /* the reductions start here */
    REDUCE,
    REDUCE_LOCAL,
    REDUCE_SCATTER,
    SCAN,
    EXSCAN
} family_t;

typedef struct subject {
    const coll_gpu_collective_t *collective;
    family_t family;
    bool uneven; /* its blocks may differ in size */
} subject_t;

extern const subject_t subjects[]; /* ends with a row of zeros */

typedef struct model {
    subject_t subject;
    int size;
    int root;
    bool in_place;
    int partitions;
    int partition_of[MAX_RANKS];
    uint64_t bytes[MAX_RANKS][MAX_RANKS]; /* symmetric in place */
    coll_gpu_buffer_layout_t *layout[MAX_RANKS];
    uint64_t largest; /* block */
    uint64_t space;   /* of each rank: a send buffer and a receive buffer */
} model_t;

/* A target block is the fold of source block `block` of the ranks from `first` up to `end`. */
typedef struct origin {
    int first;
    int end;
    int block;
} origin_t;

/* Fills in all but the layouts and what follows them. */
void model_draw(model_t *model, subject_t subject, uint64_t *random);
/* Makes the layouts that the ranks would give each other. */
void model_describe(model_t *model);
void model_release(model_t *model);

origin_t model_origin(const model_t *model, int rank, int block);
/* Whether the rank's result covers input that is yet to be read, as in place it may. */
bool model_overwrites_input(const model_t *model, int rank);
/* The root's source block that goes to no other rank; or -1. */
int model_kept_block(const model_t *model);

#endif
