/*
 * The direct protocol's decision, as the pure function that it is. Every case is put to every rank,
 * and all must arrive at the same. Particular calls then show each rule, and seeded ones the
 * bounds.
 */
#include "coll_gpu/call/algorithm.h"
#include "coll_gpu/call/collective.h"
#include "coll_gpu/proto/direct/decision.h"
#include "tests/mpi/random.h"
#include "tests/unit/expect.h"
#include "tests/unit/model.h"

#include <string.h>

#define SEEDS 3000
#define KIB UINT64_C(1024)
#define MIB COLL_GPU_MIB
#define SMALL_MAX (256 * KIB)
#define LITTLE_BANK (2 * MIB)
#define ROOT 1

/* What one rank makes of the call. */
typedef struct answer {
    coll_gpu_reason_t reason;
    coll_gpu_decision_t decision;
    coll_gpu_plan_t plan;
    int partition_of[MAX_RANKS];
    int gpu_of[MAX_RANKS];
    uint8_t banked[MAX_RANKS][COLL_GPU_SIDES];
} answer_t;

static coll_gpu_settings_t settings;
static coll_gpu_call_t call;
static const coll_gpu_algorithm_t *substitute; /* for the settings' algorithm; or NULL */
static int size;
static coll_gpu_attributes_t attributes[MAX_RANKS];

static answer_t answers[MAX_RANKS];
static const coll_gpu_decision_t *const decision = &answers[0].decision;
static const coll_gpu_rounds_t *const rounds = &answers[0].decision.rounds;
static const coll_gpu_plan_t *const plan = &answers[0].plan;

static void use_algorithm(const char *name)
{
    const coll_gpu_algorithm_t *algorithms = call.collective->algorithms;
    int row = 0;

    while (strcmp(algorithms[row].name, name) != 0) {
        row++;
    }
    settings.algorithm[call.collective->id][algorithms[row].bin] = (uint8_t)row;
}

/* `gpus` has a letter for each rank's GPU, or - for none. All memory is exposed, under MPS. */
static void begin(const coll_gpu_collective_t *collective, bool reduces, const char *gpus,
                  uint64_t bytes)
{
    static char some_op;

    settings = (coll_gpu_settings_t){.bank_bytes = 48 * MIB, .host_bank_bytes = 32 * MIB};
    settings.small_max[collective->id] = SMALL_MAX;
    EXPECT(coll_gpu_parse_bins("auto", (coll_gpu_choices_t){.algorithms = collective->algorithms},
                               settings.algorithm[collective->id]));
    call = (coll_gpu_call_t){.collective = collective, .root = ROOT};
    if (reduces) {
        call.op = (MPI_Op)&some_op;
        call.arithmetic = (coll_gpu_arithmetic_t){COLL_GPU_FLOAT, COLL_GPU_SUM};
    }
    substitute = NULL;
    size = (int)strlen(gpus);
    for (int rank = 0; rank < size; rank++) {
        attributes[rank] = (coll_gpu_attributes_t){.has_gpu = gpus[rank] != '-',
                                                   .under_mps = true,
                                                   .exposed = gpus[rank] != '-',
                                                   .largest_block = bytes};
        ((char *)&attributes[rank].gpu)[sizeof attributes[rank].gpu - 1] = gpus[rank];
    }
}

static void bank(int rank, int sources, int targets)
{
    attributes[rank].banked_blocks[COLL_GPU_SOURCE] = (uint8_t)sources;
    attributes[rank].banked_blocks[COLL_GPU_TARGET] = (uint8_t)targets;
    attributes[rank].exposed = false;
}

static void bank_all(int blocks, bool under_mps)
{
    for (int rank = 0; rank < size; rank++) {
        bank(rank, blocks, blocks);
        attributes[rank].under_mps = under_mps;
    }
}

