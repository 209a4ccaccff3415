#include "coll_gpu/proto/network/agreement.h"

#include "coll_gpu/plan/fragment.h"

#include <inttypes.h>

/* A vector whose chunks would be shorter is quicker in the stock component's trees. */
#define SHORTEST_WORTHWHILE_CHUNK 2048
/* Ranks that take turns on a GPU each need one for every launch, but none to be staged. */
#define SHORTEST_APART_IN_TURNS (4 * COLL_GPU_MIB)
/* A message this long fills a network card, so nothing is gained by joining several. */
#define LONG_MESSAGE (UINT64_C(256) << 10)

/* The ranks find the greatest of each. Where all must be equal, that of the complement shows it. */
enum {
    REASON,
    LARGEST_BLOCK,
    NOT_SMALLEST_BLOCK,
    SIGNATURE,
    NOT_SIGNATURE,
    PINS,
    NEEDS_COPIES,
    WORDS
};

_Static_assert(WORDS == COLL_GPU_AGREEMENT_WORDS, "an agreement has these words");

/* Of what this rank sends to others and gets from them. Over all ranks they cancel in pairs. */
static uint64_t hash_blocks(const coll_gpu_task_t *task)
{
    const coll_gpu_network_schedule_t *schedule = task->call.collective->network;
    const coll_gpu_buffer_layout_t *layout = task->own.layout;
    uint64_t own = (uint64_t)task->team->members.rank;
    uint64_t parity = 0;

    for (int side = 0; side < COLL_GPU_SIDES; side++) {
        bool sends = side == COLL_GPU_SOURCE;
        bool only_root = sends ? schedule->to_root : schedule->from_root;

        for (int block = 0; block < layout->side[side].blocks; block++) {
            uint64_t peer = (uint64_t)(only_root ? task->call.root : block);
            uint64_t edge[] = {coll_gpu_buffer_layout_size(layout, side, block), sends ? own : peer,
                               sends ? peer : own};

            parity ^= peer != own && edge[0] > 0 ? coll_gpu_hash(edge, sizeof edge, 0) : 0;
        }
    }
    return parity;
}

/* Of the sizes that every rank lists. Each cancels the next rank's, if their lists are equal. */
static uint64_t hash_list(const coll_gpu_task_t *task)
{
    const coll_gpu_buffer_layout_t *layout = task->own.layout;
    int side = task->call.collective->network->sums ? COLL_GPU_SOURCE : COLL_GPU_TARGET;
    int own = task->team->members.rank;
    uint64_t list = 0;

    for (int block = 0; block < layout->side[side].blocks; block++) {
        uint64_t bytes = coll_gpu_buffer_layout_size(layout, side, block);

        list = coll_gpu_hash(&bytes, sizeof bytes, list);
    }
    uint64_t given = coll_gpu_buffer_layout_size(layout, COLL_GPU_SIDES - 1 - side, 0);
    uint64_t mine[] = {given - coll_gpu_buffer_layout_size(layout, side, own), (uint64_t)own};
    uint64_t next[] = {0, (uint64_t)((own + 1) % task->team->members.size)};

    return coll_gpu_hash(mine, sizeof mine, list) ^ coll_gpu_hash(next, sizeof next, list);
}

/* Empty messages are not sent, so a mismatch must be found before any that would lack its match. */
static uint64_t own_parity(const coll_gpu_task_t *task)
{
    coll_gpu_sizes_t sizes = task->call.collective->sizes;

    return sizes == COLL_GPU_VARYING  ? hash_blocks(task)
           : sizes == COLL_GPU_UNEVEN ? hash_list(task)
                                      : 0;
}

/* Where all blocks must be alike, the two sides of one rank may still differ. */
static uint64_t smallest_block(const coll_gpu_task_t *task)
{
    const coll_gpu_buffer_layout_t *layout = task->own.layout;
    uint64_t smallest = task->own.attributes.largest_block;

    for (int side = 0; side < COLL_GPU_SIDES; side++) {
        if (task->call.collective->sizes == COLL_GPU_EVEN && layout->side[side].blocks > 0) {
            smallest = coll_gpu_min(smallest, coll_gpu_buffer_layout_size(layout, side, 0));
        }
    }
    return smallest;
}

