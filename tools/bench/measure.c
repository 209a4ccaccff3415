#include "measure.h"

#include "clock.h"
#include "fail.h"
#include "loop.h"

#include <stdlib.h>

enum {
    MAX_ROUND = 128, /* samples between two looks at the budget */
    MAX_TURNS = 100, /* calls in one sample of the loops that have no barrier between calls */
    TRAINS = 10      /* samples of those loops that the budget should hold */
};

static const double WARM_UP_SHARE = 0.2;
static const double SLOW_CALL = 0.1; /* seconds; such a call is its own warm-up */

/* This rank's mean time for a turn of the loop. */
static double sample(bench_runner_t *runner, bench_gate_t *gate, int turns, bool leads_in)
{
    bench_gate_pass(gate);
    /* A job has no barrier, after which a shared GPU goes to whichever rank is first. */
    if (runner->call.point->loop == BENCH_JOB && leads_in) {
        bench_runner_turn(runner);
        runner->turn--; /* so that the timed turns have every offset, however many they are */
    }
    double start = bench_now();
    for (int turn = 0; turn < turns; turn++) {
        bench_runner_turn(runner);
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
static double median_within(double budget, bench_runner_t *runner, bench_gate_t *gate, int turns)
{
    double *samples = bench_calloc(BENCH_MAX_SAMPLES + 1, sizeof *samples);
    double start = bench_now(), spent = 0;
    size_t count = 0;
    for (size_t round = 1; !bench_enough(count, spent, budget);) {
        double *fresh = samples + count;
        for (size_t i = 0; i < round; i++) {
            fresh[i] = sample(runner, gate, turns, true);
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

/* Ends the runner, and tells every rank whether all were right. */
static bench_result_t conclude(bench_runner_t *runner, double seconds, int right)
{
    MPI_Allreduce(MPI_IN_PLACE, &right, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);
    bench_result_t result = {.seconds = seconds, .calls = runner->call.made, .right = right};
    bench_runner_destroy(runner);
    return result;
}

/* The seconds of one call on new data, and in the job loop of the kernel before it. */
static double checked_call(bench_runner_t *runner, bench_gate_t *gate, bool *right)
{
    bench_data_fill(runner->data, runner->call.point);
    bench_gate_pass(gate);
    double start = bench_now();
    if (runner->call.point->loop == BENCH_JOB) {
        bench_data_compute(runner->data, runner->call.point);
    }
    bench_call_run(&runner->call);
    double seconds = bench_now() - start;
    keep_largest(&seconds, 1);
    *right &= bench_data_check(runner->data, runner->call.point);
    return seconds;
}

/*
 * Whether two turns each take over the budget, as one alone may hold a stack's set-up. The second
 * is checked, so that such a point ends after three calls in all, with the quicker turn as its
 * time.
 */
static bool is_slow(double budget, bench_runner_t *runner, bench_gate_t *gate, double *seconds,
                    bool *right)
{
    double first = sample(runner, gate, 1, false);
    keep_largest(&first, 1);
    *seconds = first;
    if (first <= budget) {
        return false;
    }
    bench_runner_advance(runner);
    double second = checked_call(runner, gate, right);
    *seconds = first < second ? first : second;
    return second > budget;
}

bench_result_t bench_measure(const bench_point_t *point, MPI_Comm comm, double budget,
                             bench_gate_t *gate, bench_data_t *data)
{
    bench_runner_t runner;
    bench_runner_create(point, data, comm, &runner);
    /* The first call maps buffers and builds plans, so it is checked apart from the rest. */
    bool right = true;
    double seconds = checked_call(&runner, gate, &right);
    if (point->loop == BENCH_FIRST_CALL ||
        (point->loop == BENCH_JOB && is_slow(budget, &runner, gate, &seconds, &right))) {
        return conclude(&runner, seconds, right);
    }

    if (point->loop != BENCH_JOB) {
        bench_runner_prepare(&runner);
    }
    /* In the job loop, a turn that fills the warm-up's share has been its own warm-up. */
    bool warm = point->loop == BENCH_JOB
                    ? seconds > budget * WARM_UP_SHARE
                    : point->loop == BENCH_AFTER_BARRIER && seconds >= SLOW_CALL;
    if (!warm) {
        seconds = median_within(budget * WARM_UP_SHARE, &runner, gate, 1);
    }
    runner.turn = 0; /* so that every stack is timed at the same offsets */
    int turns = 1;
    if (point->loop != BENCH_AFTER_BARRIER) {
        turns = (int)clamp(budget / TRAINS / seconds, 1, MAX_TURNS);
    }
    seconds = median_within(budget, &runner, gate, turns);
    right &= bench_runner_check(&runner);
    return conclude(&runner, seconds, right);
}

double bench_time(const bench_point_t *point, MPI_Comm comm, double budget, bench_gate_t *gate,
                  bench_data_t *data)
{
    bench_runner_t runner;
    bench_runner_create(point, data, comm, &runner);
    median_within(budget * WARM_UP_SHARE, &runner, gate, 1);
    double seconds = median_within(budget, &runner, gate, 1);
    bench_runner_destroy(&runner);
    return seconds;
}
