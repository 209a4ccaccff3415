/*
 * Decides who comes first to a call, and how far apart the component takes the ranks to be, on a
 * machine of any speed. The program exports its own clock_gettime, by which the component's clock
 * stands while a rank arrives. The first rank's stands for a while longer, so that it goes on
 * leading. It may yet tire of that, which a test must allow for.
 */
#ifndef TESTS_ARRIVAL_H
#define TESTS_ARRIVAL_H

#include <stdbool.h>

#define ARRIVAL_APART_NS 10000 /* enough for an early launch in the next call */

/*
 * Collective. It returns at once on rank `first`, and on the others when that waits in its next
 * call. If there is an `admits`, the first rank asks it at each reading, and they also await a yes.
 */
void arrival_begin(int first, int apart_ns, bool (*admits)(void));

/* After that call. It does nothing if none has begun. */
void arrival_end(void);

#endif
