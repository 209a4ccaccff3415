#include "coll_gpu/proto/direct/decision.h"

#include "coll_gpu/call/algorithm.h"

/* Whole cache lines of the GPU, and whole elements of any type that it reduces. */
#define WINDOW_UNIT 256
/* The bank for calls that fit it, so that a program of short calls never makes the full one. */
#define LITTLE_BANK COLL_GPU_ALLOCATION_BLOCK
/* Measured: a reduction on the CPUs takes up to so many short windows, and then longer ones. */
#define CPU_ROUNDS 3
#define SHORT_CPU_WINDOW (UINT64_C(128) << 10)
#define LONGEST_CPU_WINDOW COLL_GPU_MIB
/* Measured: beyond this the banks beat staging, even if the CPUs copy all managed buffers. */
#define LONGEST_MANAGED_BLOCK (UINT64_C(16) << 10)
/* What PCIe moves in the time of one switch between processes: 140 microseconds at 45 GB/s. */
#define BYTES_PER_TURN (6 * COLL_GPU_MIB)
/* What NVLink moves in the time of one more launch: 10 microseconds at 400 GB/s. */
#define BYTES_PER_STAGE (4 * COLL_GPU_MIB)

/* Numbers the GPUs; a rank with none gets 0. Returns whether some have several ranks. */
static bool find_gpus(const coll_gpu_attributes_t *const *attributes, coll_gpu_plan_t *plan,
                      coll_gpu_decision_t *decision)
{
    bool shared = false;

    for (int rank = 0; rank < plan->size; rank++) {
        plan->gpu_of[rank] = 0;
        if (attributes[rank]->has_gpu) {
            int first = coll_gpu_first_on_gpu(attributes, rank);

            plan->gpu_of[rank] = first == rank ? decision->gpus++ : plan->gpu_of[first];
            shared |= first != rank;
            decision->taking_turns |= first != rank && !attributes[rank]->under_mps;
        }
    }
    return shared;
}

/*
 * The blocks that each rank's concurrent kernel may have, or 0. Each gets a multiprocessor to
 * itself, even while other communicators' ranks on the GPU have theirs.
 */
static int count_channel_blocks(const coll_gpu_question_t *question, int size, bool forced)
{
    uint64_t blocks = COLL_GPU_CHANNEL_BLOCKS;
    int kernels = 0;

    for (int rank = 0; rank < size && blocks > 0; rank++) {
        const coll_gpu_attributes_t *attributes = question->attributes[rank];

        if (attributes->has_gpu || attributes->largest_block > 0) {
            uint64_t sharers =
                coll_gpu_max(coll_gpu_max(attributes->sharers, 1),
                             coll_gpu_ranks_on_gpu(question->attributes, size, rank));
            bool takes_turns = sharers > 1 && !attributes->under_mps && !forced;

            blocks = coll_gpu_min(blocks, takes_turns ? 0 : attributes->multiprocessors / sharers);
            kernels++;
        }
    }
    return 1 < kernels && kernels <= COLL_GPU_CHANNEL_RANKS ? (int)blocks : 0;
}

/* A copy strategy or a grid mapping that the user has chosen is for the executor's kernels. */
static bool suits_channels(const coll_gpu_question_t *question, coll_gpu_plan_t *plan,
                           coll_gpu_decision_t *decision)
{
    const coll_gpu_settings_t *settings = question->settings;
    bool forced = settings->protocol == COLL_GPU_PROTOCOL_CONCURRENT;

    if (!forced &&
        (decision->rounds.banked == NULL || settings->protocol != COLL_GPU_PROTOCOL_AUTO ||
         settings->strategy[decision->algorithm->bin] != COLL_GPU_DIRECT ||
         settings->mapping[decision->algorithm->bin] != COLL_GPU_STRIP_MINE)) {
        return false;
    }
    if (question->call->form != COLL_GPU_BLOCKING || decision->refusal > COLL_GPU_OVER_PCIE ||
        decision->algorithm->schedule != COLL_GPU_TOGETHER) {
        return false;
    }
    int blocks = count_channel_blocks(question, plan->size, forced);
    decision->rests = blocks > 0 && question->rests;
    decision->channel_blocks = decision->rests && !forced ? 0 : blocks;
    return decision->channel_blocks > 0;
}

