#include "measure.h"

#include "clock.h"
#include "fail.h"
#include "train.h"

#include <stdlib.h>

enum {
    MAX_ROUND = 128, /* samples between two looks at the budget */
    MAX_TURNS = 100, /* calls in one sample of the loops that have no barrier between calls */
    TRAINS = 10,     /* samples of those loops that the budget should hold */
    /* Where ranks take turns on a GPU, one turn may be a time slice off, and only a mean is steady.
     */
    JOB_TRAINS = 4
};

static const double WARM_UP_SHARE = 0.2;
static const double SLOW_CALL = 0.1;  /* seconds; such a call is its own warm-up */
static const double LATENESS = 40e-6; /* seconds */

/* The measurement of one point. */
typedef struct trial {
    bench_runner_t runner;
    bench_train_t train; /* a sample of a stream-ordered loop */
    bench_gate_t *gate;
    bool leads_in; /* a sample begins with an untimed turn */
    bool wrong;    /* on this rank */
} trial_t;

/* The time of the rank whose turn it is to be late. The others have 0, so its is the largest. */
static double late_turn(bench_runner_t *runner)
{
    bool late = runner->call.made % runner->call.point->ranks == runner->data->rank;
    double start = bench_now();
    for (double due = start + LATENESS; late && start < due;) {
        start = bench_now();
    }
    bench_runner_turn(runner);
    return late ? bench_now() - start : 0;
}

/* This rank's mean time for a turn of the loop. */
static double sample(trial_t *trial, int turns)
{
    bench_gate_pass(trial->gate);
    if (trial->runner.call.point->loop == BENCH_LATE) {
        return late_turn(&trial->runner);
    }
    if (trial->leads_in) {
        bench_runner_turn(&trial->runner);
        trial->runner.turn--; /* so that the timed turns have every offset, however many they are */
    }
    double start = bench_now();
    if (bench_loop_is_ordered(trial->runner.call.point->loop)) {
        bench_train_run(&trial->train);
    } else {
        for (int turn = 0; turn < turns; turn++) {
            bench_runner_turn(&trial->runner);
        }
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
static double median_within(trial_t *trial, double budget, int turns)
{
    double *samples = bench_calloc(BENCH_MAX_SAMPLES + 1, sizeof *samples);
    double start = bench_now(), spent = 0;
    size_t count = 0;
    for (size_t round = 1; !bench_enough(count, spent, budget);) {
        double *fresh = samples + count;
        for (size_t i = 0; i < round; i++) {
            fresh[i] = sample(trial, turns);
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

/* The seconds of one call on new data, and of the kernel before it if it `computes`. */
static double checked_call(trial_t *trial, bool computes)
{
    bench_runner_t *runner = &trial->runner;
    bench_data_fill(runner->data, runner->call.point);
    bench_gate_pass(trial->gate);
    double start = bench_now();
    if (computes) {
        bench_data_compute(runner->data, runner->call.point);
    }
    bench_call_run(&runner->call);
    double seconds = bench_now() - start;
    keep_largest(&seconds, 1);
    trial->wrong |= !bench_data_check(runner->data, runner->call.point);
    return seconds;
}

static double time_and_check(trial_t *trial, double budget, double turns)
{
    double seconds = median_within(trial, budget, (int)clamp(turns, 1, MAX_TURNS));
    trial->wrong |= !bench_runner_check(&trial->runner);
    return seconds;
}

/* In these two, the first call is checked apart from the rest, as it maps buffers and builds plans.
 */
static double time_loop(trial_t *trial, double budget)
{
    bench_loop_t loop = trial->runner.call.point->loop;
    double seconds = checked_call(trial, false);
    if (loop == BENCH_FIRST_CALL) {
        return seconds;
    }
    bench_runner_prepare(&trial->runner);
    bool single = loop == BENCH_AFTER_BARRIER || loop == BENCH_LATE; /* a sample is one call */
    if (!single || seconds < SLOW_CALL) {
        seconds = median_within(trial, budget * WARM_UP_SHARE, 1);
    }
    return time_and_check(trial, budget, single ? 1 : budget / TRAINS / seconds);
}

static double time_job(trial_t *trial, double budget)
{
    checked_call(trial, true);
    double seconds = sample(trial, 1);
    keep_largest(&seconds, 1);
    /* One slow turn may hold a stack's set-up. After a second the point ends, with the quicker. */
    if (seconds > budget) {
        bench_runner_advance(&trial->runner);
        double second = checked_call(trial, true);
        seconds = second < seconds ? second : seconds;
        if (second > budget) {
            return seconds;
        }
    }
    /* A job has no barrier, after which a shared GPU goes to whichever rank is first. */
    trial->leads_in = true;
    if (seconds <= budget * WARM_UP_SHARE) { /* or else that turn has been the warm-up */
        seconds = median_within(trial, budget * WARM_UP_SHARE, 1);
    }
    trial->runner.turn = 0; /* so that every stack is timed at the same offsets */
    return time_and_check(trial, budget, budget / JOB_TRAINS / seconds);
}

static double time_trains(trial_t *trial, double budget, int turns, bool captured)
{
    trial->train = bench_train_create(&trial->runner, turns, captured);
    double seconds = median_within(trial, budget, turns);
    bench_train_destroy(&trial->train);
    return seconds;
}

/* The first calls are not captured, as a stack may connect its ranks in them. */
static double time_ordered(trial_t *trial, double budget)
{
    bool captured = trial->runner.call.point->loop == BENCH_GRAPH;
    trial->wrong |= !bench_train_check(&trial->runner, false);
    double seconds = time_trains(trial, budget * WARM_UP_SHARE, 1, false);
    int turns = (int)clamp(budget / JOB_TRAINS / seconds, 1, MAX_TURNS);
    seconds = time_trains(trial, budget, turns, captured);
    trial->wrong |= !bench_train_check(&trial->runner, captured);
    return seconds;
}

bench_result_t bench_measure(const bench_point_t *point, MPI_Comm comm, double budget,
                             bench_gate_t *gate, bench_data_t *data)
{
    trial_t trial = {.gate = gate};
    bench_runner_create(point, data, comm, &trial.runner);
    double seconds = bench_loop_is_ordered(point->loop) ? time_ordered(&trial, budget)
                     : point->loop == BENCH_JOB         ? time_job(&trial, budget)
                                                        : time_loop(&trial, budget);
    int right = !trial.wrong;
    MPI_Allreduce(MPI_IN_PLACE, &right, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);
    bench_result_t result = {.seconds = seconds, .calls = trial.runner.call.made, .right = right};
    bench_runner_destroy(&trial.runner);
    return result;
}

double bench_time(const bench_point_t *point, MPI_Comm comm, double budget, bench_gate_t *gate,
                  bench_data_t *data)
{
    trial_t trial = {.gate = gate};
    bench_runner_create(point, data, comm, &trial.runner);
    median_within(&trial, budget * WARM_UP_SHARE, 1);
    double seconds = median_within(&trial, budget, 1);
    bench_runner_destroy(&trial.runner);
    return seconds;
}
