#include "fail.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void bench_fail(int status, const char *format, ...)
{
    /* One write, so that the lines of several ranks do not mix. */
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    fprintf(stderr, "%s: %s\n", bench_program, message);
    exit(status);
}

void *bench_calloc(size_t count, size_t size)
{
    void *memory = calloc(count, size);
    if (!memory) {
        bench_fail(BENCH_EXIT_FAILED, "no host memory for %zu x %zu bytes", count, size);
    }
    return memory;
}
