/*
 * NCCL in place of MPI, for the timed calls. A process has one NCCL communicator, of the ranks of
 * MPI_COMM_WORLD.
 */
#ifndef BENCH_NCCL_H
#define BENCH_NCCL_H

#include "data.h"

/* Both are collective. The GPU's context must be current. Returns NCCL's name and version. */
const char *bench_nccl_open(const char *library);
void bench_nccl_close(void);
bool bench_nccl_is_open(void);

/* Whether NCCL has a counterpart of the point. */
bool bench_nccl_has(const bench_point_t *point);

/* Queues the call on the tool's stream, and waits for that unless the loop is stream-ordered. */
void bench_nccl_run(const bench_point_t *point, const bench_data_t *data);

#endif
