/*
 * Counters that the ranks of one machine share, one each. They order ranks without any MPI call,
 * so a rank that waits for one gives MPI no progress. A wrong order shows as a hang.
 */
#ifndef TESTS_FLAGS_H
#define TESTS_FLAGS_H

#include <stdatomic.h>

/* Collective over the job. All counters start at zero. */
atomic_int *flags_create(void);
void flags_destroy(atomic_int *flags);

/* Sleeps until the counter is `value` or more. */
void flag_await(const atomic_int *flag, int value);

/* Holds up the default stream until the counter is 1 or more. */
void flag_hold_stream(atomic_int *released);

#endif
