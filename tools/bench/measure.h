/* Times and checks one point. Collective over MPI_COMM_WORLD; every rank gets the same result. */
#ifndef BENCH_MEASURE_H
#define BENCH_MEASURE_H

#include "data.h"
#include "gate.h"

/* The timed calls are made on `comm`, which is the point's kind of communicator. */
bench_result_t bench_measure(const bench_point_t *point, MPI_Comm comm, double budget,
                             bench_gate_t *gate, bench_data_t *data);

/* The seconds of one turn, on whatever the buffers hold, for a point that was checked before. */
double bench_time(const bench_point_t *point, MPI_Comm comm, double budget, bench_gate_t *gate,
                  bench_data_t *data);

#endif
