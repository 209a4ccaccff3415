/* The System V segments that this process has attached. */
#ifndef TESTS_SEGMENTS_H
#define TESTS_SEGMENTS_H

#include <sys/types.h>

enum {
    ANY_MAKER = 0
};

/* Counts those that the process `maker` has made. */
int segments_count(pid_t maker);

#endif