/* Each rank starts from different litter, as a reused task does. */
static void ask(int rank, answer_t *answer)
{
    const coll_gpu_attributes_t *all[MAX_RANKS];
    const coll_gpu_members_t members = {rank, size, .peers = size};
    coll_gpu_call_t own = call;

    for (int other = 0; other < size; other++) {
        all[other] = &attributes[other];
    }
    own.members = &members;
    memset(answer, rank % 2, sizeof *answer);
    answer->plan.size = size;
    answer->plan.partition_of = answer->partition_of;
    answer->plan.gpu_of = answer->gpu_of;

    const coll_gpu_algorithm_t *by_settings =
        coll_gpu_algorithm_for(&settings, &own, COLL_GPU_ONE_GPU, attributes[rank].largest_block);
    const coll_gpu_question_t question = {
        &settings, &own, substitute != NULL ? substitute : by_settings, .attributes = all};
    answer->reason = coll_gpu_decide(&question, &answer->plan, answer->banked, &answer->decision);
}

#define SAME(field) (a->field == b->field)
#define SAME_BY_RANK(array) (memcmp(a->array, b->array, size * sizeof *a->array) == 0)

static void expect_same(const answer_t *a, const answer_t *b)
{
    EXPECT(SAME(decision.algorithm) && SAME(decision.gpus) && SAME(decision.taking_turns));
    EXPECT(SAME(decision.refusal) && SAME(decision.all_execute) && SAME(decision.host_banks));
    EXPECT(SAME(decision.bank_holders) && SAME(decision.bank_bytes));
    EXPECT(SAME(decision.outcome.path) && SAME(decision.outcome.reason));
    EXPECT(SAME(decision.rounds.count) && SAME(decision.rounds.window));
    EXPECT(SAME(decision.rounds.unit) && SAME(decision.rounds.partitions));
    EXPECT(SAME(plan.pulling) && SAME(plan.by_gpu) && SAME(plan.may_transpose));
    EXPECT(SAME_BY_RANK(partition_of) && SAME_BY_RANK(gpu_of));
    EXPECT(a->decision.rounds.banked == NULL
               ? b->decision.rounds.banked == NULL
               : b->decision.rounds.banked == b->banked && SAME_BY_RANK(banked));
}

static coll_gpu_reason_t decide(void)
{
    for (int rank = 0; rank < size; rank++) {
        answer_t *answer = &answers[rank];

        ask(rank, answer);
        EXPECT(answer->reason == answers[0].reason);
        if (answer->reason == COLL_GPU_NO_REASON) {
            expect_same(&answers[0], answer);
            EXPECT(answer->decision.rounds.rank == rank);
            EXPECT(answer->plan.partition == answer->partition_of[rank]);
            EXPECT(rank == ROOT || answer->decision.rounds.kept_block == -1);
        }
    }
    return answers[0].reason;
}

/* `partitions` has a digit for each rank. */
static void expect_decision(const char *algorithm, const char *partitions, coll_gpu_path_t path,
                            coll_gpu_reason_t reason)
{
    int count = 0;

    EXPECT(decide() == COLL_GPU_NO_REASON);
    EXPECT(strcmp(decision->algorithm->name, algorithm) == 0);
    EXPECT(strcmp(decision->outcome.algorithm, algorithm) == 0);
    EXPECT(decision->outcome.path == path && decision->outcome.reason == reason);
    for (int rank = 0; rank < size; rank++) {
        EXPECT(plan->partition_of[rank] == partitions[rank] - '0');
        count += plan->partition_of[rank] == count;
    }
    EXPECT(rounds->partitions == count);
}

static void expect_zero_copy(const char *algorithm, const char *partitions)
{
    expect_decision(algorithm, partitions, COLL_GPU_PATH_ZERO_COPY, COLL_GPU_NO_REASON);
    EXPECT(rounds->banked == NULL && !plan->pulling && decision->bank_holders == 0);
}

static void expect_device_banks(const char *algorithm, const char *partitions, bool pulling)
{
    expect_decision(algorithm, partitions, COLL_GPU_PATH_BANKED, COLL_GPU_NO_REASON);
    EXPECT(!decision->host_banks && plan->pulling == pulling && decision->all_execute == pulling);
}

