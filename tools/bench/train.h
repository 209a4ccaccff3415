/*
 * Turns of a stream-ordered loop, with no wait on the host between them. All ranks make the same
 * calls here, in the same order.
 */
#ifndef BENCH_TRAIN_H
#define BENCH_TRAIN_H

#include "loop.h"

typedef struct bench_train {
    bench_runner_t *runner;
    int turns;
    CUgraphExec graph; /* if the turns are captured */
} bench_train_t;

bench_train_t bench_train_create(bench_runner_t *runner, int turns, bool captured);
void bench_train_destroy(const bench_train_t *train);

/* Queues the turns, or launches their graph, and waits for the stream. */
void bench_train_run(const bench_train_t *train);

/*
 * Whether this rank's results are right in a train whose kernels write new data before each call
 * and check the result after it. So a call that is out of the stream's order is caught.
 */
bool bench_train_check(bench_runner_t *runner, bool captured);

#endif
