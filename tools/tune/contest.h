/*
 * Times several values of one parameter against each other, within a share of the sweep's time.
 * Collective over MPI_COMM_WORLD; every rank gets the same verdict, and rank 0 shows the progress.
 */
#ifndef TUNE_CONTEST_H
#define TUNE_CONTEST_H

#include "../bench/data.h"
#include "../bench/gate.h"
#include "../bench/parameter.h"
#include "decide.h"

enum {
    TUNE_MAX_POINTS = 2 * (BENCH_COLLECTIVES + 2),
    TUNE_MAX_TEXT = 256
};

typedef struct tune_arena {
    bench_gate_t gate;
    bench_data_t data;
    double start, seconds; /* of the sweep */
    double last_shown;     /* when a line of progress was printed */
    size_t work_left;      /* of the contests that are foreseen */
} tune_arena_t;

typedef struct tune_contest {
    const bench_parameter_t *parameter;
    char subject[TUNE_MAX_TEXT];                   /* what is being chosen, for the user */
    char names[BENCH_MAX_NAMES][BENCH_MAX_NAME];   /* of the choices; the incumbent is first */
    char values[BENCH_MAX_NAMES][BENCH_MAX_VALUE]; /* the parameter under each */
    size_t choices;
    bench_point_t points[TUNE_MAX_POINTS]; /* a choice's time is the geometric mean of these */
    size_t point_count;
} tune_contest_t;

typedef struct tune_verdict {
    size_t winner;
    char account[2 * TUNE_MAX_TEXT]; /* one line that says why */
} tune_verdict_t;

/* How many times the contest may time a point: the unit of the arena's `work_left`. */
size_t tune_contest_work(const tune_contest_t *contest);

/* Needs two choices and a point. Leaves the winner's value standing. Exits on a wrong result. */
tune_verdict_t tune_contest_run(tune_arena_t *arena, const tune_contest_t *contest);

#endif
