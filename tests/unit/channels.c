/*
 * When the decision gives a call to concurrent kernels, and how many blocks each may have. Every
 * case is put to every rank, and all must arrive at the same.
 */
#include "coll_gpu/call/algorithm.h"
#include "coll_gpu/call/collective.h"
#include "coll_gpu/plan/channel.h"
#include "coll_gpu/proto/direct/decision.h"
#include "tests/unit/expect.h"

#include <string.h>

#define RANKS (COLL_GPU_CHANNEL_RANKS + 1)
#define MULTIPROCESSORS 132
#define MOST COLL_GPU_CHANNEL_BLOCKS

static coll_gpu_settings_t settings;
static coll_gpu_call_t call;
static bool resting;
static int size;
static coll_gpu_attributes_t attributes[RANKS];
static coll_gpu_decision_t decision;

static void use_algorithm(const char *name)
{
    EXPECT(coll_gpu_parse_bins(name, (coll_gpu_choices_t){.algorithms = coll_gpu_bcast.algorithms},
                               settings.algorithm[COLL_GPU_ID_bcast]));
}

/* `gpus` has a letter for each rank's GPU, or - if it has no bytes. No memory can be mapped. */
static void begin(const char *what, const char *gpus, bool under_mps)
{
    CASE("%s, on %s", what, gpus);
    settings = (coll_gpu_settings_t){.bank_bytes = COLL_GPU_MIB, .host_bank_bytes = COLL_GPU_MIB};
    use_algorithm("auto");
    call = (coll_gpu_call_t){.collective = &coll_gpu_bcast, .form = COLL_GPU_BLOCKING};
    resting = false;
    size = (int)strlen(gpus);
    memset(attributes, 0, sizeof attributes);
    for (int rank = 0; rank < size; rank++) {
        if (gpus[rank] != '-') {
            attributes[rank] = (coll_gpu_attributes_t){.has_gpu = true,
                                                       .under_mps = under_mps,
                                                       .banked_blocks = {1, 1},
                                                       .why_banked = COLL_GPU_NOT_MAPPABLE,
                                                       .largest_block = COLL_GPU_MIB,
                                                       .gpu = (uint64_t)gpus[rank],
                                                       .multiprocessors = MULTIPROCESSORS};
        }
    }
}

static void expose(int first, int end)
{
    for (int rank = first; rank < end; rank++) {
        memset(attributes[rank].banked_blocks, 0, sizeof attributes[rank].banked_blocks);
        attributes[rank].why_banked = COLL_GPU_NO_REASON;
        attributes[rank].exposed = true;
    }
}

/* Returns the blocks of each kernel, or 0. */
static int decide(void)
{
    const coll_gpu_attributes_t *all[RANKS];
    int partition_of[RANKS];
    int gpu_of[RANKS];
    uint8_t banked[RANKS][COLL_GPU_SIDES];

    for (int rank = 0; rank < size; rank++) {
        all[rank] = &attributes[rank];
    }
    for (int rank = 0; rank < size; rank++) {
        const coll_gpu_members_t members = {rank, size, .peers = size};
        const coll_gpu_decision_t before = decision;
        coll_gpu_plan_t plan = {.size = size, .partition_of = partition_of, .gpu_of = gpu_of};
        coll_gpu_call_t own = call;

        own.members = &members;

        const coll_gpu_question_t question = {
            &settings, &own,
            coll_gpu_algorithm_for(&settings, &own, COLL_GPU_ONE_GPU, all[rank]->largest_block),
            all, .rests = resting};
        EXPECT(coll_gpu_decide(&question, &plan, banked, &decision) == COLL_GPU_NO_REASON);
        EXPECT((decision.channel_blocks > 0) ==
               (decision.outcome.path == COLL_GPU_PATH_CONCURRENT));
        EXPECT(rank == 0 ||
               (decision.channel_blocks == before.channel_blocks &&
                decision.rests == before.rests && decision.algorithm == before.algorithm));
    }
    return decision.channel_blocks;
}

