/*
 * The tests of awkward buffers. Each runs on the three ranks of the job, with the device's context
 * current and the counters open. The table in buffers.c names them for the command line.
 */
#ifndef TESTS_BUFFERS_H
#define TESTS_BUFFERS_H

#include "tests/mpi/check.h"
#include "tests/mpi/job.h"
#include "tests/mpi/trial.h"

enum {
    RANKS = 3
};

/* The parameters that the job was given, as its command line says. */
typedef enum setting {
    DEFAULTS,
    UNKNOWN_BCAST, /* coll_gpu_bcast_algorithm=unknown */
    TWO_NODES      /* coll_gpu_topology=0,0,1 */
} setting_t;

extern setting_t setting;

typedef enum bin {
    SMALL,
    LARGE,
    BINS
} bin_t;

/* The ints of a block in that bin. Even a small one spans several pages. */
int bin_count(bin_t bin);

/* The path of a call on plain device memory. */
path_t device_path(bin_t bin);

/* A trial on the world whose buffers may still move, as a persistent one has no request yet. */
trial_t *trial_draft(const scenario_t *scenario);
/* Puts the argument, with its guards, at `data`: memory of its kind that the caller owns. */
void argument_move(argument_t *argument, void *data);
/* Makes the request of a persistent draft. */
void trial_settle(trial_t *trial);

/* test_registrations.c */
void test_partly_registered(void);
void test_mixed_type(void);

/* test_restarts.c */
void test_reregistered(void);
void test_reallocated(void);
void test_remapped(void);

/* test_kept.c */
void test_kept_apart(void);
void test_kept_in_rotation(void);
void test_kept_in_burst(void);

/* test_failures.c */
void test_failed_calls(void);
void test_failed_leaves_idle(void);
void test_failed_behind_work(void);

/* test_receives.c */
void test_long_receives(void);
void test_absent_neighbors(void);

/* test_bytes.c */
void test_byte_arithmetic(void);
void test_byte_arithmetic_beside_host(void);
void test_bitwise_bytes(void);
void test_host_bytes(void);

#endif