static void test_bins(void)
{
    CASE("the largest block of any rank sets the bin");
    begin(&coll_gpu_alltoallv, false, "cabac", 8);
    attributes[3].largest_block = SMALL_MAX;
    expect_zero_copy("small", "00000");
    EXPECT(decision->gpus == 3 && plan->may_transpose && coll_gpu_lower_is_needless(rounds));
    attributes[3].largest_block++;
    expect_zero_copy("large", "01210");
    EXPECT(!plan->may_transpose && rounds->count == 1 && rounds->window == SMALL_MAX + 256);

    CASE("the copy engine cannot transpose");
    begin(&coll_gpu_alltoall, false, "aa", MIB);
    settings.strategy[COLL_GPU_SMALL] = COLL_GPU_ENGINE;
    expect_zero_copy("large", "00");
    EXPECT(plan->may_transpose);
    settings.strategy[COLL_GPU_LARGE] = COLL_GPU_ENGINE;
    expect_zero_copy("large", "00");
    EXPECT(!plan->may_transpose);

    CASE("a rank with no device memory is no GPU, and never leads one");
    begin(&coll_gpu_alltoallv, false, "-b-ab", MIB);
    attributes[0].gpu = attributes[3].gpu;
    attributes[0].under_mps = attributes[2].under_mps = false;
    expect_zero_copy("large", "00010");
    EXPECT(decision->gpus == 2 && !decision->taking_turns);
}

static void begin_automatic(const coll_gpu_collective_t *collective, const char *gpus,
                            uint64_t bytes)
{
    begin(collective, collective == &coll_gpu_allreduce, gpus, bytes);
    settings.small_max[collective->id] = COLL_GPU_AUTOMATIC;
}

static void test_automatic_bins(void)
{
    CASE("a long allgather on 8 GPUs has an executor for each");
    begin_automatic(&coll_gpu_allgather, "abcdefgh", 256 * KIB);
    expect_zero_copy("large", "01234567");

    CASE("the ranks learn only from each other that they span GPUs");
    begin_automatic(&coll_gpu_allgather, "aaaaaaaa", 16 * KIB);
    expect_zero_copy("small", "00000000");
    begin_automatic(&coll_gpu_allgather, "aaaaaaab", 16 * KIB);
    expect_zero_copy("large", "00000001");
}

static void test_managed(void)
{
    CASE("one short managed buffer leaves the call to the CPU, if the ranks take turns");
    begin(&coll_gpu_allreduce, true, "aab", KIB);
    bank_all(1, false);
    attributes[2].allocator = COLL_GPU_FROM_MANAGED;
    attributes[2].why_banked = COLL_GPU_NOT_MAPPABLE;
    attributes[2].suits_cpu = true;
    EXPECT(decide() == COLL_GPU_TOUCHED_BY_CPU);
    bank_all(1, true);
    expect_decision("small", "012", COLL_GPU_PATH_BANKED, COLL_GPU_NOT_MAPPABLE);

    CASE("not if another rank has a long block; and managed memory never has the host's banks");
    bank_all(1, false);
    attributes[0].largest_block = 16 * KIB;
    EXPECT(decide() == COLL_GPU_TOUCHED_BY_CPU);
    attributes[0].largest_block++;
    expect_decision("small", "000", COLL_GPU_PATH_BANKED, COLL_GPU_NOT_MAPPABLE);
    EXPECT(!decision->host_banks && decision->outcome.allocator == COLL_GPU_FROM_MANAGED);
    attributes[2].allocator = COLL_GPU_FROM_POOL;
    expect_decision("small", "000", COLL_GPU_PATH_BANKED, COLL_GPU_TAKING_TURNS);
}