/* The copy engine needs no turn on a shared GPU, but it cannot serve these ranks' buffers. */
static bool host_copies_need_turns(const coll_gpu_attributes_t *const *attributes, int size)
{
    bool need = false;

    for (int rank = 0; rank < size; rank++) {
        need |= attributes[rank]->allocator == COLL_GPU_FROM_MANAGED ||
                attributes[rank]->banks_irregular;
    }
    return need;
}

/*
 * Ranks that take turns on a GPU each need a turn to fill a device bank, and another to empty it.
 * Copies to and from the host need none, and so are quicker for a call with few bytes a turn.
 */
static bool host_is_quicker(const coll_gpu_attributes_t *const *attributes,
                            const coll_gpu_plan_t *plan, uint64_t window)
{
    uint64_t turns = 0;
    uint64_t crossings = 0;

    for (int rank = 0; rank < plan->size; rank++) {
        for (int side = 0; side < COLL_GPU_SIDES; side++) {
            uint64_t blocks = attributes[rank]->banked_blocks[side];

            turns += blocks > 0;
            /* Unless ranks pull, a block crosses once more, between the bank and the executor. */
            crossings += blocks * (plan->pulling ? 1 : 2);
        }
    }
    return !host_copies_need_turns(attributes, plan->size) &&
           crossings * window <= turns * BYTES_PER_TURN;
}

/* Chooses the banks, and cuts the window to what they hold. A rank that pulls banks no target. */
static void choose_banks(const coll_gpu_question_t *question, const coll_gpu_plan_t *plan,
                         coll_gpu_decision_t *decision)
{
    const coll_gpu_settings_t *settings = question->settings;
    coll_gpu_schedule_t schedule = decision->algorithm->schedule;
    coll_gpu_rounds_t *rounds = &decision->rounds;
    uint64_t windows = 1;

    for (int rank = 0; rank < plan->size; rank++) {
        const uint8_t *blocks = question->attributes[rank]->banked_blocks;
        uint8_t *banked = rounds->banked[rank];

        banked[COLL_GPU_SOURCE] = blocks[COLL_GPU_SOURCE];
        banked[COLL_GPU_TARGET] = plan->pulling ? 0 : blocks[COLL_GPU_TARGET];
        decision->bank_holders += banked[COLL_GPU_SOURCE] + banked[COLL_GPU_TARGET] > 0;
        windows = coll_gpu_max(windows, banked[COLL_GPU_SOURCE] + banked[COLL_GPU_TARGET]);
    }
    uint64_t wanted = windows * rounds->window;
    uint64_t most = wanted <= LITTLE_BANK || schedule == COLL_GPU_FRUGAL ? LITTLE_BANK : UINT64_MAX;

    decision->host_banks =
        schedule == COLL_GPU_ON_HOST || decision->refusal != COLL_GPU_NO_REASON ||
        (decision->taking_turns && wanted <= coll_gpu_min(most, settings->host_bank_bytes) &&
         host_is_quicker(question->attributes, plan, rounds->window));
    decision->bank_bytes =
        coll_gpu_min(most, decision->host_banks ? settings->host_bank_bytes : settings->bank_bytes);

    /* Overlap doubles the rounds, each of which may cost every rank a turn on the GPU. */
    bool on_host = schedule == COLL_GPU_ON_HOST;
    bool may_overlap = !decision->taking_turns ||
                       (on_host && !host_copies_need_turns(question->attributes, plan->size));
    uint64_t units = decision->bank_bytes / windows / rounds->unit;

    /* The CPUs would idle during the copies, and are quickest on what stays in their caches. */
    if (on_host && may_overlap) {
        uint64_t count = coll_gpu_max(
            coll_gpu_min(CPU_ROUNDS, coll_gpu_divide_up(rounds->window, SHORT_CPU_WINDOW)),
            coll_gpu_divide_up(rounds->window, LONGEST_CPU_WINDOW));

        rounds->window = coll_gpu_round_up(coll_gpu_divide_up(rounds->window, count), rounds->unit);
    }
    rounds->overlap = may_overlap && units > 1 &&
                      wanted > coll_gpu_min(decision->bank_bytes, windows * rounds->window);
    rounds->window =
        coll_gpu_min(rounds->window, (rounds->overlap ? units / 2 : units) * rounds->unit);
    if (plan->pulling && coll_gpu_call_keeps_block(question->call)) {
        rounds->kept_block = question->call->kept_block;
    }
}

/*
 * Gives each shared GPU's leader a bank for its sums, and cuts the call into even windows that fit.
 * Returns false, and changes nothing, if that would cost more than it can spare the links.
 */
