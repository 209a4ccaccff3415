/*
 * A trial in stream order. Its data lies in shadow buffers, and is swapped into the call's own by a
 * kernel just before the call and out again just after it. So a call that runs too early or too
 * late on the stream gives a wrong result. For the main thread.
 */
#ifndef TESTS_QUEUED_H
#define TESTS_QUEUED_H

#include "stream.h"

typedef struct queued {
    trial_t *trial;
    CUstream stream;
    bool enqueues;
    bool may_upload; /* the table of an irregular type, which only its first call does */
    int count;       /* of buffers */
    const buffer_t *buffers[4];
    buffer_t *shadows[4];
} queued_t;

/* It comes loaded. The scenario must be located. */
queued_t queued_create(const scenario_t *scenario, MPI_Comm comm, int rank, CUstream stream);
/* A call on MPI_INT among all ranks of the job. */
queued_t queued_plain(collective_t collective, size_t count, MPI_Comm comm, CUstream stream);
void queued_destroy(queued_t *queued);

/* These two wait for the stream. Each load brings other data. */
void queued_load(queued_t *queued);
void queued_verify(const queued_t *queued);

void queued_swap(const queued_t *queued);
void queued_expect_path(const queued_t *queued, const path_counts_t *before);
/* The call between two swaps. Checks its path, and that an enqueued one has cost nothing. */
void queued_submit(queued_t *queued);

/*
 * Holds the stream up: until queued_release where calls are enqueued, so that one which waits for
 * it fails, and otherwise for a moment. Releasing waits for the context.
 */
void queued_hold(const queued_t *queued, stream_kind_t kind);
void queued_release(const queued_t *queued);

/* Holds, submits, releases, verifies and destroys. */
void queued_finish(queued_t queued, stream_kind_t kind);

#endif