static void test_memory(void)
{
    begin("memory that is not mapped", "abc", false);
    EXPECT(decide() == MOST && decision.outcome.reason == COLL_GPU_NOT_MAPPABLE);
    expose(0, 2);
    EXPECT(decide() == MOST);
    expose(2, 3);
    EXPECT(decide() == 0 && decision.outcome.path == COLL_GPU_PATH_ZERO_COPY);
    settings.protocol = COLL_GPU_PROTOCOL_CONCURRENT;
    EXPECT(decide() == MOST && decision.outcome.reason == COLL_GPU_BY_REQUEST);
}

static void test_blocks(void)
{
    begin("ranks share a GPU's multiprocessors", "aaaab", true);
    EXPECT(decide() == MULTIPROCESSORS / 4);
    attributes[4].sharers = 6; /* in another communicator */
    EXPECT(decide() == MULTIPROCESSORS / 6);
    attributes[0].multiprocessors = 4;
    EXPECT(decide() == 1);
    attributes[0].multiprocessors = 3;
    EXPECT(decide() == 0);

    begin("ranks take turns", "abb", false);
    EXPECT(decide() == 0 && decision.outcome.path == COLL_GPU_PATH_BANKED);
    settings.protocol = COLL_GPU_PROTOCOL_CONCURRENT;
    EXPECT(decide() == MOST);

    begin("a rank takes turns with one of another communicator", "ab", false);
    attributes[1].sharers = 2;
    EXPECT(decide() == 0);
}

static void test_ranks(void)
{
    begin("the most kernels", "abcdefghijkl-mnopqrstuvwx", false);
    EXPECT(decide() == MOST);
    begin("too many kernels", "abcdefghijklmnopqrstuvwxy", false);
    EXPECT(decide() == 0);
    begin("one kernel", "-a-", false);
    EXPECT(decide() == 0);

    begin("a rank has only pinned memory", "ab-", false);
    attributes[2].largest_block = COLL_GPU_MIB;
    EXPECT(decide() == 0);
}

/* Not even a user who asks for them gets these calls run by concurrent kernels. */
static void test_obstacles(void)
{
    for (int obstacle = 0; obstacle < 5; obstacle++) {
        begin("an obstacle", "abc", false);
        settings.protocol = COLL_GPU_PROTOCOL_CONCURRENT;
        call.form = obstacle == 0   ? COLL_GPU_NONBLOCKING
                    : obstacle == 1 ? COLL_GPU_PERSISTENT
                                    : COLL_GPU_BLOCKING;
        attributes[1].refusal = obstacle == 2 ? COLL_GPU_NO_IPC : COLL_GPU_NO_REASON;
        attributes[2].multiprocessors = obstacle == 3 ? 0 : MULTIPROCESSORS;
        use_algorithm(obstacle == 4 ? "sequential" : "auto");
        EXPECT(decide() == 0 && decision.outcome.path == COLL_GPU_PATH_BANKED);
    }
}

static void test_settings(void)
{
    begin("the user asks for the direct protocol", "abc", false);
    settings.protocol = COLL_GPU_PROTOCOL_DIRECT;
    EXPECT(decide() == 0);

    begin("the user chooses a copy strategy", "abc", false);
    settings.strategy[COLL_GPU_SMALL] = COLL_GPU_ENGINE;
    EXPECT(decide() == MOST);
    settings.strategy[COLL_GPU_LARGE] = COLL_GPU_ENGINE;
    EXPECT(decide() == 0);

    begin("the user chooses a grid mapping", "abc", false);
    settings.mapping[COLL_GPU_LARGE] = COLL_GPU_STRIP_MINE + 1;
    EXPECT(decide() == 0);
}

/* Only a call that would have had such kernels counts toward the end of a rest. */
static void test_rest(void)
{
    begin("kernels have paused too often", "abc", false);
    resting = true;
    EXPECT(decide() == 0 && decision.rests);
    call.form = COLL_GPU_NONBLOCKING;
    EXPECT(decide() == 0 && !decision.rests);
    call.form = COLL_GPU_BLOCKING;
    expose(0, size);
    EXPECT(decide() == 0 && !decision.rests);
    settings.protocol = COLL_GPU_PROTOCOL_CONCURRENT;
    EXPECT(decide() == MOST);
}

int main(void)
{
    test_memory();
    test_blocks();
    test_ranks();
    test_obstacles();
    test_settings();
    test_rest();
    return EXIT_SUCCESS;
}
