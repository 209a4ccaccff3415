/* Time, read alike under every MPI, and its median. */
#ifndef BENCH_CLOCK_H
#define BENCH_CLOCK_H

#include <stdbool.h>
#include <stddef.h>

enum {
    BENCH_MAX_SAMPLES = 20000
};

double bench_now(void);

/* Whether a point that has `count` samples after `spent` seconds needs no more. */
bool bench_enough(size_t count, double spent, double budget);

/* Sorts the samples, of which there is at least one. */
double bench_median(double *samples, size_t count);

#endif
