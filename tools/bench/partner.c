#include "partner.h"

bool bench_in_upper_half(int ranks, int rank)
{
    return rank >= ranks / 2;
}

int bench_ring_degree(int ranks)
{
    return ranks > 2 ? 2 : 1;
}

int bench_ring_neighbor(int ranks, int rank, int index)
{
    return (rank + (index == 0 ? ranks - 1 : 1)) % ranks;
}

static bool is_on_ring(const bench_point_t *point)
{
    return bench_shapes[point->collective].neighborhood || bench_layout_is_halo(point->layout);
}

/* The partners of a rank that is on no ring. */
static bench_range_t remote_group(const bench_point_t *point, int rank)
{
    int half = point->ranks / 2;
    if (point->communicator == BENCH_WORLD) {
        return (bench_range_t){0, point->ranks};
    }
    return bench_in_upper_half(point->ranks, rank) ? (bench_range_t){0, half}
                                                   : (bench_range_t){half, point->ranks - half};
}

int bench_partner_count(const bench_point_t *point, int rank)
{
    return is_on_ring(point) ? bench_ring_degree(point->ranks) : remote_group(point, rank).count;
}

int bench_partner(const bench_point_t *point, int rank, int index)
{
    return is_on_ring(point) ? bench_ring_neighbor(point->ranks, rank, index)
                             : remote_group(point, rank).first + index;
}

int bench_place_at_partner(const bench_point_t *point, int rank, int index)
{
    return is_on_ring(point) ? bench_ring_degree(point->ranks) - 1 - index
                             : rank - remote_group(point, bench_partner(point, rank, index)).first;
}

/* Of an intercommunicator's lower half, only the root takes part in a call that has one. */
static bool takes_part(const bench_point_t *point, bench_party_t own, bench_party_t other, int rank)
{
    if (point->communicator == BENCH_INTER && other == BENCH_ROOT) {
        return bench_in_upper_half(point->ranks, rank);
    }
    return bench_party_has(own, point->ranks, rank);
}

bool bench_sends(const bench_point_t *point, int rank)
{
    const bench_shape_t *shape = &bench_shapes[point->collective];
    return takes_part(point, shape->senders, shape->receivers, rank);
}

bool bench_receives(const bench_point_t *point, int rank)
{
    const bench_shape_t *shape = &bench_shapes[point->collective];
    return takes_part(point, shape->receivers, shape->senders, rank);
}
