#include "point.h"

#include <stdio.h>

const char *const bench_form_names[] = {"blocking", "nonblocking", "persistent"};
const char *const bench_memory_names[] = {"device", "pool", "virtual", "managed", "pinned", "host"};
const char *const bench_layout_names[] = {"contiguous", "subarray", "strided", "padded", "uneven"};
const char *const bench_loop_names[] = {"after-barrier",    "back-to-back",  "after-kernel",
                                        "rotating-buffers", "fresh-buffers", "first-call"};
const char *const bench_choice_names[] = {"algorithm", "copy_strategy", "grid_mapping", "coalesce"};

void bench_print_header(bool csv, const char *device, const char *stack)
{
    printf("# %s; %s\n", device, stack);
    printf(csv ? "%s,%s,%s,%s,%s,%s,%s,%s,%s,%s,%s\n"
               : "%-20s %5s %10s %12s  %-11s %-7s %-10s %-16s %7s %-5s %s\n",
           "collective", "ranks", "bytes", "microseconds", "form", "memory", "layout", "loop",
           "calls", "check", "setting");
}

void bench_print_result(bool csv, const bench_point_t *point, const char *setting,
                        const bench_result_t *result)
{
    printf(csv ? "%s,%d,%zu,%.2f,%s,%s,%s,%s,%ld,%s,%s\n"
               : "%-20s %5d %10zu %12.2f  %-11s %-7s %-10s %-16s %7ld %-5s %s\n",
           bench_shapes[point->collective].name, point->ranks, point->bytes, result->seconds * 1e6,
           bench_form_names[point->form], bench_memory_names[point->memory],
           bench_layout_names[point->layout], bench_loop_names[point->loop], result->calls,
           result->right ? "ok" : "WRONG", setting);
    /* The next point may crash the stack under test. */
    fflush(stdout);
}
