#include "ranks.h"

#include "../bench/fail.h"
#include "coll_gpu/util.h"

#include <mpi.h>
#include <stdlib.h>
#include <string.h>

int info_rank, info_ranks;

void info_ranks_open(void)
{
    MPI_Comm_rank(MPI_COMM_WORLD, &info_rank);
    MPI_Comm_size(MPI_COMM_WORLD, &info_ranks);
}

/* Returns every rank's item on rank 0, and NULL on the others. */
static void *collect(const void *item, size_t bytes)
{
    if (info_rank != 0) {
        MPI_Send(item, (int)bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
        return NULL;
    }
    char *all = bench_calloc((size_t)info_ranks, bytes);
    memcpy(all, item, bytes);
    for (int rank = 1; rank < info_ranks; rank++) {
        MPI_Recv(all + rank * bytes, (int)bytes, MPI_BYTE, rank, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    }
    return all;
}

void info_spread(void *data, size_t bytes)
{
    if (info_rank != 0) {
        MPI_Recv(data, (int)bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        return;
    }
    for (int rank = 1; rank < info_ranks; rank++) {
        MPI_Send(data, (int)bytes, MPI_BYTE, rank, 0, MPI_COMM_WORLD);
    }
}

int info_count(bool condition)
{
    bool *all = collect(&condition, sizeof condition);
    int count = 0;
    for (int rank = 0; all && rank < info_ranks; rank++) {
        count += all[rank];
    }
    free(all);
    info_spread(&count, sizeof count);
    return count;
}

static int select_node(const char *items, const uint64_t *nodes, uint64_t node, size_t bytes,
                       char *selected)
{
    int count = 0;
    for (int rank = 0; rank < info_ranks; rank++) {
        if (nodes[rank] == node) {
            memcpy(selected + count++ * bytes, items + rank * bytes, bytes);
        }
    }
    return count;
}

void *info_share_on_node(const void *item, size_t bytes, int *count)
{
    uint64_t node = coll_gpu_host_id();
    uint64_t *nodes = collect(&node, sizeof node);
    char *items = collect(item, bytes);
    char *selected = bench_calloc((size_t)info_ranks, bytes);

    if (nodes && items) {
        for (int rank = 1; rank < info_ranks; rank++) {
            *count = select_node(items, nodes, nodes[rank], bytes, selected);
            MPI_Send(selected, *count * (int)bytes, MPI_BYTE, rank, 0, MPI_COMM_WORLD);
        }
        *count = select_node(items, nodes, node, bytes, selected);
    } else {
        MPI_Status status;
        MPI_Recv(selected, info_ranks * (int)bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &status);
        MPI_Get_count(&status, MPI_BYTE, count);
        *count /= (int)bytes;
    }
    free(nodes);
    free(items);
    return selected;
}
