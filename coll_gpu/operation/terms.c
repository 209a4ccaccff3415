/*
 * The terms of a call: its bin, its executors' shares, and the use of banks. They follow from the
 * posts alone, so every rank arrives at the same.
 */
#include "coll_gpu/operation/operation.h"

#include <string.h>

static bool differ(const coll_gpu_signature_t *a, const coll_gpu_signature_t *b)
{
    return memcmp(a, b, sizeof *a) != 0;
}

static void explain_mismatch(const coll_gpu_operation_t *op)
{
    const coll_gpu_signature_t *ours = &op->facts.signature;
    const coll_gpu_signature_t *first = &coll_gpu_facts_of(op, 0)->signature;

    if (ours->collective != first->collective || ours->form != first->form) {
        coll_gpu_complain(op, "rank 0 called %s%s instead. All ranks must make the same call.",
                          ours->collective == first->collective ? "another form of " : "",
                          coll_gpu_collective_name(first->collective));
    } else if (ours->root != first->root) {
        coll_gpu_complain(op, "the root is %d here and %d on rank 0. All ranks must pass the same.",
                          ours->root, first->root);
    } else if (differ(ours, first)) {
        coll_gpu_complain(op,
                          "the op or the datatype is not rank 0's. All ranks must pass the same.");
    }
}

coll_gpu_reason_t coll_gpu_check_posts(const coll_gpu_operation_t *op, bool *any_gpu)
{
    coll_gpu_reason_t refusal = COLL_GPU_NO_REASON;

    for (int rank = 0; rank < op->plan.size; rank++) {
        const coll_gpu_facts_t *facts = coll_gpu_facts_of(op, rank);

        if (differ(&facts->signature, &op->facts.signature)) {
            explain_mismatch(op);
            return COLL_GPU_MISMATCHED_CALLS;
        }
        refusal = coll_gpu_max(refusal, facts->refusal); /* an error outranks a reason to stage */
        *any_gpu |= facts->has_gpu;
    }
    return refusal;
}

/* The lowest rank with device memory on the same GPU as this one, which has some. */
static int first_on_gpu(const coll_gpu_operation_t *op, int rank)
{
    const CUuuid *gpu = &coll_gpu_facts_of(op, rank)->gpu;
    int first = 0;

    while (!coll_gpu_facts_of(op, first)->has_gpu ||
           memcmp(&coll_gpu_facts_of(op, first)->gpu, gpu, sizeof *gpu) != 0) {
        first++;
    }
    return first;
}

/* Numbers the GPUs in `share_of`; a rank with none gets 0. Returns whether ranks take turns. */
static bool find_gpus(coll_gpu_operation_t *op)
{
    coll_gpu_terms_t *terms = &op->run.terms;
    int *share_of = op->plan.share_of;
    bool taking_turns = false;

    for (int rank = 0; rank < op->plan.size; rank++) {
        share_of[rank] = 0;
        if (coll_gpu_facts_of(op, rank)->has_gpu) {
            int first = first_on_gpu(op, rank);

            share_of[rank] = first == rank ? terms->shares++ : share_of[first];
            taking_turns |= first != rank && !coll_gpu_facts_of(op, rank)->under_mps;
        }
    }
    terms->spans_gpus = terms->shares > 1;
    return taking_turns;
}

/* A small call is one share, and a large one has a share for each GPU. */
static void divide_work(coll_gpu_operation_t *op)
{
    coll_gpu_terms_t *terms = &op->run.terms;

    if (terms->pulling || op->run.outcome.bin == COLL_GPU_SMALL) {
        terms->shares = terms->pulling ? op->plan.size : 1;
        for (int rank = 0; rank < op->plan.size; rank++) {
            op->plan.share_of[rank] = terms->pulling ? rank : 0;
        }
    }
    op->plan.pulling = terms->pulling;
    op->plan.share = op->plan.share_of[op->group->members.rank];
    op->run.role = op->facts.has_gpu || terms->pulling ? COLL_GPU_CANDIDATE : COLL_GPU_BYSTANDER;
}

