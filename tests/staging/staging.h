/*
 * The tests of calls that have no fast path. Each runs on all ranks of the job, with the device's
 * context current and the counters open. The table in staging.c names them for the command line.
 */
#ifndef TESTS_STAGING_H
#define TESTS_STAGING_H

#include "tests/leaks/spy.h"
#include "tests/mpi/check.h"
#include "tests/mpi/job.h"
#include "tests/mpi/trial.h"

/* The device memory that Open MPI must be given, as the command line says. */
typedef enum passing {
    PASS_NONE,
    PASS_PLAIN, /* from cuMemAlloc */
    PASS_ALL
} passing_t;

extern passing_t passing;

/* What the component did on this rank in one call. The fields are the spy's. */
typedef struct work {
    long kernels;
    long host_copies;
    long managed_copies;
    long plain_uploads;
    long two_row_uploads;
} work_t;

/* Runs a scenario that spans the job on a communicator of its own, and checks path and result. */
work_t watch(const scenario_t *scenario, path_set_t allowed);

/* test_messages.c */
void test_point_to_point(void);

/* test_overlap.c */
void test_overlap(void);
void test_overlap_on_own_gpus(void);
void test_overlap_by_default(void);

/* test_stock.c */
void test_plain_types(void);
void test_beside_host(void);
void test_derived_types(void);
void test_faces(void);
void test_past_the_bank(void);
void test_kinds_of_memory(void);
void test_self_edges(void);
void test_packed_type(void);
void test_reductions(void);
void test_base_inside(void);

/* test_zero_copy.c */
void test_zero_copy(void);
void test_zero_copy_holds_nothing(void);

/* test_turns.c */
void test_managed(void);
void test_managed_table(void);
void test_managed_result(void);
void test_uploads(void);

#endif
