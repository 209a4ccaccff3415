/*
 * The terms of a call: its bin, its executors' shares, and the use of banks. They follow from the
 * posts alone, so every rank arrives at the same.
 */
#include "coll_gpu/memory/quota.h"
#include "coll_gpu/operation/operation.h"

#include <inttypes.h>
#include <string.h>

static bool differ(const coll_gpu_signature_t *a, const coll_gpu_signature_t *b)
{
    return memcmp(a, b, sizeof *a) != 0;
}

void coll_gpu_explain_signature(const coll_gpu_operation_t *op, int rank)
{
    const coll_gpu_facts_t *theirs = coll_gpu_facts_of(op, rank);

    /* Otherwise the sizes have led to different schedules. */
    if (!coll_gpu_explain_difference(op->group->comm, &op->call, rank, theirs->signature)) {
        coll_gpu_complain(op,
                          "a block has %" PRIu64 " bytes here and %" PRIu64
                          " on rank %d. Their counts and datatypes must give the same size.",
                          op->facts.largest_block, theirs->largest_block, rank);
    }
}

coll_gpu_reason_t coll_gpu_check_posts(const coll_gpu_operation_t *op, bool *any_gpu)
{
    coll_gpu_reason_t refusal = COLL_GPU_NO_REASON;
    int different = -1;

    for (int rank = op->plan.size - 1; rank >= 0; rank--) {
        const coll_gpu_facts_t *facts = coll_gpu_facts_of(op, rank);

        different = differ(&facts->signature, &op->facts.signature) ? rank : different;
        refusal = coll_gpu_max(refusal, facts->refusal); /* an error outranks a reason to stage */
        if (facts->item_bytes != op->facts.item_bytes) {
            refusal = coll_gpu_max(refusal, COLL_GPU_UNSUPPORTED_TYPE);
        }
        *any_gpu |= facts->has_gpu;
    }
    /* A call that is all on the host is for the stock component to judge. */
    if (different >= 0 && *any_gpu) {
        coll_gpu_explain_signature(op, different);
        return COLL_GPU_MISMATCHED_CALLS;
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

/* Numbers the GPUs; a rank with none gets 0. Returns whether some have several ranks. */
static bool find_gpus(coll_gpu_operation_t *op)
{
    coll_gpu_terms_t *terms = &op->run.terms;
    int *gpu_of = op->plan.gpu_of;
    bool shared = false;

    for (int rank = 0; rank < op->plan.size; rank++) {
        gpu_of[rank] = 0;
        if (coll_gpu_facts_of(op, rank)->has_gpu) {
            int first = first_on_gpu(op, rank);

            gpu_of[rank] = first == rank ? terms->shares++ : gpu_of[first];
            shared |= first != rank;
            terms->taking_turns |= first != rank && !coll_gpu_facts_of(op, rank)->under_mps;
        }
    }
    terms->spans_gpus = terms->shares > 1;
    return shared;
}

/* The GPUs are numbered. This decides nothing about the call. */
static void enforce_quota(const coll_gpu_operation_t *op)
{
    const int *gpu_of = op->plan.gpu_of;
    uint64_t exported_mib = 0;
    int ranks = 0;

    for (int rank = 0; rank < op->plan.size; rank++) {
        const coll_gpu_facts_t *facts = coll_gpu_facts_of(op, rank);

        if (facts->has_gpu && gpu_of[rank] == gpu_of[op->group->members.rank]) {
            exported_mib += facts->exported_mib;
            ranks++;
        }
    }
    coll_gpu_quota_enforce(op->context, ranks, exported_mib * COLL_GPU_MIB, op->memory);
}

/* A small call is one share, and a large one has a share for each GPU. */
static void divide_work(coll_gpu_operation_t *op)
{
    coll_gpu_terms_t *terms = &op->run.terms;
    bool small = op->algorithm->bin == COLL_GPU_SMALL;

    terms->all_execute = terms->pulling || coll_gpu_runs(op, COLL_GPU_ON_HOST);
    if (terms->all_execute) {
        terms->shares = op->plan.size;
    } else if (small) {
        terms->shares = 1;
    }
    for (int rank = 0; rank < op->plan.size; rank++) {
        int of_gpu = small ? 0 : op->plan.gpu_of[rank];

        op->plan.share_of[rank] = terms->all_execute ? rank : of_gpu;
    }
    op->plan.pulling = terms->pulling;
    op->plan.may_transpose =
        terms->shares == 1 && !terms->banked && coll_gpu_policy_of(op).strategy != COLL_GPU_ENGINE;
    op->plan.share = op->plan.share_of[op->group->members.rank];
    op->run.role =
        op->facts.has_gpu || terms->all_execute ? COLL_GPU_CANDIDATE : COLL_GPU_BYSTANDER;
}

/* What PCIe moves in the time of one switch between processes: 140 microseconds at 45 GB/s. */
#define BYTES_PER_TURN (6 * COLL_GPU_MIB)

/*
 * Ranks that take turns on a GPU each need a turn to fill a device bank, and another to empty it.
 * Copies to and from the host need none, and so are quicker for a call with few bytes a turn.
 */
static bool host_is_quicker(const coll_gpu_operation_t *op)
{
    const coll_gpu_terms_t *terms = &op->run.terms;
    uint64_t turns = 0;
    uint64_t crossings = 0;

    for (int rank = 0; rank < op->plan.size; rank++) {
        for (int side = 0; side < COLL_GPU_SIDES; side++) {
            uint64_t blocks = coll_gpu_facts_of(op, rank)->banked_blocks[side];

            turns += blocks > 0;
            /* Unless ranks pull, a block crosses once more, between the bank and the executor. */
            crossings += blocks * (terms->pulling ? 1 : 2);
        }
    }
    return crossings * terms->window <= turns * BYTES_PER_TURN;
}

/* Chooses the banks, and cuts the window down to what they hold. */
static void size_windows(coll_gpu_operation_t *op)
{
    const coll_gpu_settings_t *settings = &op->group->settings;
    coll_gpu_terms_t *terms = &op->run.terms;
    uint64_t windows = 1;

    for (int rank = 0; rank < op->plan.size; rank++) {
        int own = coll_gpu_all_windows(terms, coll_gpu_facts_of(op, rank));

        terms->bank_holders += own > 0;
        windows = coll_gpu_max(windows, (uint64_t)own);
    }
    uint64_t wanted = windows * terms->window;
    bool little = wanted <= COLL_GPU_LITTLE_BANK || coll_gpu_runs(op, COLL_GPU_FRUGAL);
    uint64_t most = little ? COLL_GPU_LITTLE_BANK : UINT64_MAX;

    terms->host_banks =
        coll_gpu_runs(op, COLL_GPU_ON_HOST) || terms->no_ipc ||
        (terms->taking_turns && wanted <= coll_gpu_min(most, settings->host_bank_bytes) &&
         host_is_quicker(op));

    terms->bank_bytes =
        coll_gpu_min(most, terms->host_banks ? settings->host_bank_bytes : settings->bank_bytes);
    terms->window =
        coll_gpu_min(terms->window, terms->bank_bytes / windows / terms->unit * terms->unit);
}

static coll_gpu_outcome_t foresee_outcome(const coll_gpu_operation_t *op,
                                          coll_gpu_reason_t why_banked)
{
    const coll_gpu_terms_t *terms = &op->run.terms;
    coll_gpu_outcome_t outcome = {.algorithm = op->algorithm->name};

    if (coll_gpu_runs(op, COLL_GPU_ON_HOST)) {
        outcome.path = COLL_GPU_PATH_STAGED;
        outcome.reason = op->why_on_host;
    } else if (terms->banked) {
        outcome.path = COLL_GPU_PATH_BANKED;
        outcome.reason = terms->no_ipc ? COLL_GPU_NO_IPC : why_banked;
        if (outcome.reason == COLL_GPU_NO_REASON && terms->host_banks) {
            outcome.reason = COLL_GPU_TAKING_TURNS;
        }
    } else {
        outcome.path = COLL_GPU_PATH_ZERO_COPY;
    }
    return outcome;
}

/* For a call whose banks are too small to hold one unit of each block. */
static coll_gpu_reason_t why_no_window(const coll_gpu_operation_t *op)
{
    if (coll_gpu_runs(op, COLL_GPU_ON_HOST)) {
        return op->why_on_host;
    }
    return op->run.terms.no_ipc ? COLL_GPU_NO_IPC : COLL_GPU_OUT_OF_MEMORY;
}

coll_gpu_reason_t coll_gpu_settle_terms(coll_gpu_operation_t *op)
{
    const coll_gpu_call_t *call = &op->call;
    coll_gpu_terms_t *terms = &op->run.terms;
    bool exposed = false;
    coll_gpu_reason_t why_banked = COLL_GPU_NO_REASON;
    uint64_t largest = 1;

    bool shared = find_gpus(op);
    if (op->facts.exposed) {
        enforce_quota(op);
    }
    for (int rank = 0; rank < op->plan.size; rank++) {
        const coll_gpu_facts_t *facts = coll_gpu_facts_of(op, rank);

        largest = coll_gpu_max(largest, facts->largest_block);
        exposed |= facts->exposed;
        why_banked = coll_gpu_max(why_banked, facts->why_banked);
        terms->no_ipc |= facts->no_ipc;
        terms->banked |= coll_gpu_all_windows(terms, facts) > 0;
    }
    /* Each rank chose by its own blocks. The schedule is agreed, and now the bin can be. */
    const coll_gpu_algorithm_t *for_largest =
        coll_gpu_select(&op->group->settings, call->collective, largest);
    if (for_largest->schedule == op->algorithm->schedule) {
        op->algorithm = for_largest;
    }

    /* Pulling saves a pass. But in a reduction every rank reads every source, with a kernel. */
    bool cheap_reduction = coll_gpu_runs(op, COLL_GPU_TOGETHER) &&
                           op->algorithm->bin == COLL_GPU_SMALL && !terms->taking_turns;
    terms->pulling = terms->banked && !exposed && (call->op == NULL || cheap_reduction);
    terms->unit = op->facts.item_bytes > 0 ? op->facts.item_bytes : COLL_GPU_WINDOW_UNIT;
    terms->window = coll_gpu_round_up(largest, terms->unit);
    terms->rounds = 1;
    if (terms->banked) {
        size_windows(op);
        if (terms->window == 0) {
            return why_no_window(op);
        }
        terms->rounds = coll_gpu_divide_up(largest, terms->window);
    }
    /* A sum by GPU has another tree than the small algorithm's. */
    op->plan.by_gpu = shared && terms->spans_gpus && !terms->banked && op->algorithm->stages > 0 &&
                      !coll_gpu_must_reproduce(&op->group->settings, call);
    if (op->plan.by_gpu) {
        terms->rounds = (uint64_t)op->algorithm->stages;
    }
    op->run.outcome = foresee_outcome(op, why_banked);
    divide_work(op);
    return COLL_GPU_NO_REASON;
}
