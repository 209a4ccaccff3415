#include "contest.h"

#include "../bench/clock.h"
#include "../bench/fail.h"
#include "../bench/measure.h"

#include <math.h>
#include <stdio.h>

static const double LEAST_BUDGET = 1e-6; /* seconds; a point still gets three samples */
static const double QUIET_SECONDS = 2;   /* at most, roughly, between lines of progress */
static const double TIMED_SHARE = 0.75;  /* the rest goes to warm-ups and checks */

static void show(tune_arena_t *arena, const char *subject, const char *news)
{
    arena->last_shown = bench_now();
    if (arena->data.rank == 0) {
        fprintf(stderr, "[%3.0f s of %.0f] %s%s\n", arena->last_shown - arena->start,
                arena->seconds, subject, news);
    }
}

size_t tune_contest_work(const tune_contest_t *contest)
{
    return contest->choices < 2 ? 0 : contest->choices * contest->point_count * TUNE_ROUNDS;
}

/* Spreads the time that is left over the work that is left, so that an overrun is made up for. */
static double take_budget(tune_arena_t *arena, const tune_contest_t *contest)
{
    size_t work = tune_contest_work(contest);
    arena->work_left -= work < arena->work_left ? work : arena->work_left;
    /* A winner is timed again, beside the incumbent. */
    size_t foreseen = arena->work_left + work + 2 * contest->point_count * TUNE_ROUNDS;
    double budget = TIMED_SHARE * (arena->start + arena->seconds - bench_now()) / (double)foreseen;
    MPI_Bcast(&budget, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    return fmax(budget, LEAST_BUDGET);
}

/* A new communicator under one choice, on which every point has given a right result. */
static MPI_Comm enter(tune_arena_t *arena, const tune_contest_t *contest, size_t choice)
{
    MPI_Comm comm;
    bench_parameter_write(contest->parameter, contest->values[choice]);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    for (size_t i = 0; i < contest->point_count; i++) {
        bench_point_t point = contest->points[i];
        point.loop = BENCH_FIRST_CALL;
        if (!bench_measure(&point, comm, 0, &arena->gate, &arena->data).right) {
            bench_fail(BENCH_EXIT_FAILED,
                       "%s of %zu bytes gave a wrong result with %s = %s; no file was written",
                       bench_shapes[point.collective].name, point.bytes, contest->parameter->name,
                       contest->values[choice]);
        }
    }
    return comm;
}

static void race(tune_arena_t *arena, const tune_contest_t *contest, const size_t *choices,
                 size_t count, double budget, tune_samples_t *samples)
{
    MPI_Comm comms[BENCH_MAX_NAMES];
    for (size_t i = 0; i < count; i++) {
        comms[i] = enter(arena, contest, choices[i]);
    }
    for (size_t round = 0; round < TUNE_ROUNDS; round++) {
        double logarithms[BENCH_MAX_NAMES] = {0};
        for (size_t p = 0; p < contest->point_count; p++) {
            /* Each round another choice goes first, and finds the caches cold. */
            for (size_t turn = 0; turn < count; turn++) {
                size_t i = (round + turn) % count;
                logarithms[i] += log(
                    bench_time(&contest->points[p], comms[i], budget, &arena->gate, &arena->data));
            }
        }
        for (size_t i = 0; i < count; i++) {
            samples[i].seconds[round] = exp(logarithms[i] / (double)contest->point_count);
        }
        if (bench_now() - arena->last_shown > QUIET_SECONDS) {
            show(arena, contest->subject, ": measuring");
        }
    }
    for (size_t i = 0; i < count; i++) {
        MPI_Comm_free(&comms[i]);
    }
}

tune_verdict_t tune_contest_run(tune_arena_t *arena, const tune_contest_t *contest)
{
    double budget = take_budget(arena, contest);
    size_t everyone[BENCH_MAX_NAMES];
    tune_samples_t samples[BENCH_MAX_NAMES];
    for (size_t i = 0; i < contest->choices; i++) {
        everyone[i] = i;
    }
    race(arena, contest, everyone, contest->choices, budget, samples);
    size_t best = tune_best_challenger(samples, contest->choices);
    tune_margin_t margin = tune_margin(&samples[0], &samples[best]);

    /* The best of many may have been lucky, so only a second race counts. */
    if (tune_wins(margin)) {
        race(arena, contest, (size_t[]){0, best}, 2, budget, samples);
        margin = tune_margin(&samples[0], &samples[1]);
    }

    tune_verdict_t verdict = {.winner = tune_wins(margin) ? best : 0};
    snprintf(verdict.account, sizeof verdict.account,
             "%s: %s %s (%s against %s: %+.1f%% time, %.1f%% noise)", contest->subject,
             verdict.winner ? "chose" : "kept", contest->names[verdict.winner],
             contest->names[best], contest->names[0], 100 * expm1(-margin.gain),
             100 * margin.noise);
    bench_parameter_write(contest->parameter, contest->values[verdict.winner]);
    show(arena, "", verdict.account);
    return verdict;
}
