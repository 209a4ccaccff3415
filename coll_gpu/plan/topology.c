#include "coll_gpu/plan/topology.h"

#include "coll_gpu/util.h"

static int by_node_then_rank(const void *a, const void *b, void *places)
{
    const coll_gpu_place_t *place = places;
    int left = *(const int *)a;
    int right = *(const int *)b;

    if (place[left].node != place[right].node) {
        return place[left].node < place[right].node ? -1 : 1;
    }
    return left - right;
}

static int by_first_rank(const void *a, const void *b)
{
    return ((const coll_gpu_ranks_t *)a)->rank[0] - ((const coll_gpu_ranks_t *)b)->rank[0];
}

static void find_leaders(coll_gpu_ranks_t members, const coll_gpu_place_t *place,
                         coll_gpu_ranks_t *leaders)
{
    for (int i = 0; i < members.count; i++) {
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
    /* The lists of members and of leaders follow `node_of`. */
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

    int nodes = 1;
    for (int i = 1; i < ranks; i++) {
        nodes += place[sorted[i]].node != place[sorted[i - 1]].node;
    }
    topology->members = calloc(2 * (size_t)nodes, sizeof(coll_gpu_ranks_t));
    if (topology->members == NULL) {
        return false;
    }
    topology->leaders = topology->members + nodes;
    for (int i = 0; i < ranks; i++) {
        if (i == 0 || place[sorted[i]].node != place[sorted[i - 1]].node) {
            topology->members[topology->nodes++].rank = &sorted[i];
        }
        topology->members[topology->nodes - 1].count++;
    }
    qsort(topology->members, (size_t)nodes, sizeof(coll_gpu_ranks_t), by_first_rank);

    for (int node = 0; node < nodes; node++) {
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
