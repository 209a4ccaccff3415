/*
 * The order of the contests: the kernel policies, which all collectives share, and then each
 * collective's algorithms and the size that parts its bins. Each contest starts from the winners of
 * those before it.
 */
#ifndef TUNE_SWEEP_H
#define TUNE_SWEEP_H

#include "../bench/gpu.h"
#include "options.h"

#include <stdio.h>

/* Collective over MPI_COMM_WORLD. Writes the outcome to `page`, as lines of a parameter file. */
void tune_sweep(const tune_options_t *options, const bench_gpu_t *gpu, FILE *page);

#endif
