/*
 * The soak's calls, in batches. A copy or a kernel of the test's own would cost as much as a call,
 * so each call gets slices of a few arenas, one for each kind of memory. A batch fills an arena
 * with one copy before its calls, and reads it back with one after them.
 */
#ifndef TESTS_PROTOCOL_BATCH_H
#define TESTS_PROTOCOL_BATCH_H

#include "tests/mpi/trial.h"

enum {
    BATCH_CALLS = 250,
    PERSISTENT_EVERY = 32, /* those calls are the same in every batch of an epoch */
    COMMUNICATORS = 4,
    FLEETING = MEMORY_KINDS, /* a second arena of device memory, which no persistent call uses */
    ARENAS
};

typedef struct soak_call {
    trial_t trial; /* its arguments have no buffers of their own */
    path_t path;
    path_set_t unmapped; /* if that is PATH_BANKED, which of UNMAPPED_PATHS it may really be */
    int arena;
    size_t start[2]; /* by direction, in words of the arena */
} soak_call_t;

/* Every rank draws the same call from a seed. At most one of a batch is `large`. */
void soak_draw(soak_call_t *call, uint64_t seed, bool persistent, bool large,
               const MPI_Comm *communicators);

/* Gives the calls their slices, and fills those. No two seeds give the same data. */
void batch_load(soak_call_t *calls, uint64_t seed);
/* Checks every word of the slices, and the guards between them. */
void batch_verify(const soak_call_t *calls);

void batch_free_arena(int index);

#endif
