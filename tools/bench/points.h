/* The points that a command line asks for. */
#ifndef BENCH_POINTS_H
#define BENCH_POINTS_H

#include "options.h"

/*
 * Those of the --points file, in its order. Or else the product of the lists, less what does not
 * exist, such as sizes of a barrier. In that, points of one kind of memory are adjacent; within
 * those, of one loop, and then of one collective. So are the forms of one call, which are compared
 * closely. Exits if there is none. The caller frees them.
 */
bench_point_t *bench_points(const bench_options_t *options, int ranks, size_t *count);

#endif
