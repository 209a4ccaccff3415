/*
 * The unit tests' one assertion. A failure names the case that was last announced, and exits.
 */
#ifndef TESTS_UNIT_EXPECT_H
#define TESTS_UNIT_EXPECT_H

#include <stdio.h>
#include <stdlib.h>

/* Weak, so that all the files of a test share one. */
__attribute__((weak)) char current_case[160];

#define CASE(...) snprintf(current_case, sizeof current_case, __VA_ARGS__)
#define EXPECT(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))

static inline _Noreturn void fail(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: expected %s\n    in case: %s\n", file, line, condition, current_case);
    _Exit(EXIT_FAILURE); /* without a list of the leaks that the failure causes */
}

#endif
