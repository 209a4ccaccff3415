/*
 * The vote on a call across nodes: when the ranks take it, what each says, and what the result
 * means.
 */
#include "coll_gpu/operation/operation.h"

#include <inttypes.h>

/* A vector whose chunks would be shorter is quicker in the stock component's trees. */
#define SHORTEST_WORTHWHILE_CHUNK 2048

bool coll_gpu_may_cross(const coll_gpu_group_t *group, const coll_gpu_call_t *call,
                        const coll_gpu_memory_t *memory)
{
    const coll_gpu_collective_t *collective = call->collective;
    const coll_gpu_settings_t *settings = &group->settings;

    if (group->setup.refusal != COLL_GPU_SEVERAL_NODES || collective->crossing == NULL ||
        !coll_gpu_call_meets(call) ||
        coll_gpu_kernels_lack(coll_gpu_find_obstacle(settings, call, memory))) {
        return false;
    }
    const coll_gpu_algorithm_t *algorithm =
        coll_gpu_select(settings, collective, coll_gpu_block_bound(call, memory));

    return (algorithm->schedule == COLL_GPU_TOGETHER || algorithm->schedule == COLL_GPU_FRUGAL) &&
           (algorithm->bin == COLL_GPU_LARGE || collective->varying ||
            coll_gpu_must_reproduce(settings, call));
}

/* Of what this rank sends to others and gets from them. Over all ranks they cancel in pairs. */
static uint64_t hash_blocks(const coll_gpu_operation_t *op)
{
    const coll_gpu_crossing_t *crossing = op->call.collective->crossing;
    uint64_t own = (uint64_t)op->group->members.rank;
    uint64_t parity = 0;

    for (int side = 0; side < COLL_GPU_SIDES; side++) {
        bool sends = side == COLL_GPU_SOURCE;
        bool only_root = sends ? crossing->to_root : crossing->from_root;

        for (int block = 0; block < op->party->side[side].blocks; block++) {
            uint64_t peer = (uint64_t)(only_root ? op->call.root : block);
            uint64_t edge[] = {coll_gpu_party_size(op->party, side, block), sends ? own : peer,
                               sends ? peer : own};

            parity ^= peer != own ? coll_gpu_hash(edge, sizeof edge, 0) : 0;
        }
    }
    return parity;
}

static uint64_t signature_of(const coll_gpu_call_t *call)
{
    return (uint64_t)(uint32_t)call->root << 32 | (uint64_t)call->collective->id << 16 |
           (uint64_t)call->arithmetic.element << 8 | call->arithmetic.op;
}

/* The tally has the greatest and the least signature, and one of them is not this rank's. */
static void explain_signature(const coll_gpu_operation_t *op, const coll_gpu_tally_t *tally)
{
    bool greatest = tally->greatest[COLL_GPU_SIGNATURE] != signature_of(&op->call);
    int word = greatest ? COLL_GPU_SIGNATURE : COLL_GPU_NOT_SIGNATURE;
    uint64_t bits = greatest ? tally->greatest[word] : ~tally->greatest[word];
    coll_gpu_signature_t theirs = {.root = (int16_t)(bits >> 32),
                                   .collective = (uint8_t)(bits >> 16),
                                   .form = op->call.form,
                                   .element = (uint8_t)(bits >> 8),
                                   .op = (uint8_t)bits};

    if (op->group->members.size > INT16_MAX || /* too many for its root */
        !coll_gpu_explain_difference(op->group->comm, &op->call, tally->holder[word], theirs)) {
        coll_gpu_complain(op,
                          "rank %d differs on the collective, root, op or datatype. All ranks "
                          "must make the same call.",
                          tally->holder[word]);
    }
}

void coll_gpu_cast_ballot(coll_gpu_operation_t *op, coll_gpu_reason_t refusal)
{
    const coll_gpu_call_t *call = &op->call;
    uint64_t signature = signature_of(call);
    bool described = refusal == COLL_GPU_NO_REASON;
    uint64_t largest = described ? op->facts.largest_block : 0;

    op->run.network->ballot[0] =
        (coll_gpu_tally_t){.greatest = {[COLL_GPU_REFUSAL] = refusal,
                                        [COLL_GPU_ANY_GPU] = described && op->facts.has_gpu,
                                        [COLL_GPU_LARGEST_BLOCK] = largest,
                                        [COLL_GPU_NOT_SMALLEST_BLOCK] = ~largest,
                                        [COLL_GPU_SIGNATURE] = signature,
                                        [COLL_GPU_NOT_SIGNATURE] = ~signature},
                           .parity = described && call->collective->varying ? hash_blocks(op) : 0};
}

static bool is_worthwhile(coll_gpu_operation_t *op, uint64_t largest)
{
    const coll_gpu_settings_t *settings = &op->group->settings;
    const coll_gpu_network_t *network = op->run.network;
    const coll_gpu_topology_t *topology = &network->topology;

    op->algorithm = coll_gpu_select(settings, op->call.collective, largest);
    if (coll_gpu_must_reproduce(settings, &op->call)) {
        return true;
    }
    return op->algorithm->bin == COLL_GPU_LARGE &&
           (!network->surveyed || !op->call.collective->crossing->vector ||
            largest >=
                (uint64_t)SHORTEST_WORTHWHILE_CHUNK * topology->nodes * topology->most_carriers);
}

coll_gpu_reason_t coll_gpu_count_ballots(coll_gpu_operation_t *op)
{
    const coll_gpu_tally_t *tally = &op->run.network->ballot[0];
    const uint64_t *result = tally->greatest;
    bool even = !op->call.collective->varying;

    if (result[COLL_GPU_SIGNATURE] != ~result[COLL_GPU_NOT_SIGNATURE]) {
        explain_signature(op, tally);
        return COLL_GPU_MISMATCHED_CALLS;
    }
    if (result[COLL_GPU_REFUSAL] != COLL_GPU_NO_REASON) {
        return (coll_gpu_reason_t)result[COLL_GPU_REFUSAL];
    }
    uint64_t smallest = ~result[COLL_GPU_NOT_SMALLEST_BLOCK];
    if (even && result[COLL_GPU_LARGEST_BLOCK] != smallest) {
        coll_gpu_complain(op,
                          "a block has %" PRIu64 " bytes on rank %d and %" PRIu64
                          " on rank %d. Their counts and datatypes must give the same size.",
                          smallest, tally->holder[COLL_GPU_NOT_SMALLEST_BLOCK],
                          result[COLL_GPU_LARGEST_BLOCK], tally->holder[COLL_GPU_LARGEST_BLOCK]);
        return COLL_GPU_MISMATCHED_SIZES;
    }
    if (tally->parity != 0) {
        coll_gpu_complain(op, "some block's sender and receiver differ on its size. Their counts "
                              "and datatypes must give the same.");
        return COLL_GPU_MISMATCHED_SIZES;
    }
    return is_worthwhile(op, result[COLL_GPU_LARGEST_BLOCK]) ? COLL_GPU_NO_REASON
                                                             : COLL_GPU_SEVERAL_NODES;
}