static void test_by_gpu(void)
{
    static const struct {
        const char *gpus, *partitions;
        bool reproducible;
        coll_gpu_element_t element;
        bool by_gpu;
    } rows[] = {{"abab", "0101", false, COLL_GPU_FLOAT, true},
                {"abab", "0101", true, COLL_GPU_FLOAT, false},
                {"abab", "0101", true, COLL_GPU_INT32, true},
                {"abcd", "0123", false, COLL_GPU_FLOAT, false},
                {"aaaa", "0000", false, COLL_GPU_FLOAT, false}};

    for (size_t i = 0; i < COLL_GPU_LENGTH(rows); i++) {
        CASE("a sum by GPU, row %zu", i);
        begin(&coll_gpu_allreduce, true, rows[i].gpus, MIB);
        settings.reproducible = rows[i].reproducible;
        call.arithmetic.element = rows[i].element;
        expect_zero_copy("large", rows[i].partitions);
        EXPECT(plan->by_gpu == rows[i].by_gpu && rounds->count == (rows[i].by_gpu ? 3 : 1));
    }
}

static void test_sums_in_banks(void)
{
    static const struct {
        const coll_gpu_collective_t *collective;
        const char *gpus;
        uint64_t bytes, bank_bytes;
        int holders; /* or 0 if every rank's data crosses the links */
        uint64_t windows;
    } rows[] = {{&coll_gpu_reduce, "abab", 4 * MIB, 48 * MIB, 2, 1},
                {&coll_gpu_reduce, "abab", 3 * MIB, 48 * MIB, 0, 1},
                {&coll_gpu_reduce, "aaaabbbb", 3 * MIB / 2, 48 * MIB, 2, 1},
                {&coll_gpu_reduce, "abb", 100 * MIB, 48 * MIB, 1, 3},
                {&coll_gpu_reduce, "abab", 100 * MIB, MIB, 0, 1},
                {&coll_gpu_reduce, "abab", 65536 * MIB, 4 * MIB, 0, 1},
                {&coll_gpu_reduce, "abcd", 100 * MIB, 48 * MIB, 0, 1},
                {&coll_gpu_reduce_scatter_block, "abab", MIB, 48 * MIB, 2, 1},
                {&coll_gpu_reduce_scatter_block, "abab", 13 * MIB, 48 * MIB, 2, 2}};

    for (size_t i = 0; i < COLL_GPU_LENGTH(rows); i++) {
        CASE("sums in banks, row %zu", i);
        begin(rows[i].collective, true, rows[i].gpus, rows[i].bytes);
        settings.small_max[call.collective->id] = i % 2 ? SMALL_MAX : COLL_GPU_AUTOMATIC;
        settings.bank_bytes = rows[i].bank_bytes;
        EXPECT(decide() == COLL_GPU_NO_REASON && decision->outcome.path == COLL_GPU_PATH_ZERO_COPY);
        EXPECT(plan->by_gpu == (rows[i].holders > 0) && decision->bank_holders == rows[i].holders);
        EXPECT(rounds->count == rows[i].windows * (plan->by_gpu ? 2 : 1));
        EXPECT(rounds->window * rows[i].windows - rows[i].bytes < rounds->unit * rows[i].windows);
    }
}

static void test_pull_or_relay(void)
{
    CASE("a copy is pulled only if no rank exposes memory");
    begin(&coll_gpu_alltoall, false, "abab", MIB);
    bank_all(4, true);
    expect_device_banks("large", "0123", true);
    EXPECT(rounds->banked[2][COLL_GPU_SOURCE] == 4 && rounds->banked[2][COLL_GPU_TARGET] == 0);
    bank(3, 0, 0);
    attributes[3].exposed = true;
    expect_device_banks("large", "0101", false);
    EXPECT(rounds->banked[2][COLL_GPU_TARGET] == 4 && decision->bank_holders == 3);

    CASE("a reduction is pulled only if it is small, and no ranks take turns");
    begin(&coll_gpu_allreduce, true, "abab", SMALL_MAX);
    bank_all(1, true);
    expect_device_banks("small", "0123", true);
    bank_all(1, false);
    expect_decision("small", "0000", COLL_GPU_PATH_BANKED, COLL_GPU_TAKING_TURNS);
    EXPECT(!plan->pulling && !plan->may_transpose && decision->host_banks);
    begin(&coll_gpu_allreduce, true, "abab", MIB);
    bank_all(1, true);
    expect_device_banks("large", "0101", false);
    EXPECT(!plan->by_gpu);

    CASE("a root keeps its own block out of the bank, if the ranks pull");
    begin(&coll_gpu_scatter, false, "abc", MIB);
    call.root_keeps_block = true;
    call.kept_block = ROOT;
    for (int rank = 0; rank < size; rank++) {
        bank(rank, rank == ROOT ? size : 0, 1);
    }
    expect_device_banks("large", "012", true);
    EXPECT(answers[ROOT].decision.rounds.kept_block == ROOT && decision->bank_holders == 1);
    attributes[ROOT].exposed = true;
    expect_device_banks("large", "012", false);
    EXPECT(answers[ROOT].decision.rounds.kept_block == -1 && decision->bank_holders == 3);
}

