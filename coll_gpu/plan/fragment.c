#include "coll_gpu/plan/fragment.h"

#include "coll_gpu/plan/schedules.h"
#include "coll_gpu/util.h"

/* What a network card sends in the time of a tree's second hop, in units of the route's size. */
#define SENT_IN_HOP 2

/* Sums need their tree. A bcast's spares the root all copies but one, for another hop. */
static const coll_gpu_network_shape_t *shape_of(const coll_gpu_route_t *route)
{
    const coll_gpu_network_schedule_t *schedule = route->schedule;
    uint64_t spared = route->largest * (uint64_t)(route->topology->nodes - 2);
    bool keeps_tree = schedule->sums || (schedule->vector && spared > SENT_IN_HOP * route->size);

    return route->zero_copy && !keeps_tree ? &coll_gpu_network_linear : schedule->shape;
}

void coll_gpu_route_cut(coll_gpu_route_t *route, uint64_t largest)
{
    route->largest = largest;
    route->window = route->scratch = 0;
    route->head = route->lanes = 0;
    shape_of(route)->cut(route);
}

static void enqueue(coll_gpu_route_t *route, coll_gpu_lane_t lane)
{
    if (lane.window < lane.windows) {
        route->lane[(route->head + route->lanes++) % route->topology->nodes] = lane;
    }
}

void coll_gpu_route_add_lane(coll_gpu_route_t *route, int number, uint64_t windows)
{
    enqueue(route, (coll_gpu_lane_t){number, 0, windows});
}

bool coll_gpu_route_next(coll_gpu_route_t *route, coll_gpu_lane_t *lane)
{
    if (route->lanes == 0) {
        return false;
    }
    *lane = route->lane[route->head];
    route->head = (route->head + 1) % route->topology->nodes;
    route->lanes--;
    enqueue(route, (coll_gpu_lane_t){lane->number, lane->window + 1, lane->windows});
    return true;
}

/*
 * Each fragment costs its launches and messages, and the pipeline is idle for about the length of
 * one. The sum is least where their number and their length both grow as the root of the bytes.
 */
uint64_t coll_gpu_count_windows(uint64_t bytes, uint64_t leaders, uint64_t shortest,
                                uint64_t longest)
{
    uint64_t share = coll_gpu_divide_up(bytes, leaders);
    uint64_t each = coll_gpu_divide_up(share, longest);

    while ((each + 1) * (each + 1) <= share / shortest) {
        each++;
    }
    return each * leaders;
}

/* Lanes that have the same windows go to one leader, in order: in place they overlap. */
int coll_gpu_route_leader(const coll_gpu_route_t *route, coll_gpu_lane_t lane, int node)
{
    coll_gpu_ranks_t leaders = route->topology->leaders[node];
    uint64_t turn = lane.window + (route->window == 0 ? (uint64_t)lane.number : 0);

    return leaders.rank[turn % (uint64_t)leaders.count];
}

void coll_gpu_fragment_plan(coll_gpu_fragment_t *fragment, const coll_gpu_route_t *route,
                            coll_gpu_lane_t lane)
{
    fragment->route = route;
    fragment->members = route->topology->members[route->node];
    fragment->lane = lane;
    coll_gpu_plan_clear(&fragment->plan);
    fragment->plan.layout = route->layout;
    shape_of(route)->plan(fragment);
}

static uint64_t window_of(const coll_gpu_fragment_t *fragment, uint64_t size)
{
    return fragment->route->window != 0
               ? fragment->route->window
               : coll_gpu_round_up(coll_gpu_divide_up(size, fragment->lane.windows),
                                   COLL_GPU_CHUNK_UNIT);
}

uint64_t coll_gpu_fragment_bytes(const coll_gpu_fragment_t *fragment, uint64_t size)
{
    uint64_t window = window_of(fragment, size);

    return coll_gpu_min(size - coll_gpu_min(size, fragment->lane.window * window), window);
}

void coll_gpu_fragment_read(coll_gpu_fragment_t *fragment, coll_gpu_ref_t ref)
{
    coll_gpu_plan_add_ref(&fragment->plan, ref, false);
}

void coll_gpu_fragment_write(coll_gpu_fragment_t *fragment, coll_gpu_ref_t ref)
{
    coll_gpu_plan_add_ref(&fragment->plan, ref, true);
}

static uint64_t window_offset(const coll_gpu_fragment_t *fragment, coll_gpu_ref_t ref)
{
    return fragment->lane.window * window_of(fragment, coll_gpu_plan_size(&fragment->plan, ref));
}

void coll_gpu_fragment_close(coll_gpu_fragment_t *fragment, int stage, uint64_t bytes)
{
    coll_gpu_plan_t *plan = &fragment->plan;
    /* A zero-copy vector moves by chunks, not windows. The agreement has checked its size. */
    bool is_partial = fragment->route->zero_copy && fragment->route->schedule->vector;

    for (size_t i = plan->open.first_ref; i < plan->refs; i++) {
        if (plan->ref[i].side != COLL_GPU_STAGING) {
            uint64_t size = coll_gpu_plan_size(plan, plan->ref[i]);

            plan->ref[i].offset += window_offset(fragment, plan->ref[i]);
            plan->mismatched |= !is_partial && coll_gpu_fragment_bytes(fragment, size) != bytes;
        }
    }
    plan->open.stage = (uint8_t)stage;
    coll_gpu_plan_end_move(plan, COLL_GPU_FAN, plan->mismatched ? 0 : bytes);
}

static void add_message(coll_gpu_fragment_t *fragment, int node, coll_gpu_message_t message)
{
    if (message.bytes > 0 && node != fragment->route->node) {
        message.peer = coll_gpu_route_leader(fragment->route, fragment->lane, node);
        if (message.ref.side != COLL_GPU_STAGING) {
            message.ref.offset += window_offset(fragment, message.ref);
        }
        coll_gpu_plan_add_message(&fragment->plan, message);
    }
}

void coll_gpu_fragment_send(coll_gpu_fragment_t *fragment, int stage, int node, coll_gpu_ref_t ref,
                            uint64_t bytes)
{
    add_message(fragment, node, (coll_gpu_message_t){stage, false, 0, ref, bytes});
}

void coll_gpu_fragment_receive(coll_gpu_fragment_t *fragment, int stage, int node,
                               coll_gpu_ref_t ref, uint64_t bytes)
{
    add_message(fragment, node, (coll_gpu_message_t){stage, true, 0, ref, bytes});
}