/* The schedule is left out, as it follows from the agreed size. */
static uint64_t own_signature(const coll_gpu_task_t *task)
{
    return coll_gpu_signature_word(coll_gpu_signature_of(&task->call, COLL_GPU_TOGETHER));
}

static bool is_alltoall(const coll_gpu_network_schedule_t *schedule)
{
    return schedule->splits && !schedule->from_root && !schedule->sums;
}

/*
 * Of a leader with its scratch memory on the device. The transport takes memory of that kind as it
 * is, but may take any other through the host.
 */
static bool allows_zero_copy(const coll_gpu_task_t *task)
{
    const coll_gpu_network_schedule_t *schedule = task->call.collective->network;
    const coll_gpu_buffer_layout_t *layout = task->own.layout;
    /* In place, an alltoall or a reduce_scatter would overwrite blocks that are yet to be sent. */
    bool can = !(layout->in_place && schedule->splits && !schedule->from_root);

    /* A message would overwrite the padding of a reduction's elements. */
    can &= !coll_gpu_element_is_padded(task->call.arithmetic.element);
    for (int i = 0; i < COLL_GPU_BUFFERS; i++) {
        can &= task->memory[i].bytes == 0 ||
               (task->memory[i].allocator == COLL_GPU_FROM_DEVICE && task->memory[i].exportable);
    }
    for (int side = 0; side < COLL_GPU_SIDES; side++) {
        for (int row = 0; can && row < coll_gpu_side_rows(&layout->side[side]); row++) {
            can = coll_gpu_pattern_is_contiguous(&layout->block[row][side].pattern);
        }
    }
    return can && (!is_alltoall(schedule) || coll_gpu_network_need_apart(task->network));
}

void coll_gpu_agreement_begin(const coll_gpu_task_t *task)
{
    const coll_gpu_staging_t *scratch = ((const coll_gpu_pipeline_t *)task->state)->scratch;
    coll_gpu_reason_t reason = task->own.attributes.reason;
    bool described = reason == COLL_GPU_NO_REASON;
    bool on_device = scratch != NULL && scratch->context != NULL; /* only a leader has any */
    uint64_t largest = task->own.attributes.largest_block;

    task->network->agreement[0] = (coll_gpu_agreement_t){
        .greatest = {[REASON] = reason,
                     [LARGEST_BLOCK] = largest,
                     [NOT_SMALLEST_BLOCK] = ~(described ? smallest_block(task) : largest),
                     [SIGNATURE] = own_signature(task),
                     [NOT_SIGNATURE] = ~own_signature(task),
                     [PINS] = scratch != NULL && !on_device,
                     [NEEDS_COPIES] = !(described && on_device && allows_zero_copy(task))},
        .parity = described ? own_parity(task) : 0};
}

/* The agreement has the greatest and the least signature, and one of them is not this rank's. */
static void explain_signature(const coll_gpu_task_t *task, const coll_gpu_agreement_t *agreement)
{
    int word = agreement->greatest[SIGNATURE] != own_signature(task) ? SIGNATURE : NOT_SIGNATURE;
    uint64_t bits = word == SIGNATURE ? agreement->greatest[word] : ~agreement->greatest[word];
    coll_gpu_signature_t theirs;

    memcpy(&theirs, &bits, sizeof theirs);
    coll_gpu_explain_difference(task->team->comm, &task->call, agreement->holder[word], theirs);
}

static bool is_worthwhile(const coll_gpu_task_t *task, const coll_gpu_topology_t *topology,
                          uint64_t largest)
{
    uint64_t chunks = coll_gpu_min(topology->nodes, topology->widest_group[0]);
    bool has_long_chunks = !task->call.collective->network->vector ||
                           largest >= SHORTEST_WORTHWHILE_CHUNK * chunks * topology->most_leaders;

    return coll_gpu_must_reproduce(&task->team->settings, &task->call) ||
           (task->algorithm->bin == COLL_GPU_LARGE && has_long_chunks);
}