static void test_bank_sizes(void)
{
    CASE("the little bank serves what fits it");
    begin(&coll_gpu_allreduce, true, "ab", LITTLE_BANK / 2);
    bank_all(1, true);
    expect_device_banks("large", "01", false);
    EXPECT(decision->bank_bytes == LITTLE_BANK && rounds->count == 1);
    attributes[1].largest_block++;
    expect_device_banks("large", "01", false);
    EXPECT(decision->bank_bytes == 48 * MIB && rounds->count == 1 && !rounds->overlap);

    CASE("a call that outgrows the bank takes rounds, which its copies overlap");
    attributes[1].largest_block = 48 * MIB + 1;
    expect_device_banks("large", "01", false);
    EXPECT(rounds->window == 12 * MIB && rounds->count == 5 && rounds->overlap);

    CASE("ranks that take turns on a GPU keep the rounds few");
    begin(&coll_gpu_allreduce, true, "aa", 48 * MIB + 1);
    bank_all(1, false);
    expect_device_banks("large", "00", false);
    EXPECT(rounds->window == 24 * MIB && rounds->count == 3 && !rounds->overlap);

    CASE("a frugal algorithm keeps to the little bank");
    begin(&coll_gpu_bcast, false, "ab", 7 * MIB);
    use_algorithm("large_sequential");
    bank(0, 0, 1);
    bank(ROOT, 1, 0);
    expect_device_banks("large_sequential", "01", true);
    EXPECT(decision->bank_bytes == LITTLE_BANK && rounds->count == 7);

    CASE("a bank that cannot hold a unit of each block");
    begin(&coll_gpu_alltoall, false, "abcd", MIB);
    bank_all(4, true);
    settings.bank_bytes = KIB;
    expect_device_banks("large", "0123", true);
    EXPECT(rounds->window == 256 && rounds->count == 4096);
    settings.bank_bytes--;
    EXPECT(decide() == COLL_GPU_OUT_OF_MEMORY);
}

