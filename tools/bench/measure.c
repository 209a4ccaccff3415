#include "measure.h"

#include "call.h"
#include "clock.h"
#include "fail.h"

#include <stdlib.h>

enum {
    MAX_ROUND = 128, /* samples between two looks at the budget */
    MAX_TURNS = 100, /* calls in one sample of the loops that have no barrier between calls */
    TRAINS = 10      /* samples of those loops that the budget should hold */
};

static const double WARM_UP_SHARE = 0.2;
static const double SLOW_CALL = 0.1; /* seconds; such a call is its own warm-up */

/* This rank's mean time for a turn of the loop. */
static double sample(bench_call_t *call, bench_gate_t *gate, int turns)
{
    bench_gate_pass(gate);
    double start = bench_now();
    for (int turn = 0; turn < turns; turn++) {
        if (call->point->loop == BENCH_AFTER_KERNEL) {
            bench_data_compute(call->data);
        }
        bench_call_run(call);
    }
    return (bench_now() - start) / turns;
}

static void keep_largest(double *values, size_t count)
{
    MPI_Allreduce(MPI_IN_PLACE, values, (int)count, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
}

static double clamp(double value, double least, double most)
{
    return value < least ? least : value > most ? most : value;
}

/* The median of the slowest rank's samples. They come in rounds, after which all agree to stop. */
static double median_within(double budget, bench_call_t *call, bench_gate_t *gate, int turns)
{
    double *samples = bench_calloc(BENCH_MAX_SAMPLES + 1, sizeof *samples);
    double start = bench_now(), spent = 0;
    size_t count = 0;
    for (size_t round = 1; !bench_enough(count, spent, budget);) {
        double *fresh = samples + count;
        for (size_t i = 0; i < round; i++) {
            fresh[i] = sample(call, gate, turns);
        }
        fresh[round] = bench_now() - start;
        keep_largest(fresh, round + 1);
        spent = fresh[round];
        count += round;

        round = (size_t)clamp((budget - spent) / spent * (double)count, 1, MAX_ROUND);
        if (round > BENCH_MAX_SAMPLES - count) {
            round = BENCH_MAX_SAMPLES - count;
        }
    }
    double median = bench_median(samples, count);
    free(samples);
    return median;
}

bench_result_t bench_measure(const bench_point_t *point, double budget, bench_gate_t *gate,
                             bench_data_t *data)
{
    bench_call_t call;
    bench_call_create(point, data, &call);

    /* The first call maps buffers and builds plans, so it is checked apart from the rest. */
    bench_data_fill(data, point);
    double seconds = sample(&call, gate, 1);
    keep_largest(&seconds, 1);
    int right = bench_data_check(data, point);

    bench_data_fill(data, point);
    if (seconds < SLOW_CALL || point->loop != BENCH_AFTER_BARRIER) {
        seconds = median_within(budget * WARM_UP_SHARE, &call, gate, 1);
    }
    int turns = 1;
    if (point->loop != BENCH_AFTER_BARRIER) {
        turns = (int)clamp(budget / TRAINS / seconds, 1, MAX_TURNS);
    }
    seconds = median_within(budget, &call, gate, turns);

    if (bench_shapes[point->collective].accumulates) {
        bench_data_fill(data, point);
        bench_call_run(&call);
    }
    right &= bench_data_check(data, point);
    MPI_Allreduce(MPI_IN_PLACE, &right, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);

    bench_result_t result = {.seconds = seconds, .calls = call.made, .right = right};
    bench_call_destroy(&call);
    return result;
}
