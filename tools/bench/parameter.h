/*
 * coll/gpu's parameters, read and written through MPI_T. A communicator takes the values that stand
 * when it is made, so all ranks write alike and then duplicate MPI_COMM_WORLD.
 */
#ifndef BENCH_PARAMETER_H
#define BENCH_PARAMETER_H

#include "point.h"

enum {
    BENCH_MAX_NAME = 64,
    BENCH_MAX_VALUE = 128,
    BENCH_MAX_NAMES = 32
};

typedef struct bench_parameter {
    char name[BENCH_MAX_NAME]; /* in full */
    int index;
    char initial[BENCH_MAX_VALUE];
    char names[BENCH_MAX_NAMES][BENCH_MAX_NAME]; /* that its help text offers, less `auto` */
    size_t name_count;
} bench_parameter_t;

/* Between MPI_Init and MPI_Finalize, and around all other calls here. */
void bench_parameters_open(void);
void bench_parameters_close(void);

/* Finds coll_gpu_COLLECTIVE_NAME, or else coll_gpu_NAME. False if there is neither. */
bool bench_parameter_find(bench_collective_t collective, const char *name,
                          bench_parameter_t *parameter);
void bench_parameter_write(const bench_parameter_t *parameter, const char *value);

/* Exits unless coll/gpu serves MPI_COMM_WORLD. Collective. */
void bench_require_component(void);

#endif