static void test_host_banks(void)
{
    CASE("ranks that take turns use the host's banks, up to 6 MiB of crossings a turn");
    begin(&coll_gpu_allreduce, true, "aaa", 3 * MIB);
    bank_all(1, false);
    expect_decision("large", "000", COLL_GPU_PATH_BANKED, COLL_GPU_TAKING_TURNS);
    EXPECT(decision->taking_turns && decision->host_banks && decision->bank_bytes == 32 * MIB);
    attributes[2].largest_block++;
    expect_device_banks("large", "000", false);

    CASE("a block that is pulled crosses once, and not twice");
    begin(&coll_gpu_bcast, false, "aa", 6 * MIB);
    bank(0, 0, 1);
    bank(ROOT, 1, 0);
    attributes[ROOT].under_mps = false;
    expect_decision("large_known", "01", COLL_GPU_PATH_BANKED, COLL_GPU_TAKING_TURNS);
    attributes[ROOT].largest_block++;
    expect_device_banks("large_known", "01", true);

    CASE("the host's banks serve only one round, and no ranks with a GPU each");
    begin(&coll_gpu_allreduce, true, "aaa", 3 * MIB);
    bank_all(1, false);
    settings.host_bank_bytes = 6 * MIB - 1;
    expect_device_banks("large", "000", false);
    begin(&coll_gpu_allreduce, true, "abc", MIB);
    bank_all(1, false);
    expect_device_banks("large", "012", false);

    CASE("the later of the ranks' own reasons stands, and a lack of IPC above all");
    attributes[0].why_banked = COLL_GPU_LARGE_ALLOCATION;
    attributes[2].why_banked = COLL_GPU_NEW_BUFFER;
    expect_decision("large", "012", COLL_GPU_PATH_BANKED, COLL_GPU_LARGE_ALLOCATION);
    EXPECT(!decision->host_banks);
    attributes[1].refusal = COLL_GPU_NO_IPC;
    expect_decision("large", "012", COLL_GPU_PATH_BANKED, COLL_GPU_NO_IPC);
    EXPECT(decision->host_banks);
    settings.host_bank_bytes = 0;
    EXPECT(decide() == COLL_GPU_NO_IPC);

    CASE("the CPUs reduce whole items, each rank its own slice");
    begin(&coll_gpu_allreduce, true, "aab", 24 * MIB);
    substitute = coll_gpu_algorithm_with(call.collective, COLL_GPU_ON_HOST);
    bank_all(1, true);
    call.arithmetic.op = COLL_GPU_USER_OP;
    attributes[0].item_bytes = attributes[1].item_bytes = attributes[2].item_bytes = 24;
    expect_decision("large_extra_topo", "012", COLL_GPU_PATH_STAGED, COLL_GPU_USER_OP_REASON);
    EXPECT(decision->host_banks && decision->all_execute && !plan->pulling);
    EXPECT(rounds->unit == 24 && rounds->window == (MIB / 24 + 1) * 24 && rounds->count == 24);

    CASE("their copies need no turn on the GPU, so they overlap the rounds without MPS too");
    attributes[0].under_mps = attributes[1].under_mps = attributes[2].under_mps = false;
    expect_decision("large_extra_topo", "012", COLL_GPU_PATH_STAGED, COLL_GPU_USER_OP_REASON);
    EXPECT(decision->taking_turns && rounds->overlap && rounds->count == 24);

    CASE("but those of managed memory do");
    attributes[2].allocator = COLL_GPU_FROM_MANAGED;
    EXPECT(decide() == COLL_GPU_NO_REASON && !rounds->overlap && rounds->count == 2);
    attributes[2].allocator = attributes[0].allocator;

    CASE("a call that fits the bank has rounds too, unless it is short");
    attributes[0].largest_block = attributes[1].largest_block = attributes[2].largest_block =
        3 * MIB;
    EXPECT(decide() == COLL_GPU_NO_REASON && rounds->overlap && rounds->count == 3);
    attributes[0].largest_block = attributes[1].largest_block = attributes[2].largest_block =
        127 * KIB;
    EXPECT(decide() == COLL_GPU_NO_REASON && !rounds->overlap && rounds->count == 1);

    CASE("a bank with one item for each block has no halves, and a smaller one is of no use");
    settings.host_bank_bytes = 4 * 24 - 1;
    EXPECT(decide() == COLL_GPU_NO_REASON && !rounds->overlap && rounds->window == 24);
    settings.host_bank_bytes = 2 * 24 - 1;
    EXPECT(decide() == COLL_GPU_USER_OP_REASON);
}

static uint64_t draw_bytes(uint64_t *random)
{
    uint64_t most = UINT64_C(1) << random_below(random, 31);

    return random_next(random) % most;
}

