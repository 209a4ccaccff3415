#include "points.h"

#include "fail.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char BLANKS[] = " \t\r\n";

static bench_point_t point_of(const size_t values[BENCH_AXES], size_t bytes, int ranks, int seed)
{
    return (bench_point_t){.collective = (bench_collective_t)values[BENCH_AXIS_COLLECTIVE],
                           .ranks = ranks,
                           .bytes = values[BENCH_AXIS_COLLECTIVE] == BENCH_BARRIER ? 0 : bytes,
                           .form = (bench_form_t)values[BENCH_AXIS_FORM],
                           .memory = (bench_memory_t)values[BENCH_AXIS_MEMORY],
                           .layout = (bench_layout_t)values[BENCH_AXIS_LAYOUT],
                           .loop = (bench_loop_t)values[BENCH_AXIS_LOOP],
                           .communicator = (bench_communicator_t)values[BENCH_AXIS_COMMUNICATOR],
                           .op = (bench_op_t)values[BENCH_AXIS_OP],
                           .type = (bench_type_t)values[BENCH_AXIS_TYPE],
                           .seed = (uint32_t)seed};
}

/* Takes the lowest digit off a number whose digits index the lists. */
static size_t take(const bench_list_t *list, size_t *number)
{
    size_t value = list->values[*number % list->count];
    *number /= list->count;
    return value;
}

static bench_point_t *product(const bench_options_t *options, int ranks, size_t *count)
{
    size_t combinations = options->sizes.count;
    for (bench_axis_t axis = 0; axis < BENCH_AXES; axis++) {
        combinations *= options->names[axis].count;
    }
    bench_point_t *points = bench_calloc(combinations, sizeof *points);
    const char *flaw = NULL;
    for (size_t i = 0; i < combinations; i++) {
        size_t digits = i, values[BENCH_AXES], bytes = 0;
        for (bench_axis_t axis = 0; axis < BENCH_AXES; axis++) {
            bytes = axis == BENCH_AXIS_COLLECTIVE ? take(&options->sizes, &digits) : bytes;
            values[axis] = take(&options->names[axis], &digits);
        }
        bench_point_t point = point_of(values, bytes, ranks, options->seed);
        flaw = bench_point_flaw(&point);
        if (!flaw && (point.collective != BENCH_BARRIER || bytes == options->sizes.values[0])) {
            points[(*count)++] = point;
        }
    }
    if (*count == 0) {
        bench_fail(BENCH_EXIT_USAGE, "nothing to measure: %s", flaw);
    }
    return points;
}

/* False if the line is blank, or only a comment. */
static bool parse_line(const bench_options_t *options, int ranks, int number, char *line,
                       bench_point_t *point)
{
    size_t values[BENCH_AXES] = {0}, bytes = 0, words = 0;
    char *rest, place[256];
    snprintf(place, sizeof place, "%s:%d", options->points, number);
    line[strcspn(line, "#")] = '\0';
    for (char *word = strtok_r(line, BLANKS, &rest); word; word = strtok_r(NULL, BLANKS, &rest)) {
        words++;
        bench_axis_t axis = 0;
        while (axis < BENCH_AXES && !bench_find_name(axis, word, &values[axis])) {
            axis++;
        }
        if (axis == BENCH_AXES) {
            bytes = bench_parse_size(place, word);
        }
    }
    if (words == 0) {
        return false;
    }
    *point = point_of(values, bytes, ranks, options->seed);
    const char *flaw = bytes == 0 && point->collective != BENCH_BARRIER ? "the point has no size"
                                                                        : bench_point_flaw(point);
    if (flaw) {
        bench_fail(BENCH_EXIT_USAGE, "%s: %s", place, flaw);
    }
    return true;
}

static bench_point_t *listed(const bench_options_t *options, int ranks, size_t *count)
{
    FILE *file = fopen(options->points, "r");
    if (!file) {
        bench_fail(BENCH_EXIT_USAGE, "--points: cannot read \"%s\": %s", options->points,
                   strerror(errno));
    }
    bench_point_t *points = NULL;
    char *line = NULL;
    size_t capacity = 0;
    for (int number = 1; getline(&line, &capacity, file) >= 0; number++) {
        bench_point_t *grown = realloc(points, (*count + 1) * sizeof *points);
        if (!grown) {
            bench_fail(BENCH_EXIT_FAILED, "no host memory for %zu points", *count + 1);
        }
        points = grown;
        *count += parse_line(options, ranks, number, line, &points[*count]);
    }
    free(line);
    fclose(file);
    if (*count == 0) {
        bench_fail(BENCH_EXIT_USAGE, "--points: \"%s\" lists no point", options->points);
    }
    return points;
}

bench_point_t *bench_points(const bench_options_t *options, int ranks, size_t *count)
{
    *count = 0;
    bench_point_t *points = (options->points ? listed : product)(options, ranks, count);
    for (size_t i = 0; i < *count; i++) {
        bench_size_validate(points[i].bytes, points[i].type, points[i].layout);
    }
    return points;
}
