#include "coll_gpu/plan/topology.h"

#include "coll_gpu/util.h"

static uint64_t node_at(const coll_gpu_place_t *place, int rank)
{
    return place != NULL ? place[rank].node : (uint64_t)rank;
}

static int by_node_then_rank(const void *a, const void *b, void *place)
{
    uint64_t left = node_at(place, *(const int *)a);
    uint64_t right = node_at(place, *(const int *)b);

    return left != right ? (left > right) - (left < right) : *(const int *)a - *(const int *)b;
}

static int by_first_rank(const void *a, const void *b)
{
    return ((const coll_gpu_ranks_t *)a)->rank[0] - ((const coll_gpu_ranks_t *)b)->rank[0];
}

static void find_leaders(coll_gpu_ranks_t members, const coll_gpu_place_t *place,
                         coll_gpu_ranks_t *leaders)
{
    for (int i = 0; place != NULL && i < members.count; i++) {
        uint64_t gpu = place[members.rank[i]].gpu;
        bool first = gpu != 0;

        for (int c = 0; c < leaders->count; c++) {
            first &= place[leaders->rank[c]].gpu != gpu;
        }
        if (first) {
            leaders->rank[leaders->count++] = members.rank[i];
        }
    }
    if (leaders->count == 0) {
        leaders->rank[leaders->count++] = members.rank[0];
    }
}

bool coll_gpu_topology_build(coll_gpu_topology_t *topology, const coll_gpu_place_t *place,
                             int ranks)
{
    /* The ranks of the members and of the leaders follow `node_of`. */
    *topology =
        (coll_gpu_topology_t){.ranks = ranks, .node_of = calloc(3 * (size_t)ranks, sizeof(int))};
    if (topology->node_of == NULL) {
        return false;
    }
    int *sorted = topology->node_of + ranks;
    for (int rank = 0; rank < ranks; rank++) {
        sorted[rank] = rank;
    }
    qsort_r(sorted, (size_t)ranks, sizeof *sorted, by_node_then_rank, (void *)place);

    size_t nodes = 1;
    for (int i = 1; i < ranks; i++) {
        nodes += node_at(place, sorted[i]) != node_at(place, sorted[i - 1]);
    }
    if ((topology->members = calloc(2 * nodes, sizeof(coll_gpu_ranks_t))) == NULL) {
        coll_gpu_topology_release(topology);
        return false;
    }
    topology->leaders = topology->members + nodes;
    for (int i = 0; i < ranks; i++) {
        if (i == 0 || node_at(place, sorted[i]) != node_at(place, sorted[i - 1])) {
            topology->members[topology->nodes++].rank = &sorted[i];
        }
        topology->members[topology->nodes - 1].count++;
    }
    qsort(topology->members, (size_t)topology->nodes, sizeof(coll_gpu_ranks_t), by_first_rank);

    for (int node = 0; node < topology->nodes; node++) {
        coll_gpu_ranks_t members = topology->members[node];

        for (int i = 0; i < members.count; i++) {
            topology->node_of[members.rank[i]] = node;
        }
        topology->leaders[node].rank = members.rank + ranks;
        find_leaders(members, place, &topology->leaders[node]);
        topology->most_members = (int)coll_gpu_max(topology->most_members, members.count);
        topology->most_leaders =
            (int)coll_gpu_max(topology->most_leaders, topology->leaders[node].count);
    }
    return true;
}

void coll_gpu_topology_release(coll_gpu_topology_t *topology)
{
    free(topology->node_of);
    free(topology->members);
    *topology = (coll_gpu_topology_t){0};
}

int coll_gpu_ranks_find(coll_gpu_ranks_t ranks, int rank)
{
    int index = ranks.count - 1;

    while (index >= 0 && ranks.rank[index] != rank) {
        index--;
    }
    return index;
}
