/*
 * The shape in which each rank is a node, and each block is one message between the ranks' own
 * buffers. In lane k a rank sends to the k-th rank after it, and receives from the k-th before it.
 * So lane 0 is its own block, which the GPU copies meanwhile.
 */
#include "coll_gpu/plan/schedules.h"

static int partner_in(const coll_gpu_route_t *route, int lane, int side)
{
    int ranks = route->topology->nodes;

    return (route->node + (side == COLL_GPU_SOURCE ? lane : ranks - lane)) % ranks;
}

static coll_gpu_ref_t block_in(const coll_gpu_route_t *route, int lane, int side)
{
    int partner = partner_in(route, lane, side);

    return side == COLL_GPU_SOURCE
               ? COLL_GPU_SOURCE_OF(0, route->schedule->splits ? partner : 0)
               : COLL_GPU_TARGET_OF(0, route->schedule->from_root ? 0 : partner);
}

static uint64_t bytes_in(const coll_gpu_route_t *route, int lane, int side)
{
    bool only_root =
        side == COLL_GPU_SOURCE ? route->schedule->to_root : route->schedule->from_root;

    /* A root that scatters in place has no target. */
    if ((only_root && partner_in(route, lane, side) != route->root) ||
        (lane == 0 && route->layout[0]->side[COLL_GPU_TARGET].blocks == 0)) {
        return 0;
    }
    return coll_gpu_buffer_layout_size(route->layout[0], side, block_in(route, lane, side).block);
}

static void cut(coll_gpu_route_t *route)
{
    route->stages = 2;
    route->first_late = 1;
    for (int lane = 0; lane < route->topology->nodes; lane++) {
        coll_gpu_route_add_lane(route, lane,
                                bytes_in(route, lane, COLL_GPU_SOURCE) > 0 ||
                                    bytes_in(route, lane, COLL_GPU_TARGET) > 0);
    }
}

static void plan(coll_gpu_fragment_t *fragment)
{
    const coll_gpu_route_t *route = fragment->route;
    int lane = fragment->lane.number;

    if (lane == 0) {
        coll_gpu_fragment_read(fragment, block_in(route, lane, COLL_GPU_SOURCE));
        coll_gpu_fragment_write(fragment, block_in(route, lane, COLL_GPU_TARGET));
        coll_gpu_fragment_close(fragment, 1, bytes_in(route, lane, COLL_GPU_TARGET));
        return;
    }
    for (int side = 0; side < COLL_GPU_SIDES; side++) {
        (side == COLL_GPU_SOURCE ? coll_gpu_fragment_send : coll_gpu_fragment_receive)(
            fragment, 0, partner_in(route, lane, side), block_in(route, lane, side),
            bytes_in(route, lane, side));
    }
}

const coll_gpu_network_shape_t coll_gpu_network_linear = {.cut = cut, .plan = plan};