static coll_gpu_reason_t find_reason(const coll_gpu_task_t *task,
                                     const coll_gpu_agreement_t *agreement)
{
    const uint64_t *greatest = agreement->greatest;
    uint64_t smallest = ~greatest[NOT_SMALLEST_BLOCK];

    /* A call with host buffers is for the stock component to judge. */
    if (greatest[REASON] != COLL_GPU_HOST_BUFFER &&
        greatest[SIGNATURE] != ~greatest[NOT_SIGNATURE]) {
        explain_signature(task, agreement);
        return COLL_GPU_MISMATCHED_CALLS;
    }
    if (greatest[REASON] != COLL_GPU_NO_REASON) {
        return (coll_gpu_reason_t)greatest[REASON];
    }
    if (task->call.collective->sizes != COLL_GPU_VARYING && greatest[LARGEST_BLOCK] != smallest) {
        coll_gpu_task_log(task,
                          "a block has %" PRIu64 " bytes on rank %d and %" PRIu64
                          " on rank %d. Their counts and datatypes must give the same size.",
                          smallest, agreement->holder[NOT_SMALLEST_BLOCK], greatest[LARGEST_BLOCK],
                          agreement->holder[LARGEST_BLOCK]);
        return COLL_GPU_MISMATCHED_SIZES;
    }
    if (agreement->parity != 0) {
        coll_gpu_task_log(task, "some block's sender and receiver differ on its size. Their counts "
                                "and datatypes must give the same.");
        return COLL_GPU_MISMATCHED_SIZES;
    }
    return COLL_GPU_NO_REASON;
}

coll_gpu_status_t coll_gpu_agreement_conclude(coll_gpu_task_t *task,
                                              const coll_gpu_topology_t *topology,
                                              uint64_t *largest_block)
{
    const coll_gpu_agreement_t *agreement = &task->network->agreement[0];
    coll_gpu_reason_t reason = find_reason(task, agreement);

    *largest_block = agreement->greatest[LARGEST_BLOCK];
    if (reason == COLL_GPU_NO_REASON || coll_gpu_is_of_mapping(reason)) {
        task->algorithm = coll_gpu_algorithm_for(&task->team->settings, &task->call, COLL_GPU_NODES,
                                                 *largest_block);
    }
    if (reason == COLL_GPU_NO_REASON && *largest_block > 0 &&
        !is_worthwhile(task, topology, *largest_block)) {
        reason = COLL_GPU_SEVERAL_NODES;
    }
    return reason == COLL_GPU_NO_REASON ? COLL_GPU_DONE : coll_gpu_task_give_up(task, reason);
}

/* A sum apart has another tree than that of the same call on other memory. */
bool coll_gpu_agreement_suits_apart(const coll_gpu_task_t *task, uint64_t largest_block)
{
    const coll_gpu_topology_t *hosts = &task->network->topology;

    return task->algorithm->bin == COLL_GPU_LARGE &&
           !coll_gpu_must_reproduce(&task->team->settings, &task->call) &&
           (hosts->most_leaders == hosts->most_members || largest_block >= SHORTEST_APART_IN_TURNS);
}

bool coll_gpu_agreement_is_on_device(const coll_gpu_task_t *task)
{
    return task->network->agreement[0].greatest[PINS] == 0;
}

/* Copies pay where they reach a node's ranks at once, or join blocks into one message or chunk. */
bool coll_gpu_agreement_is_zero_copy(const coll_gpu_task_t *task,
                                     const coll_gpu_topology_t *topology, uint64_t largest_block)
{
    const coll_gpu_network_schedule_t *schedule = task->call.collective->network;

    if (task->network->agreement[0].greatest[NEEDS_COPIES] != 0) {
        return false;
    }
    if (topology->most_members > 1) {
        return is_alltoall(schedule) && largest_block >= LONG_MESSAGE;
    }
    if (schedule->vector || schedule->from_root || schedule->to_root || is_alltoall(schedule)) {
        return true;
    }
    return topology->nodes <= (schedule->sums ? topology->widest_group[0] : COLL_GPU_WIDEST_GROUP);
}