static void draw(subject_t subject, uint64_t *random)
{
    char gpus[MAX_RANKS + 1] = "";
    int ranks = 2 + random_below(random, MAX_RANKS - 1);
    int kinds = 1 + random_below(random, 5);
    int percent_banked = 50 * random_below(random, 3);

    for (int rank = 0; rank < ranks; rank++) {
        gpus[rank] = (char)('a' + random_below(random, kinds));
        if (rank != ROOT && random_percent(random, 10)) {
            gpus[rank] = '-';
        }
    }
    begin(subject.collective, subject.family >= ALLREDUCE, gpus, draw_bytes(random));
    settings.bank_bytes = 4 * KIB + draw_bytes(random);
    settings.host_bank_bytes = draw_bytes(random);
    settings.reproducible = random_percent(random, 50);
    call.root_keeps_block = subject.family == GATHER || subject.family == SCATTER;
    for (int rank = 0; rank < size; rank++) {
        if (subject.uneven) {
            attributes[rank].largest_block = draw_bytes(random);
        }
        if (random_percent(random, percent_banked)) {
            bank(rank, random_below(random, size + 1), random_below(random, size + 1));
        }
        attributes[rank].under_mps = random_percent(random, 90);
        attributes[rank].refusal = random_percent(random, 2) ? COLL_GPU_NO_IPC : COLL_GPU_NO_REASON;
    }
}

/* The rounds cover every block, their windows fit the banks, and each partition has a rank. */
static void check_bounds(void)
{
    uint64_t largest = 0;
    int holders = 0;
    int partitions = 0;
    bool in_banks = plan->by_gpu && call.collective->sums_in_banks;

    for (int rank = 0; rank < size; rank++) {
        const uint8_t *asked = attributes[rank].banked_blocks;
        int windows = asked[COLL_GPU_SOURCE] + (plan->pulling ? 0 : asked[COLL_GPU_TARGET]);

        if (in_banks && coll_gpu_plan_leads_others(plan, rank)) {
            windows = call.collective->all_pairs ? size : 1;
        }
        EXPECT(windows * rounds->window <= decision->bank_bytes);
        EXPECT(!plan->pulling || !attributes[rank].exposed);
        EXPECT(plan->partition_of[rank] <= partitions);
        partitions += plan->partition_of[rank] == partitions;
        holders += windows > 0;
        largest = coll_gpu_max(largest, attributes[rank].largest_block);
    }
    EXPECT(rounds->partitions == partitions && decision->bank_holders == holders);
    EXPECT(decision->algorithm->bin == (largest > SMALL_MAX ? COLL_GPU_LARGE : COLL_GPU_SMALL));
    EXPECT(decision->bank_bytes <=
           (decision->host_banks ? settings.host_bank_bytes : settings.bank_bytes));
    EXPECT(rounds->window > 0 && rounds->window % rounds->unit == 0);
    EXPECT(!plan->by_gpu || (rounds->banked == NULL && (in_banks || rounds->window >= largest)));
    EXPECT(rounds->count == coll_gpu_divide_up(coll_gpu_max(largest, 1), rounds->window) *
                                (plan->by_gpu ? decision->algorithm->stages : 1));
}

static void test_seeded(subject_t subject)
{
    int refused = 0;
    int pulled = 0;
    int relayed = 0;

    for (int seed = 0; seed < SEEDS; seed++) {
        uint64_t random = random_at(subject.collective->id, seed);

        CASE("%s, seed %d", coll_gpu_collective_name(subject.collective->id), seed);
        draw(subject, &random);
        if (decide() != COLL_GPU_NO_REASON) {
            refused++;
            continue;
        }
        check_bounds();
        pulled += plan->pulling;
        relayed += !plan->pulling && rounds->count > 1 && rounds->banked != NULL;
    }
    EXPECT(refused > 0 && refused < SEEDS / 4 && pulled > 0 && relayed > 0);
}

int main(void)
{
    test_bins();
    test_automatic_bins();
    test_managed();
    test_by_gpu();
    test_sums_in_banks();
    test_pull_or_relay();
    test_bank_sizes();
    test_host_banks();
    for (const subject_t *subject = subjects; subject->collective != NULL; subject++) {
        if (subject->family != REDUCE_LOCAL) {
            test_seeded(*subject);
        }
    }
    return EXIT_SUCCESS;
}
