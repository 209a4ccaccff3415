/* What the host shares with the spinning kernel, in pinned memory. */
#ifndef TESTS_SPIN_H
#define TESTS_SPIN_H

#include <stdint.h>

enum {
    SPIN_QUEUED,
    SPIN_RUNNING,
    SPIN_RELEASED,
    SPIN_EXPIRED
};

typedef struct spin {
    uint32_t release; /* written by the host */
    uint32_t state;   /* written by the kernel */
} spin_t;

#endif
