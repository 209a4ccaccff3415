/*
 * Who exchanges data with whom in a point. All ranks here are those of MPI_COMM_WORLD.
 *
 * A rank's partners are all ranks; or, on the intercommunicator, the other half; or, in a halo
 * exchange, its neighbors on a ring. A buffer that holds several blocks has them in that order.
 */
#ifndef BENCH_PARTNER_H
#define BENCH_PARTNER_H

#include "point.h"

/* The lower half is the smaller one, and holds the root. */
bool bench_in_upper_half(int ranks, int rank);

/*
 * A neighbor is listed once, so there is only one on a ring of two. Open MPI's components and
 * versions differ in how they match the blocks of repeated edges.
 */
int bench_ring_degree(int ranks);
int bench_ring_neighbor(int ranks, int rank, int index);

int bench_partner_count(const bench_point_t *point, int rank);
int bench_partner(const bench_point_t *point, int rank, int index);

/* Where a rank stands among the partners of its `index`-th partner. */
int bench_place_at_partner(const bench_point_t *point, int rank, int index);

bool bench_sends(const bench_point_t *point, int rank);
bool bench_receives(const bench_point_t *point, int rank);

#endif
