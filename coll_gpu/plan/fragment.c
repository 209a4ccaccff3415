#include "coll_gpu/plan/fragment.h"

#include "coll_gpu/util.h"

/* On many nodes a vector's window grows past the fragment, so that its chunks stay this long. */
#define SHORTEST_CHUNK 8192

static uint64_t window_unit(const coll_gpu_route_t *route)
{
    return (uint64_t)COLL_GPU_CHUNK_UNIT * (route->schedule->vector ? route->topology->nodes : 1);
}

/* How many blocks' windows a fragment sends, or receives, at most. */
static uint64_t breadth(const coll_gpu_route_t *route)
{
    const coll_gpu_network_schedule_t *schedule = route->schedule;
    uint64_t members = (uint64_t)route->topology->most_members;

    if (schedule->vector) {
        return 1;
    }
    if (!schedule->paired) {
        return members * (uint64_t)route->topology->nodes;
    }
    return schedule->splits && !schedule->from_root ? members * members : members;
}

static uint64_t widest_window(const coll_gpu_route_t *route, uint64_t size)
{
    if (!route->schedule->paired) {
        size = coll_gpu_max(size, (uint64_t)SHORTEST_CHUNK * route->topology->nodes);
    }
    return coll_gpu_round_up(coll_gpu_divide_up(size, breadth(route)), window_unit(route));
}

static uint64_t fragments_per_window(const coll_gpu_route_t *route)
{
    return route->schedule->paired ? (uint64_t)route->topology->nodes : 1;
}

uint64_t coll_gpu_route_scratch(const coll_gpu_route_t *route, uint64_t size)
{
    /* What goes out and what comes in; for a vector, the result too. */
    return (route->schedule->vector ? 3 : 2) * breadth(route) * widest_window(route, size);
}

/* Every leader of the widest node gets as many windows. */
void coll_gpu_route_cut(coll_gpu_route_t *route, uint64_t size, uint64_t largest)
{
    uint64_t windows = coll_gpu_round_up(coll_gpu_divide_up(largest, widest_window(route, size)),
                                         (uint64_t)route->topology->most_leaders);

    route->largest = largest;
    route->window = coll_gpu_round_up(coll_gpu_divide_up(largest, windows), window_unit(route));
    route->fragments = coll_gpu_divide_up(largest, route->window) * fragments_per_window(route);
}

int coll_gpu_route_leader(const coll_gpu_route_t *route, uint64_t number, int node)
{
    coll_gpu_ranks_t leaders = route->topology->leaders[node];
    uint64_t each = fragments_per_window(route);

    return leaders.rank[(number / each + number % each) % (uint64_t)leaders.count];
}

void coll_gpu_fragment_plan(coll_gpu_fragment_t *fragment, const coll_gpu_route_t *route,
                            uint64_t number)
{
    uint64_t each = fragments_per_window(route);

    fragment->route = route;
    fragment->members = route->topology->members[route->node];
    fragment->number = number;
    fragment->start = number / each * route->window;
    fragment->bytes = coll_gpu_min(route->window, route->largest - fragment->start);
    /* Two nodes are each other's partner, so that an in-place call can swap their blocks. */
    fragment->partner = (int)((number % each + each - (uint64_t)route->node % each) % each);
    coll_gpu_plan_clear(&fragment->plan);
    fragment->plan.layout = route->layout;
    route->schedule->plan(fragment);
}

void coll_gpu_fragment_read(coll_gpu_fragment_t *fragment, coll_gpu_ref_t ref)
{
    coll_gpu_plan_add_ref(&fragment->plan, ref, false);
}

void coll_gpu_fragment_write(coll_gpu_fragment_t *fragment, coll_gpu_ref_t ref)
{
    coll_gpu_plan_add_ref(&fragment->plan, ref, true);
}

void coll_gpu_fragment_close(coll_gpu_fragment_t *fragment, int stage, uint64_t bytes)
{
    coll_gpu_plan_t *plan = &fragment->plan;

    for (size_t i = plan->open.first_ref; i < plan->refs; i++) {
        if (plan->ref[i].side != COLL_GPU_STAGING) {
            plan->ref[i].offset = fragment->start;
            plan->mismatched |= coll_gpu_fragment_bytes(fragment, plan->ref[i]) != bytes;
        }
    }
    plan->open.stage = (uint8_t)stage;
    coll_gpu_plan_end_move(plan, COLL_GPU_FAN, plan->mismatched ? 0 : bytes);
}

static void add_message(coll_gpu_fragment_t *fragment, int node, coll_gpu_message_t message)
{
    if (message.bytes > 0 && node != fragment->route->node) {
        message.peer = coll_gpu_route_leader(fragment->route, fragment->number, node);
        coll_gpu_plan_add_message(&fragment->plan, message);
    }
}

void coll_gpu_fragment_send(coll_gpu_fragment_t *fragment, int stage, int node, uint64_t offset,
                            uint64_t bytes)
{
    add_message(fragment, node, (coll_gpu_message_t){stage, false, 0, offset, bytes});
}

void coll_gpu_fragment_receive(coll_gpu_fragment_t *fragment, int stage, int node, uint64_t offset,
                               uint64_t bytes)
{
    add_message(fragment, node, (coll_gpu_message_t){stage, true, 0, offset, bytes});
}

uint64_t coll_gpu_fragment_bytes(const coll_gpu_fragment_t *fragment, coll_gpu_ref_t block)
{
    uint64_t size = coll_gpu_plan_size(&fragment->plan, block);

    return coll_gpu_min(size - coll_gpu_min(size, fragment->start), fragment->route->window);
}
