#include "coll_gpu/network/parcel.h"

#include "coll_gpu/util.h"

/* On many nodes a vector's window grows past the fragment, so that its chunks stay this long. */
#define SHORTEST_CHUNK 8192

static uint64_t window_unit(const coll_gpu_journey_t *journey)
{
    return (uint64_t)COLL_GPU_CHUNK_UNIT *
           (journey->crossing->vector ? journey->topology->nodes : 1);
}

/* How many blocks' windows a parcel sends, or receives, at most. */
static uint64_t breadth(const coll_gpu_journey_t *journey)
{
    const coll_gpu_crossing_t *crossing = journey->crossing;
    uint64_t members = (uint64_t)journey->topology->most_members;

    if (crossing->vector) {
        return 1;
    }
    if (!crossing->paired) {
        return members * (uint64_t)journey->topology->nodes;
    }
    return crossing->splits && !crossing->from_root ? members * members : members;
}

static uint64_t widest_window(const coll_gpu_journey_t *journey, uint64_t fragment)
{
    if (!journey->crossing->paired) {
        fragment = coll_gpu_max(fragment, (uint64_t)SHORTEST_CHUNK * journey->topology->nodes);
    }
    return coll_gpu_round_up(coll_gpu_divide_up(fragment, breadth(journey)), window_unit(journey));
}

static uint64_t parcels_per_window(const coll_gpu_journey_t *journey)
{
    return journey->crossing->paired ? (uint64_t)journey->topology->nodes : 1;
}

uint64_t coll_gpu_journey_scratch(const coll_gpu_journey_t *journey, uint64_t fragment)
{
    /* What goes out and what comes in; for a vector, the result too. */
    return (journey->crossing->vector ? 3 : 2) * breadth(journey) *
           widest_window(journey, fragment);
}

/* Every carrier of the widest node gets as many windows. */
void coll_gpu_journey_cut(coll_gpu_journey_t *journey, uint64_t fragment, uint64_t largest)
{
    uint64_t windows =
        coll_gpu_round_up(coll_gpu_divide_up(largest, widest_window(journey, fragment)),
                          (uint64_t)journey->topology->most_carriers);

    journey->largest = largest;
    journey->window = coll_gpu_round_up(coll_gpu_divide_up(largest, windows), window_unit(journey));
    journey->parcels = coll_gpu_divide_up(largest, journey->window) * parcels_per_window(journey);
}

int coll_gpu_journey_carrier(const coll_gpu_journey_t *journey, uint64_t number, int node)
{
    coll_gpu_ranks_t carriers = journey->topology->carriers[node];
    uint64_t each = parcels_per_window(journey);

    return carriers.rank[(number / each + number % each) % (uint64_t)carriers.count];
}

void coll_gpu_parcel_plan(coll_gpu_parcel_t *parcel, const coll_gpu_journey_t *journey,
                          uint64_t number)
{
    uint64_t each = parcels_per_window(journey);

    parcel->journey = journey;
    parcel->number = number;
    parcel->start = number / each * journey->window;
    /* Two nodes are each other's partner, so that an in-place call can swap their blocks. */
    parcel->partner = (int)((number % each + each - (uint64_t)journey->node % each) % each);
    parcel->tasks = parcel->spots = parcel->messages = 0;
    parcel->out_of_memory = parcel->mismatched = false;
    parcel->open = (coll_gpu_task_t){0};
    journey->crossing->plan(parcel);
}

void coll_gpu_parcel_release(coll_gpu_parcel_t *parcel)
{
    free(parcel->task);
    free(parcel->spot);
    free(parcel->message);
}

static void add_spot(coll_gpu_parcel_t *parcel, coll_gpu_spot_t spot, int *count)
{
    coll_gpu_spot_t *spots =
        coll_gpu_grow(parcel->spot, parcel->spots, sizeof *spots, &parcel->spot_capacity);

    parcel->out_of_memory |= spots == NULL;
    if (spots != NULL) {
        spots[parcel->spots++] = spot;
        parcel->spot = spots;
        ++*count;
    }
}

void coll_gpu_parcel_read(coll_gpu_parcel_t *parcel, coll_gpu_spot_t spot)
{
    add_spot(parcel, spot, &parcel->open.sources);
}

void coll_gpu_parcel_write(coll_gpu_parcel_t *parcel, coll_gpu_spot_t spot)
{
    add_spot(parcel, spot, &parcel->open.targets);
}

void coll_gpu_parcel_close(coll_gpu_parcel_t *parcel, int leg, uint64_t bytes)
{
    coll_gpu_task_t task = parcel->open;
    coll_gpu_task_t *tasks = NULL;

    for (size_t i = task.first_spot; i < parcel->spots; i++) {
        parcel->mismatched |= parcel->spot[i].member != COLL_GPU_SCRATCH &&
                              coll_gpu_parcel_bytes(parcel, parcel->spot[i]) != bytes;
    }
    if (bytes > 0 && task.targets > 0 && !parcel->mismatched) {
        tasks = coll_gpu_grow(parcel->task, parcel->tasks, sizeof *tasks, &parcel->task_capacity);
        parcel->out_of_memory |= tasks == NULL;
    }
    if (tasks != NULL) {
        task.leg = leg;
        task.bytes = bytes;
        tasks[parcel->tasks++] = task;
        parcel->task = tasks;
    } else {
        parcel->spots = task.first_spot;
    }
    parcel->open = (coll_gpu_task_t){.first_spot = parcel->spots};
}

static void add_message(coll_gpu_parcel_t *parcel, int node, coll_gpu_message_t message)
{
    if (message.bytes == 0 || node == parcel->journey->node) {
        return;
    }
    coll_gpu_message_t *messages = coll_gpu_grow(parcel->message, parcel->messages,
                                                 sizeof *messages, &parcel->message_capacity);
    parcel->out_of_memory |= messages == NULL;
    if (messages != NULL) {
        message.peer = coll_gpu_journey_carrier(parcel->journey, parcel->number, node);
        messages[parcel->messages++] = message;
        parcel->message = messages;
    }
}

void coll_gpu_parcel_send(coll_gpu_parcel_t *parcel, int leg, int node, uint64_t offset,
                          uint64_t bytes)
{
    add_message(parcel, node, (coll_gpu_message_t){leg, false, 0, offset, bytes});
}

void coll_gpu_parcel_receive(coll_gpu_parcel_t *parcel, int leg, int node, uint64_t offset,
                             uint64_t bytes)
{
    add_message(parcel, node, (coll_gpu_message_t){leg, true, 0, offset, bytes});
}

coll_gpu_spot_t coll_gpu_parcel_window(const coll_gpu_parcel_t *parcel, int member, int side,
                                       int block)
{
    return (coll_gpu_spot_t){member, side, block, parcel->start};
}

uint64_t coll_gpu_parcel_bytes(const coll_gpu_parcel_t *parcel, coll_gpu_spot_t window)
{
    uint64_t size =
        coll_gpu_party_size(parcel->journey->party[window.member], window.side, window.block);

    return coll_gpu_min(size - coll_gpu_min(size, window.offset), parcel->journey->window);
}
