/*
 * One buffer argument of a call on this rank: its memory, laid out with gaps and guard bytes, the
 * counts, displacements and types that describe it to MPI, and the check of every byte afterwards.
 */
#ifndef TESTS_ARGUMENT_H
#define TESTS_ARGUMENT_H

#include "model.h"

typedef struct argument {
    /* For MPI. An argument that it must ignore has NULL, 0 and MPI_DATATYPE_NULL. */
    void *address;
    int count;
    MPI_Datatype type;
    const int *counts;
    const int *displacements;
    const MPI_Aint *byte_displacements;
    const MPI_Datatype *types;

    const scenario_t *scenario;
    direction_t direction;
    side_t side;
    bool tame;
    layout_t *layouts[MAX_BLOCKS]; /* of each block; all the first, except in alltoallw */
    MPI_Aint origins[MAX_BLOCKS];  /* of each block, from the start of a buffer */
    buffer_t *buffers[2];          /* the second only under MPI_BOTTOM */
    struct {
        int counts[MAX_BLOCKS];
        int displacements[MAX_BLOCKS];
        MPI_Aint byte_displacements[MAX_BLOCKS];
        MPI_Datatype types[MAX_BLOCKS];
    } arrays;
} argument_t;

/* The argument must not move afterwards, and the scenario must outlive it. */
void argument_init(argument_t *argument, const scenario_t *scenario, int rank,
                   direction_t direction);
void argument_destroy(argument_t *argument);

/* Each round has other data. */
void argument_load(const argument_t *argument, int round);
void argument_verify(const argument_t *argument, int round);

/* After an error the blocks that were to be written may hold anything, but nothing else may. */
void argument_forget_result(argument_t *argument);

#endif
