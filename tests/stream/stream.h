/*
 * The tests of stream-ordered communicators. Each runs on all ranks of the job, on the main thread,
 * with the counters and the spinner open. The table in stream.c names them for the command line.
 */
#ifndef TESTS_STREAM_H
#define TESTS_STREAM_H

#include "tests/beside/spinner.h"
#include "tests/mpi/check.h"
#include "tests/mpi/job.h"
#include "tests/mpi/trial.h"

/* Ints in a block: one shot on one block of the grid, and several rounds on all. */
enum {
    SHORT_COUNT = 120,
    LONG_COUNT = 300000
};

typedef struct options {
    bool enqueued; /* the mode of an intracommunicator with several ranks */
    int no_ipc;
    uint64_t seed;
    uint64_t first; /* case of the property test */
    uint64_t cases;
    uint64_t replays;
} options_t;

extern options_t options;
extern CUfunction swap_kernel;
extern CUfunction soak_kernel;

/* comm_with_key for a stream, with a check of the mode. */
MPI_Comm comm_on(MPI_Comm parent, CUstream stream);
bool comm_enqueues(MPI_Comm comm);

/* In global mode, which forbids the most. */
void capture_begin(CUstream stream);
CUgraphExec capture_end(CUstream stream);

/* test_property.c */
void test_property(void);

/* test_order.c */
void test_spellings(void);
void test_derived_communicators(void);
void test_unordered_calls(void);
void test_sums(void);
void test_partly_in_place(void);
void test_two_streams(void);
void test_bins_that_differ(void);
void test_many_ranks(void);
void test_mpix(void);

/* test_lifetime.c */
void test_freed_while_queued(void);
void test_remaining_graph(void);
void test_memory_of_graph(void);
void test_room_after_graphs(void);
void test_room_while_queued(void);
void test_freed_while_awaited(void);
void test_uncached_channels(void);
void test_no_leaks(void);

/* test_mistakes.c */
void test_bad_handles(void);
void test_key_on_some_ranks(void);
void test_refused_capture(void);
void test_refused_calls(void);
void test_mismatches(void);
void test_timeout(void);
void test_death(void);

/* test_soak.c */
void test_soak(void);

#endif