static bool choose_banks_for_sums(const coll_gpu_question_t *question, const coll_gpu_plan_t *plan,
                                  coll_gpu_decision_t *decision)
{
    const coll_gpu_collective_t *collective = question->call->collective;
    coll_gpu_rounds_t *rounds = &decision->rounds;
    uint64_t blocks = collective->all_pairs ? (uint64_t)plan->size : 1;
    uint64_t bank_bytes =
        coll_gpu_min(question->settings->bank_bytes,
                     blocks * rounds->window <= LITTLE_BANK ? LITTLE_BANK : UINT64_MAX);
    uint64_t longest = bank_bytes / blocks / rounds->unit * rounds->unit;

    /* Executors await only each other, and coll_gpu_slot_has_reached sees only so far ahead. */
    if (rounds->window > longest * (INT16_MAX / (uint64_t)decision->algorithm->stages)) {
        return false;
    }
    uint64_t windows = coll_gpu_divide_up(rounds->window, longest);
    uint64_t window = coll_gpu_round_up(coll_gpu_divide_up(rounds->window, windows), rounds->unit);
    uint64_t spared = blocks * window * (uint64_t)(plan->size - decision->gpus);
    /* Whoever lowers small_max has slower links than BYTES_PER_STAGE assumes. */
    bool pays =
        spared >= BYTES_PER_STAGE * (uint64_t)decision->gpus ||
        question->settings->small_max[collective->id] <
            coll_gpu_default_small_max(collective->all_pairs, true, plan->size, COLL_GPU_ONE_NODE);

    for (int rank = 0; rank < plan->size; rank++) {
        pays &= !question->attributes[rank]->lacked_banks;
    }
    if (!pays) {
        return false;
    }
    for (int rank = 0; rank < plan->size; rank++) {
        decision->bank_holders += coll_gpu_plan_leads_others(plan, rank);
    }
    decision->bank_bytes = bank_bytes;
    rounds->window = window;
    return true;
}

/* A small call is one partition, and a large one has a partition for each GPU. */
static void divide_work(const coll_gpu_question_t *question, coll_gpu_plan_t *plan,
                        coll_gpu_decision_t *decision)
{
    const coll_gpu_algorithm_t *algorithm = decision->algorithm;
    coll_gpu_rounds_t *rounds = &decision->rounds;
    bool small = algorithm->bin == COLL_GPU_SMALL;

    decision->all_execute = plan->pulling || algorithm->schedule == COLL_GPU_ON_HOST;
    rounds->partitions = decision->all_execute ? 0 : small ? 1 : decision->gpus;
    for (int rank = 0; rank < plan->size; rank++) {
        if (!decision->all_execute) {
            plan->partition_of[rank] = small ? 0 : plan->gpu_of[rank];
        } else {
            plan->partition_of[rank] =
                coll_gpu_rank_set_has(&question->absent, rank) ? -1 : rounds->partitions++;
        }
    }
    plan->partition = plan->partition_of[rounds->rank];
    plan->may_transpose =
        rounds->partitions == 1 && rounds->banked == NULL &&
        coll_gpu_policy_for(question->settings, algorithm->bin).strategy != COLL_GPU_ENGINE;
}

static coll_gpu_outcome_t foresee_outcome(const coll_gpu_call_t *call,
                                          const coll_gpu_decision_t *decision,
                                          coll_gpu_reason_t why_banked)
{
    coll_gpu_outcome_t outcome = {.path = COLL_GPU_PATH_ZERO_COPY,
                                  .algorithm = decision->algorithm->name};

    if (decision->algorithm->schedule == COLL_GPU_ON_HOST) {
        outcome.path = COLL_GPU_PATH_STAGED;
        outcome.reason = coll_gpu_why_on_host(call);
    } else if (decision->rounds.banked != NULL) {
        outcome.path = COLL_GPU_PATH_BANKED;
        bool refused = decision->refusal != COLL_GPU_NO_REASON;

        outcome.reason = refused ? decision->refusal : why_banked;

        /* These have a remedy of their own, which matters more than MPS. */
        bool avoidable =
            refused || why_banked == COLL_GPU_NEW_BUFFER || why_banked == COLL_GPU_LARGE_ALLOCATION;
        if (decision->host_banks && !avoidable) {
            outcome.reason = COLL_GPU_TAKING_TURNS;
        }
    }
    return outcome;
}

