#include "coll_gpu/plan/topology.h"

#include "coll_gpu/util.h"

static int compare(uint64_t left, uint64_t right)
{
    return (left > right) - (left < right);
}

static int by_node(const coll_gpu_place_t *place, int a, int b)
{
    if (place == NULL) {
        return a - b;
    }
    return place[a].host != place[b].host ? compare(place[a].host, place[b].host)
                                          : compare(place[a].part, place[b].part);
}

static int by_node_then_rank(const void *a, const void *b, void *place)
{
    int order = by_node(place, *(const int *)a, *(const int *)b);

    return order != 0 ? order : *(const int *)a - *(const int *)b;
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

/*
 * Of several levels the lowest has narrow groups, so that a fragment of long messages is short.
 * Where all hosts are split alike, each is such a group, and most bytes stay inside it.
 */
static int find_widest_group(const coll_gpu_topology_t *topology, const coll_gpu_place_t *place)
{
    int usual = COLL_GPU_WIDEST_GROUP / (topology->nodes > COLL_GPU_WIDEST_GROUP ? 2 : 1);
    int parts = 0;

    for (int node = 1; node <= topology->nodes; node++) {
        bool ends_host =
            node == topology->nodes || place[topology->members[node].rank[0]].host !=
                                           place[topology->members[node - 1].rank[0]].host;

        parts = parts == 0 && ends_host ? node : parts;
        if (parts > 0 && ends_host != (node % parts == 0)) {
            return usual;
        }
    }
    return parts > 1 && parts <= COLL_GPU_WIDEST_GROUP ? parts : usual;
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
        nodes += by_node(place, sorted[i], sorted[i - 1]) != 0;
    }
    if ((topology->members = calloc(2 * nodes, sizeof(coll_gpu_ranks_t))) == NULL) {
        coll_gpu_topology_release(topology);
        return false;
    }
    topology->leaders = topology->members + nodes;
    for (int i = 0; i < ranks; i++) {
        if (i == 0 || by_node(place, sorted[i], sorted[i - 1]) != 0) {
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
    topology->widest_group[0] = place != NULL ? find_widest_group(topology, place) : ranks;
    topology->widest_group[1] = COLL_GPU_WIDEST_GROUP;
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
