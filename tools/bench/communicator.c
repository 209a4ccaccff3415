#include "communicator.h"

#include "partner.h"

#include <stdio.h>
#include <string.h>

bench_communicators_t bench_communicators_over(MPI_Comm base, CUstream stream)
{
    return (bench_communicators_t){.base = base,
                                   .ring = MPI_COMM_NULL,
                                   .inter = MPI_COMM_NULL,
                                   .stream = stream,
                                   .ordered_base = MPI_COMM_NULL,
                                   .ordered_ring = MPI_COMM_NULL};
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

static MPI_Comm unordered(bench_communicators_t *all, const bench_point_t *point)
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

static void order_on_stream(MPI_Comm parent, CUstream stream, MPI_Comm *ordered)
{
    char handle[32];
    snprintf(handle, sizeof handle, "%p", (void *)stream);
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "coll_gpu_stream", handle);
    MPI_Comm_dup_with_info(parent, info, ordered);
    MPI_Info_free(&info);
}

MPI_Comm bench_communicator_for(bench_communicators_t *all, const bench_point_t *point)
{
    MPI_Comm parent = unordered(all, point);
    if (!bench_loop_is_ordered(point->loop)) {
        return parent;
    }
    MPI_Comm *ordered = parent == all->base ? &all->ordered_base : &all->ordered_ring;
    if (*ordered == MPI_COMM_NULL) {
        order_on_stream(parent, all->stream, ordered);
    }
    return *ordered;
}

void bench_communicators_free(bench_communicators_t *all)
{
    MPI_Comm *made[] = {&all->ordered_ring, &all->ordered_base, &all->ring, &all->inter};
    for (size_t i = 0; i < sizeof made / sizeof *made; i++) {
        if (*made[i] != MPI_COMM_NULL) {
            MPI_Comm_free(made[i]);
        }
    }
}

bench_stream_mode_t bench_stream_mode(MPI_Comm comm)
{
    char mode[32];
    int found;
    MPI_Info info;
    MPI_Comm_get_info(comm, &info);
#if MPI_VERSION >= 4
    MPI_Info_get_string(info, "coll_gpu_stream_mode", &(int){sizeof mode}, mode, &found);
#else
    MPI_Info_get(info, "coll_gpu_stream_mode", sizeof mode - 1, mode, &found);
#endif
    MPI_Info_free(&info);
    if (!found) {
        return BENCH_UNORDERED;
    }
    return strcmp(mode, "enqueued") == 0 ? BENCH_ENQUEUED : BENCH_SYNCHRONOUS;
}