coll_gpu_reason_t coll_gpu_decide(const coll_gpu_question_t *question, coll_gpu_plan_t *plan,
                                  uint8_t (*banked)[COLL_GPU_SIDES], coll_gpu_decision_t *decision)
{
    const coll_gpu_call_t *call = question->call;
    coll_gpu_rounds_t *rounds = &decision->rounds;
    uint32_t item_bytes = question->attributes[0]->item_bytes;
    coll_gpu_reason_t why_banked = COLL_GPU_NO_REASON;
    uint64_t largest = 1;
    bool exposed = false;
    bool by_cpu = false;
    coll_gpu_allocator_t allocator = COLL_GPU_FROM_NOWHERE;

    *decision = (coll_gpu_decision_t){.rounds = {.count = 1,
                                                 .unit = item_bytes > 0 ? item_bytes : WINDOW_UNIT,
                                                 .rank = call->members->rank,
                                                 .kept_block = -1}};
    bool shared = find_gpus(question->attributes, plan, decision);
    for (int rank = 0; rank < plan->size; rank++) {
        const coll_gpu_attributes_t *attributes = question->attributes[rank];

        largest = coll_gpu_max(largest, attributes->largest_block);
        exposed |= attributes->exposed;
        by_cpu |= attributes->suits_cpu;
        why_banked = coll_gpu_max(why_banked, attributes->why_banked);
        allocator = coll_gpu_max(allocator, attributes->allocator);
        decision->refusal = coll_gpu_max(decision->refusal, attributes->refusal);
        rounds->banked = coll_gpu_needs_bank(attributes) ? banked : rounds->banked;
    }
    /* The driver copies managed memory only in the context's turn, even to the host. */
    if (by_cpu && decision->taking_turns && largest <= LONGEST_MANAGED_BLOCK) {
        return COLL_GPU_TOUCHED_BY_CPU;
    }

    /* Each rank chose by its own blocks. The schedule is agreed, and now the bin can be. */
    const coll_gpu_algorithm_t *algorithm =
        coll_gpu_algorithm_for(question->settings, call,
                               decision->gpus > 1 ? COLL_GPU_ONE_NODE : COLL_GPU_ONE_GPU, largest);
    algorithm = decision->algorithm =
        algorithm->schedule == question->algorithm->schedule ? algorithm : question->algorithm;

    if (suits_channels(question, plan, decision)) {
        decision->outcome = (coll_gpu_outcome_t){
            COLL_GPU_PATH_CONCURRENT, algorithm->name, .allocator = allocator,
            .reason = why_banked != COLL_GPU_NO_REASON ? why_banked : COLL_GPU_BY_REQUEST};
        return COLL_GPU_NO_REASON;
    }

    /* Pulling saves a copy. But in a reduction every rank reads every source, with a kernel. */
    bool cheap_reduction = algorithm->schedule == COLL_GPU_TOGETHER &&
                           algorithm->bin == COLL_GPU_SMALL && !decision->taking_turns;
    plan->pulling = rounds->banked != NULL && !exposed && (call->op == NULL || cheap_reduction);
    rounds->window = coll_gpu_round_up(largest, rounds->unit);
    if (rounds->banked != NULL) {
        choose_banks(question, plan, decision);
    }
    decision->outcome = foresee_outcome(call, decision, why_banked);
    decision->outcome.allocator = allocator;
    if (rounds->window == 0) { /* the banks are too small for one unit of each block */
        bool forced_to_host =
            algorithm->schedule == COLL_GPU_ON_HOST || decision->refusal != COLL_GPU_NO_REASON;
        return forced_to_host ? decision->outcome.reason : COLL_GPU_OUT_OF_MEMORY;
    }
    /* A sum by GPU has another tree than the small algorithm's. */
    plan->by_gpu =
        shared && decision->gpus > 1 && rounds->banked == NULL && algorithm->stages > 0 &&
        !coll_gpu_must_reproduce(question->settings, call) &&
        (!call->collective->sums_in_banks || choose_banks_for_sums(question, plan, decision));
    if (plan->by_gpu) {
        rounds->stages = (uint64_t)algorithm->stages;
        rounds->count = coll_gpu_divide_up(largest, rounds->window) * rounds->stages;
    } else if (rounds->banked != NULL) {
        rounds->count = coll_gpu_divide_up(largest, rounds->window);
    }
    divide_work(question, plan, decision);
    return COLL_GPU_NO_REASON;
}
