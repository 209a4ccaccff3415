/* A parameter that names a choice for each size bin, as `SMALL,LARGE`, and what it may name. */
#ifndef TUNE_SETTING_H
#define TUNE_SETTING_H

#include "contest.h"

typedef enum tune_bin {
    TUNE_SMALL,
    TUNE_LARGE,
    TUNE_BINS
} tune_bin_t;

typedef struct tune_setting {
    bench_parameter_t parameter;
    bench_choice_t kind;
    char chosen[TUNE_BINS][BENCH_MAX_NAME];
} tune_setting_t;

/* Exits if coll/gpu has no such parameter. */
void tune_parameter_find(bench_collective_t collective, const char *name,
                         bench_parameter_t *parameter);

/*
 * Starts from the choices that stand, or from the default where that is none that may be chosen.
 * Only an algorithm depends on the collective.
 */
void tune_setting_open(bench_choice_t kind, bench_collective_t collective, tune_setting_t *setting);

/* The value of the parameter under the present choices. */
void tune_setting_value(const tune_setting_t *setting, char value[BENCH_MAX_VALUE]);

/* A contest, as yet without points, between all that may be chosen for one bin. */
void tune_setting_contest(const tune_setting_t *setting, tune_bin_t bin, tune_contest_t *contest);

#endif
