/* Makes calls in a given order of arrival, and tells what became of the early kernel. */
#ifndef TESTS_FATE_H
#define TESTS_FATE_H

#include <stdbool.h>

typedef enum fate {
    NOT_LAUNCHED,
    SERVED,    /* and no other kernel was launched */
    DISMISSED, /* without a batch, whether or not it had given up by then */
    MISSED     /* it gave up on a batch that was on its way */
} fate_t;

typedef struct story {
    int first; /* the rank */
    int apart_ns;
    bool (*admits)(void); /* as for arrival_begin */

    /* These come back, the same on all ranks. */
    fate_t fate; /* of the first rank's */
    long blocks; /* of any rank's */
    bool long_mail;
    long other_kernels;
} story_t;

/* Both are collective, and go around one call. */
void fate_begin(const story_t *story);
void fate_end(story_t *story);

/* For `admits`. The others come when the kernel has given up. */
bool after_leaving(void);
/* The same, but the leader hears of that only when it has sent the batch. */
bool after_leaving_unheard(void);

/* Whether this rank's early kernel has been sent its batch, or dismissed, in the current call. */
bool fate_is_sealed(void);

#endif
