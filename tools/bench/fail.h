/* How the tools give up: with one line on stderr that names the cause. */
#ifndef BENCH_FAIL_H
#define BENCH_FAIL_H

#include <stddef.h>

enum {
    BENCH_EXIT_FAILED = 1, /* a wrong result, or a call that failed */
    BENCH_EXIT_USAGE = 2
};

/* Each program defines its own name. */
extern const char bench_program[];

_Noreturn void bench_fail(int status, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Zeroed memory, never NULL. */
void *bench_calloc(size_t count, size_t size);

#endif
