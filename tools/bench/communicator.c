#include "communicator.h"

#include "partner.h"

bench_communicators_t bench_communicators_over(MPI_Comm base)
{
    return (bench_communicators_t){.base = base, .ring = MPI_COMM_NULL, .inter = MPI_COMM_NULL};
}

static void create_ring(MPI_Comm base, int ranks, int rank, MPI_Comm *ring)
{
    if (bench_ring_degree(ranks) == 2) {
        MPI_Cart_create(base, 1, &ranks, (int[]){true}, false, ring);
        return;
    }
    int other = bench_ring_neighbor(ranks, rank, 0), weight = 1;
    MPI_Dist_graph_create_adjacent(base, 1, &other, &weight, 1, &other, &weight, MPI_INFO_NULL,
                                   false, ring);
}

static void join_halves(MPI_Comm base, const bench_point_t *point, int rank, MPI_Comm *inter)
{
    MPI_Comm half;
    MPI_Comm_split(base, bench_in_upper_half(point->ranks, rank), rank, &half);
    MPI_Intercomm_create(half, 0, base, bench_partner(point, rank, 0), 0, inter);
    MPI_Comm_free(&half);
}

MPI_Comm bench_communicator_for(bench_communicators_t *all, const bench_point_t *point)
{
    int rank;
    MPI_Comm_rank(all->base, &rank);
    if (point->communicator == BENCH_INTER) {
        if (all->inter == MPI_COMM_NULL) {
            join_halves(all->base, point, rank, &all->inter);
        }
        return all->inter;
    }
    if (bench_shapes[point->collective].neighborhood) {
        if (all->ring == MPI_COMM_NULL) {
            create_ring(all->base, point->ranks, rank, &all->ring);
        }
        return all->ring;
    }
    return all->base;
}

void bench_communicators_free(bench_communicators_t *all)
{
    if (all->ring != MPI_COMM_NULL) {
        MPI_Comm_free(&all->ring);
    }
    if (all->inter != MPI_COMM_NULL) {
        MPI_Comm_free(&all->inter);
    }
}
