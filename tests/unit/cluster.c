#include "tests/unit/cluster.h"

#include "tests/unit/expect.h"

coll_gpu_topology_t topology;

void cluster_build(int nodes, int members, int gpus)
{
    coll_gpu_place_t *place = calloc((size_t)nodes * members, sizeof *place);

    EXPECT(place != NULL);
    for (int rank = 0; rank < nodes * members; rank++) {
        place[rank] = (coll_gpu_place_t){rank % nodes, .gpu = 1 + rank / nodes % gpus};
    }
    coll_gpu_topology_release(&topology);
    EXPECT(coll_gpu_topology_build(&topology, place, nodes * members));
    EXPECT(topology.nodes == nodes && topology.most_leaders == gpus);
    free(place);
}

static const coll_gpu_buffer_layout_t *describe(const coll_gpu_network_schedule_t *schedule,
                                                bool root, uint64_t bytes)
{
    static coll_gpu_buffer_layout_t *kinds[2];
    bool reads = root || !schedule->from_root;
    bool writes = root ? schedule != &coll_gpu_network_bcast : !schedule->to_root;
    bool gathers = !schedule->vector && !schedule->sums && !schedule->from_root;
    int blocks[COLL_GPU_SIDES] = {reads * (schedule->splits ? topology.ranks : 1),
                                  writes * (gathers ? topology.ranks : 1)};

    kinds[root] = kinds[root] != NULL ? kinds[root] : calloc(1, coll_gpu_buffer_layout_bytes(1));
    EXPECT(kinds[root] != NULL);
    for (int side = 0; side < COLL_GPU_SIDES; side++) {
        kinds[root]->side[side] = (coll_gpu_side_t){blocks[side], true, (int64_t)bytes};
        kinds[root]->block[0][side].bytes = bytes;
    }
    return kinds[root];
}

coll_gpu_route_t cluster_route(const coll_gpu_network_schedule_t *schedule, int node,
                               uint64_t bytes, const coll_gpu_buffer_layout_t **layout)
{
    int root = topology.ranks - 1;

    for (int member = 0; member < topology.members[node].count; member++) {
        layout[member] = describe(schedule, topology.members[node].rank[member] == root, bytes);
    }
    return (coll_gpu_route_t){schedule, &topology, layout, node, root, MIB, .grows = true};
}
