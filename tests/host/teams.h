/* What the tests of a communicator's set-up share. They run on three ranks of one node. */
#ifndef TESTS_TEAMS_H
#define TESTS_TEAMS_H

#include "tests/mpi/check.h"
#include "tests/mpi/flags.h"
#include "tests/mpi/job.h"
#include "tests/mpi/trial.h"

enum {
    RANKS = 3,
    LAST = RANKS - 1 /* a leaf of every tree whose root is 0 */
};

extern const char *program;

/* Runs a short call on all ranks of the communicator, and checks its values and its path. */
void run_short(collective_t collective, form_t form, memory_t memory, MPI_Comm comm);

void test_first_bcast(void);
void test_first_ibcast(void);
void test_request_free(void);

void test_host_segments(void);
void test_device_segments(void);
void test_persistent_segments(void);
void test_ended_children(void);
void run_child(MPI_Comm parent);

void test_root_moves_on(void);
void test_reused_ids(void);
void test_idup(void);

#endif
