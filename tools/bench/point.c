#include "point.h"

#include "fail.h"

#include <limits.h>
#include <stdio.h>

const char *const bench_form_names[] = {"blocking", "nonblocking", "persistent"};
const char *const bench_memory_names[] = {"device", "pool", "virtual", "managed",
                                          "pinned", "host", "arena",   "mixed"};
const char *const bench_layout_names[] = {"contiguous", "subarray",  "strided", "padded",
                                          "uneven",     "irregular", "halo",    "halo-subarray"};
const char *const bench_loop_names[] = {
    "after-barrier", "back-to-back", "after-kernel", "rotating-buffers", "fresh-buffers", "job",
    "late",          "stream",       "graph",        "first-call"};
const char *const bench_communicator_names[] = {"world", "inter"};
const char *const bench_op_names[] = {"sum", "user"};
const char *const bench_type_names[] = {"float", "double", "int32", "int8"};
const char *const bench_choice_names[] = {"algorithm", "copy_strategy", "grid_mapping", "coalesce"};

static bool has_layout(bench_collective_t collective, bench_layout_t layout)
{
    switch (layout) {
    case BENCH_CONTIGUOUS:
        return true;
    case BENCH_UNEVEN:
        return collective == BENCH_ALLTOALLV;
    case BENCH_HALO:
        return collective == BENCH_ALLTOALLV || collective == BENCH_ALLTOALLW;
    case BENCH_HALO_SUBARRAY:
        return collective == BENCH_ALLTOALLW;
    default:
        return collective == BENCH_ALLTOALLW || collective == BENCH_NEIGHBOR_ALLTOALLW;
    }
}

static const char *intercommunicator_flaw(const bench_point_t *point)
{
    const bench_shape_t *shape = &bench_shapes[point->collective];
    if (shape->prefix || shape->accumulates || shape->neighborhood ||
        bench_layout_is_halo(point->layout)) {
        return "scans, reduce_local and halo exchanges have no intercommunicator";
    }
    if (point->ranks < 2) {
        return "an intercommunicator needs two ranks";
    }
    if (bench_reduces(point->collective) && shape->scatters && point->ranks % 2) {
        return "a reduce-scatter between halves needs an even number of ranks";
    }
    return NULL;
}

static bool can_be_ordered(const bench_point_t *point)
{
    bool on_host = point->memory == BENCH_PINNED || point->memory == BENCH_HOST ||
                   point->memory == BENCH_MIXED;
    return !on_host && point->form == BENCH_BLOCKING && point->communicator == BENCH_WORLD &&
           point->op == BENCH_SUM && point->collective != BENCH_REDUCE_LOCAL &&
           point->collective != BENCH_BARRIER;
}

const char *bench_point_flaw(const bench_point_t *point)
{
    if (!has_layout(point->collective, point->layout)) {
        return "the collective does not have that layout";
    }
    if (point->op != BENCH_SUM && !bench_reduces(point->collective)) {
        return "only reductions have an op";
    }
    if (point->type != BENCH_FLOAT && point->collective == BENCH_BARRIER) {
        return "a barrier has no type";
    }
    if (point->type == BENCH_INT8 && bench_reduces(point->collective) && point->ranks >= INT8_MAX) {
        return "a sum over so many ranks overflows an int8";
    }
    if (point->collective == BENCH_REDUCE_LOCAL && point->form != BENCH_BLOCKING) {
        return "reduce_local has only the blocking form";
    }
    if (point->collective == BENCH_REDUCE_LOCAL && point->loop == BENCH_LATE) {
        return "no rank can be late for reduce_local";
    }
    if (bench_loop_changes_buffers(point->loop) &&
        (point->form == BENCH_PERSISTENT || point->memory == BENCH_ARENA)) {
        return "a persistent call and an arena cannot change their buffers";
    }
    if (bench_loop_is_ordered(point->loop) && !can_be_ordered(point)) {
        return "a stream takes blocking collectives and sums, on GPU memory of all ranks";
    }
    return point->communicator == BENCH_INTER ? intercommunicator_flaw(point) : NULL;
}

void bench_size_validate(size_t bytes, bench_type_t type, bench_layout_t layout)
{
    size_t size = bench_type_size(type);
    if (bytes / size > INT_MAX) {
        bench_fail(BENCH_EXIT_USAGE, "%zu bytes are more %ss than an MPI count holds", bytes,
                   bench_type_names[type]);
    }
    if (bytes % size) {
        bench_fail(BENCH_EXIT_USAGE, "%zu bytes are not a whole number of %zu-byte %ss", bytes,
                   size, bench_type_names[type]);
    }
    if (layout == BENCH_STRIDED && bytes % 8) {
        bench_fail(BENCH_EXIT_USAGE, "%zu bytes are not a whole number of 8-byte pieces", bytes);
    }
}

void bench_print_header(bool csv, const char *device, const char *stack)
{
    printf("# %s; %s\n", device, stack);
    printf(csv ? "%s,%s,%s,%s,%s,%s,%s,%s,%s,%s,%s,%s,%s,%s\n"
               : "%-20s %5s %10s %12s  %-11s %-7s %-13s %-16s %7s %-5s %-7s %-12s %-4s %s\n",
           "collective", "ranks", "bytes", "microseconds", "form", "memory", "layout", "loop",
           "calls", "check", "setting", "communicator", "op", "type");
    fflush(stdout);
}

void bench_print_result(bool csv, const bench_point_t *point, const char *setting,
                        const bench_result_t *result)
{
    printf(csv ? "%s,%d,%zu,%.2f,%s,%s,%s,%s,%ld,%s,%s,%s,%s,%s\n"
               : "%-20s %5d %10zu %12.2f  %-11s %-7s %-13s %-16s %7ld %-5s %-7s %-12s %-4s %s\n",
           bench_shapes[point->collective].name, point->ranks, point->bytes, result->seconds * 1e6,
           bench_form_names[point->form], bench_memory_names[point->memory],
           bench_layout_names[point->layout], bench_loop_names[point->loop], result->calls,
           result->right ? "ok" : "WRONG", setting, bench_communicator_names[point->communicator],
           bench_op_names[point->op], bench_type_names[point->type]);
    /* The next point may crash the stack under test. */
    fflush(stdout);
}
