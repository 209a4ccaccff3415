/*
 * What one turn of a point's loop does around the call, and on which buffers. All ranks make the
 * same calls here, in the same order.
 */
#ifndef BENCH_LOOP_H
#define BENCH_LOOP_H

#include "call.h"

enum {
    BENCH_ROTATION = 64 /* pairs of buffers */
};

typedef struct bench_runner {
    bench_call_t call;
    bench_data_t *data;
    bench_pair_t shared; /* the data's own pair, while others stand in for it */
    bench_pair_t ring[BENCH_ROTATION];
    uint64_t turn;    /* of the job loop's next offsets */
    size_t position;  /* of the data's present pair in the ring */
    long prepared_at; /* the calls that had been made when the buffers were last filled */
} bench_runner_t;

/* Until the runner is destroyed, the data's pair is the one that the loop used last. */
void bench_runner_create(const bench_point_t *point, bench_data_t *data, MPI_Comm comm,
                         bench_runner_t *runner);
void bench_runner_destroy(bench_runner_t *runner);

/* Moves on to the buffers or offsets of the next turn. */
void bench_runner_advance(bench_runner_t *runner);

/* Puts new data in the buffers that the turns will use. */
void bench_runner_prepare(bench_runner_t *runner);
void bench_runner_turn(bench_runner_t *runner);

/* Whether this rank's results are right. It may make further calls. */
bool bench_runner_check(bench_runner_t *runner);

#endif