/* What PCIe moves in the time of one switch between processes: 140 microseconds at 45 GB/s. */
#define BYTES_PER_TURN (6 * COLL_GPU_MIB)
#define STREAMED_BYTES_PER_TURN (9 * COLL_GPU_MIB) /* both ways at once */
/* A streamed block must take PCIe longer than its own launch and event take the CPU. */
#define SMALLEST_STREAMED (COLL_GPU_MIB / 4)

/*
 * Ranks that take turns on a GPU each need a turn to fill a device bank, and another to empty it.
 * Copies to and from the host need none, and so are quicker for a call with few bytes a turn.
 */
static void size_windows(coll_gpu_operation_t *op, bool taking_turns)
{
    coll_gpu_terms_t *terms = &op->run.terms;
    uint64_t on_device = terms->window;
    uint64_t on_host = terms->window;
    uint64_t turns = 0;
    uint64_t crossings = 0;

    for (int rank = 0; rank < op->plan.size; rank++) {
        const coll_gpu_facts_t *facts = coll_gpu_facts_of(op, rank);
        uint64_t windows = (uint64_t)coll_gpu_all_windows(terms, facts);

        for (int side = 0; side < COLL_GPU_SIDES; side++) {
            turns += facts->banked_blocks[side] > 0;
            /* Unless ranks pull, a block crosses once more, between the bank and the executor. */
            crossings += (uint64_t)facts->banked_blocks[side] * (terms->pulling ? 1 : 2);
        }
        if (windows > 0) {
            terms->bank_holders++;
            on_device = coll_gpu_min(on_device, facts->bank_bytes / windows);
            on_host = coll_gpu_min(on_host, facts->host_bank_bytes / windows);
        }
    }
    bool streams = terms->pulling && terms->window >= SMALLEST_STREAMED;
    terms->host_banks =
        taking_turns && on_host == terms->window &&
        crossings * terms->window <= turns * (streams ? STREAMED_BYTES_PER_TURN : BYTES_PER_TURN);
    if (!terms->host_banks) {
        terms->window = on_device - on_device % COLL_GPU_WINDOW_UNIT;
    }
    terms->streamed = terms->host_banks && streams;
}

coll_gpu_reason_t coll_gpu_settle_terms(coll_gpu_operation_t *op)
{
    coll_gpu_terms_t *terms = &op->run.terms;
    coll_gpu_outcome_t *outcome = &op->run.outcome;
    bool taking_turns = find_gpus(op);
    bool exposed = false;
    uint64_t largest = 1;

    for (int rank = 0; rank < op->plan.size; rank++) {
        const coll_gpu_facts_t *facts = coll_gpu_facts_of(op, rank);

        largest = coll_gpu_max(largest, facts->largest_block);
        exposed |= facts->exposed;
        terms->banked |= coll_gpu_all_windows(terms, facts) > 0;
    }
    /* Pulling saves a pass, but in a reduction every rank would read every source. */
    terms->pulling = terms->banked && !exposed && op->call.op == NULL;
    terms->window = coll_gpu_round_up(largest, COLL_GPU_WINDOW_UNIT);
    terms->rounds = 1;
    if (terms->banked) {
        size_windows(op, taking_turns);
        if (terms->window == 0) {
            return COLL_GPU_OUT_OF_MEMORY;
        }
        terms->rounds = coll_gpu_divide_up(largest, terms->window);
    }

    outcome->bin = largest <= coll_gpu_facts_of(op, 0)->small_max ? COLL_GPU_SMALL : COLL_GPU_LARGE;
    outcome->path = terms->banked ? COLL_GPU_PATH_BANKED : COLL_GPU_PATH_ZERO_COPY;
    outcome->reason = terms->host_banks ? COLL_GPU_TAKING_TURNS : COLL_GPU_NO_REASON;
    divide_work(op);
    return COLL_GPU_NO_REASON;
}
