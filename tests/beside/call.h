/*
 * Collective calls in three steps, of which the middle one makes MPI calls only. The other two use
 * the legacy default stream and wait for the device, so they stay clear of the program's own work.
 */
#ifndef TESTS_CALL_H
#define TESTS_CALL_H

#include "spinner.h"
#include "tests/mpi/trial.h"

/* Ints in a block, for either side of the default limit between the bins of 3 ranks or more. */
enum {
    SMALL_COUNT = 100,
    LARGE_COUNT = 90001
};

typedef struct call {
    collective_t collective;
    size_t count;
    memory_t memory;
    path_t path;
    bool user_op;
    shape_t shape;
} call_t;

/* Calls that take each path between them, on one node or on pretend ones. The last is empty. */
const call_t *calls_of_job(void);
extern const call_t small_sum;
extern const call_t large_sum;

/* On the world. A persistent call has no request yet. */
trial_t *call_prepare(const call_t *call, form_t form);
/* Checks the path. A persistent request is made, started and freed. */
void call_make(const call_t *call, trial_t *trial);
/* Checks the values, and destroys the trial. */
void call_finish(trial_t *trial);

/* All three steps, the middle one beside the spinner. */
void call_beside(const call_t *call, form_t form, stream_kind_t kind);

/* Has a rank come late to the next call. After a few such calls it is the executor, MPS aside. */
void arrive_late(int rank);

#endif
