/*
 * The tests of the concurrent protocol. Each runs on all ranks of the job, with the device's
 * context current and the counters open. The table in concurrent.c names them for the command line.
 */
#ifndef TESTS_CONCURRENT_H
#define TESTS_CONCURRENT_H

#include "tests/leaks/spy.h"
#include "tests/mpi/check.h"
#include "tests/mpi/job.h"
#include "tests/mpi/trial.h"

/* Ints in a block. */
enum {
    SHORT = 100,
    LONG = 300007 /* more than all blocks of a simulated kernel take in one window each */
};

/* A blocking call of all ranks on pool memory, with other data than any before it. */
scenario_t pooled_call(collective_t collective, size_t count);

/* Checks the path and the result, and returns the path. `spy.kernels` counts the launches. */
path_t run_call(const scenario_t *scenario, MPI_Comm comm, path_set_t allowed);
void run_concurrently(const scenario_t *scenario, MPI_Comm comm);

/* test_calls.c */
void test_windows(void);
void test_rounds(void);
void test_empty_ranks(void);
void test_types(void);
void test_mismatches(void);

/* test_channel.c */
void test_no_memory(void);
void test_communicators(void);

/* test_pauses.c */
void test_busy_stream(void);
void test_time_slices(void);
void test_timeout(void);

#endif
