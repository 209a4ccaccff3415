/* Times and checks one point. Collective over MPI_COMM_WORLD; every rank gets the same result. */
#ifndef BENCH_MEASURE_H
#define BENCH_MEASURE_H

#include "data.h"
#include "gate.h"

bench_result_t bench_measure(const bench_point_t *point, double budget, bench_gate_t *gate,
                             bench_data_t *data);

#endif
