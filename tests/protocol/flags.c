/*
 * Tries every interleaving of three ranks' concurrent kernels, of one block each: their stores and
 * polls of flags, their pauses, and their moves of data. The code and the batches are the real
 * ones. Then it shows, with mutants, that its checks can fail.
 *
 * A shot's data moves in one step. Two such steps that could be under way together must have no
 * word in common that either writes, and so no finer interleaving has another result.
 */
#include "block.h"
#include "table.h"
#include "tests/unit/group.h"

#include <string.h>

enum {
    RANKS = BLOCK_RANKS,
    CALLS = 2,
    WINDOW = 2048,
    LONGEST = RANKS * 3 * WINDOW,
    HALF = 4 * WINDOW, /* as much of each as is used */
    /* A rank's words: a space for each call, and two halves. */
    SPACE_WORDS = 2 * LONGEST / COLL_GPU_WIDEST,
    RANK_WORDS = CALLS * SPACE_WORDS + 2 * HALF / COLL_GPU_WIDEST,
    FLOATS = COLL_GPU_WIDEST / sizeof(float)
};

typedef enum mutation {
    FAITHFUL,
    ONE_HALF,
    NO_EPOCH_STEP,
    SHORT_EPOCH_STEP,
    NO_STEP_ON_REFUSAL,
    NO_RESUMING,
    NO_NOTE,
    UNSIGNED_COMPARISON,
    IGNORES_A_RANK,
    SKIPS_A_STORE
} mutation_t;

#define RACE "two ranks race for a word"
#define WRONG "a result is wrong"
#define STUCK "a launch makes no progress"
#define WRITTEN "a target is written in a call that falls back"

typedef struct script {
    const char *name;
    struct {
        family_t family;
        int bytes;
        coll_gpu_bin_t bin; /* a large one takes two shots */
        bool in_place;
        unsigned
            refusers; /* a bit for each rank that launches no kernel, so that the call falls back */
    } call[CALLS];
    int gpu[RANKS];
    struct {
        mutation_t mutation;
        const char *name;
        const char *breaks;
    } mutants[7];
} script_t;

#define LARGE .bin = COLL_GPU_LARGE
#define MUTANT(name, breaks)                                                                       \
    {                                                                                              \
        name, #name, breaks                                                                        \
    }

/* clang-format off */
static const script_t scripts[] = {
    {"one shot", {{ALLREDUCE, 3 * WINDOW, .in_place = true}, {SCAN, .bytes = WINDOW / 2}},
     {0, 0, 0},
     {MUTANT(ONE_HALF, RACE), MUTANT(NO_EPOCH_STEP, WRONG), MUTANT(NO_RESUMING, RACE),
      MUTANT(NO_NOTE, WRONG), MUTANT(UNSIGNED_COMPARISON, WRONG), MUTANT(SKIPS_A_STORE, STUCK)}},
    {"two shots", {{ALLREDUCE, LONGEST, LARGE, .in_place = true}, {ALLREDUCE, WINDOW, LARGE}},
     {0, 1, 1},
     {MUTANT(ONE_HALF, RACE), MUTANT(SHORT_EPOCH_STEP, WRONG), MUTANT(IGNORES_A_RANK, WRONG)}},
    /* The root reads nothing, and the others write nothing. */
    {"one way", {{BCAST, .bytes = 3 * WINDOW}, {BCAST, WINDOW, LARGE}}, {0, 1, 2},
     {MUTANT(ONE_HALF, RACE)}},
    {"refusal", {{ALLREDUCE, 2 * WINDOW, .refusers = 1 << 1}, {ALLREDUCE, .bytes = WINDOW}}, {0, 1, 2},
     {MUTANT(NO_STEP_ON_REFUSAL, WRONG), MUTANT(IGNORES_A_RANK, WRITTEN)}},
};
/* clang-format on */

/* One channel's flags wrap around in the first call, and another's change their sign. */
static const uint64_t first_epoch[RANKS] = {UINT64_MAX - 1, INT64_MAX - 1, 1};

typedef struct data {
    float word[RANKS * RANK_WORDS][FLOATS];
} data_t;

/* Its bytes are hashed. Flags count from their channel's first epoch. */
typedef struct state {
    uint32_t data;
    uint8_t call;
    uint8_t resumes;
    uint8_t flag[RANKS][RANKS];
    struct position {
        uint8_t peeked;
        uint8_t done;  /* operations */
        uint8_t taken; /* a bit for each flag of the next */
        uint8_t paused;
    } at[RANKS];
    uint8_t unused;
} state_t;

/* What a step that moves data does to one version of it. */
typedef struct effect {
    uint32_t data;
    uint64_t touched[RANKS * RANK_WORDS / 64], written[RANKS * RANK_WORDS / 64];
} effect_t;

static const script_t *script;
static mutation_t mutation;
static const char *sought; /* other properties only end the path that breaks them; NULL for any */
static const char *found;

static coll_gpu_batch_t batches[CALLS][RANKS][2]; /* for a first launch, and for any other */
static model_t models[CALLS];

static ARRAY(state_t) states; /* that are yet to be expanded */
static ARRAY(data_t) versions;
static ARRAY(effect_t) effects;
static table_t state_numbers, version_numbers, effect_numbers;
static size_t ends, relaunches;

void give_up(const char *why)
{
    fail(__FILE__, __LINE__, why);
}

static bool holds(bool condition, const char *otherwise)
{
    if (!condition && (sought == NULL || strcmp(sought, otherwise) == 0)) {
        found = otherwise;
    }
    return condition;
}

static uint64_t hash_of(const void *object, size_t bytes)
{
    uint64_t hash = 0;

    for (size_t at = 0; at < bytes; at += sizeof hash) {
        uint64_t word = 0;

        memcpy(&word, (const char *)object + at, coll_gpu_min(sizeof word, bytes - at));
        hash = random_at(hash ^ word, 0);
    }
    return hash;
}

static void reach(const state_t *state)
{
    uint32_t *number = table_find(&state_numbers, hash_of(state, sizeof *state));

    if (*number == 0) {
        *number = 1;
        (void)APPEND(states, *state);
    }
}

static uint32_t number_of(const data_t *data)
{
    uint32_t *number = table_find(&version_numbers, hash_of(data, sizeof *data));

    if (*number == 0) {
        *number = 1 + APPEND(versions, *data);
    }
    return *number - 1;
}

static uint64_t channel_of(int rank)
{
    return (uint64_t)(rank + 1) << 32;
}

static int owner_of(uint64_t address)
{
    EXPECT(channel_of(0) <= address && address < channel_of(RANKS));
    return (int)(address >> 32) - 1;
}

static uint8_t *flag_at(state_t *state, uint64_t address)
{
    EXPECT((uint32_t)address < RANKS * sizeof(uint64_t));
    return &state->flag[owner_of(address)][(uint32_t)address / sizeof(uint64_t)];
}

static size_t word_in_space(int call, int rank, uint64_t offset)
{
    EXPECT(offset < models[call].space);
    return (size_t)rank * RANK_WORDS + (size_t)call * SPACE_WORDS + offset / COLL_GPU_WIDEST;
}

/* The step that is moving data. */
static struct {
    int call, rank;
    data_t data;
    effect_t effect;
} mover;

static void *access_word(uint64_t address, size_t bytes, bool writes)
{
    uint64_t half = batches[mover.call][mover.rank][0].shots.half;
    uint64_t offset = (uint32_t)address - COLL_GPU_FLAGS_BYTES;
    size_t word = 0;

    EXPECT(bytes == COLL_GPU_WIDEST);
    if (address < channel_of(0)) {
        word = word_in_space(mover.call, mover.rank, address - GROUP_SPACE);
    } else {
        offset = offset < HALF ? offset : offset - half + HALF;
        EXPECT(offset < UINT64_C(2) * HALF);
        word =
            (size_t)owner_of(address) * RANK_WORDS + (size_t)CALLS * SPACE_WORDS + offset / bytes;
    }
    mover.effect.touched[word / 64] |= UINT64_C(1) << word % 64;
    mover.effect.written[word / 64] |= (uint64_t)writes << word % 64;
    return mover.data.word[word];
}

static operation_t next_operation(const state_t *state, int rank, block_access_fn *access)
{
    const struct position *at = &state->at[rank];

    if (at->paused) {
        return (operation_t){NO_OPERATION};
    }
    return block_operation(&batches[state->call][rank][state->resumes],
                           first_epoch[rank] + at->peeked, at->done, access);
}

static uint32_t effect_of(const state_t *state, int rank)
{
    const uint32_t key[] = {
        state->data,         rank, state->call, state->resumes, state->at[rank].peeked,
        state->at[rank].done};
    uint32_t *number = table_find(&effect_numbers, hash_of(key, sizeof key));

    if (*number == 0) {
        mover.call = state->call;
        mover.rank = rank;
        mover.data = versions.at[state->data];
        mover.effect = (effect_t){0};
        next_operation(state, rank, access_word);
        mover.effect.data = number_of(&mover.data);
        *number = 1 + APPEND(effects, mover.effect);
    }
    return *number - 1;
}

static bool conflict(const effect_t *a, const effect_t *b)
{
    uint64_t common = 0;

    for (size_t i = 0; i < COLL_GPU_LENGTH(a->touched); i++) {
        common |= (a->touched[i] & b->written[i]) | (a->written[i] & b->touched[i]);
    }
    return common != 0;
}

/* One thread's store or poll. A poll that finds the flag too low may be the block's last. */
static void take_flag(state_t next, int rank, const operation_t *operation, unsigned i)
{
    struct position *at = &next.at[rank];
    uint8_t *flag = flag_at(&next, operation->flag[i]);
    uint64_t epoch = first_epoch[owner_of(operation->flag[i])];

    if (operation->kind == PEEK) {
        at->peeked = *flag;
    } else if (operation->kind == AWAIT) {
        at->paused = mutation == UNSIGNED_COMPARISON
                         ? epoch + *flag < operation->value[i]
                         : !block_has_reached(epoch + *flag, operation->value[i]);
        at->paused &= mutation != IGNORES_A_RANK || i != 1;
    } else if (operation->kind == NOTE
                   ? mutation != NO_NOTE
                   : mutation != SKIPS_A_STORE || (int)i != (rank + 1) % RANKS) {
        EXPECT(operation->value[i] - epoch <= UINT8_MAX);
        *flag = (uint8_t)(operation->value[i] - epoch);
    }
    at->taken |= 1U << i;
    if (at->paused) {
        at->done = at->taken = 0;
    } else if (at->taken == (1U << operation->flags) - 1) {
        at->done++;
        at->taken = 0;
    }
    reach(&next);
}

/* Sums of three of these are exact. */
static float first_value(size_t word, int i)
{
    return (float)(1 + random_at(word, i) % 1000000);
}

static float right_value(int call, int rank, uint64_t offset, int i)
{
    const model_t *subject = &models[call];
    const coll_gpu_buffer_layout_t *layout = subject->layout[rank];
    uint64_t within = offset - coll_gpu_buffer_layout_address(layout, COLL_GPU_TARGET, 0);
    origin_t origin = model_origin(subject, rank, 0);
    float sum = 0;

    if (script->call[call].refusers != 0 ||
        within >= coll_gpu_buffer_layout_size(layout, COLL_GPU_TARGET, 0)) {
        return first_value(word_in_space(call, rank, offset), i);
    }
    for (int from = origin.first; from < origin.end; from++) {
        uint64_t source = coll_gpu_buffer_layout_address(subject->layout[from], COLL_GPU_SOURCE, 0);

        sum += first_value(word_in_space(call, from, source + within), i);
    }
    return sum;
}

static bool is_right(int call, const data_t *data)
{
    bool right = true;

    for (int rank = 0; rank < RANKS; rank++) {
        for (uint64_t offset = 0; right && offset < models[call].space; offset += COLL_GPU_WIDEST) {
            for (int i = 0; i < FLOATS; i++) {
                right &= data->word[word_in_space(call, rank, offset)][i] ==
                         right_value(call, rank, offset, i);
            }
        }
    }
    return right;
}

/* The hosts' part, once all kernels have ended. */
static void follow_launch(const state_t *state)
{
    state_t next = {.data = state->data, .call = state->call};
    unsigned refusers = script->call[state->call].refusers;
    bool paused = false;
    bool advanced = !state->resumes;

    memcpy(next.flag, state->flag, sizeof next.flag);
    for (int rank = 0; rank < RANKS; rank++) {
        paused |= state->at[rank].paused;
        advanced |= state->flag[rank][rank] != state->at[rank].peeked;
    }
    if (paused && refusers == 0) {
        next.resumes = mutation != NO_RESUMING;
        relaunches++;
        if (holds(advanced, STUCK)) {
            reach(&next);
        }
    } else if (holds(is_right(state->call, &versions.at[state->data]),
                     refusers ? WRITTEN : WRONG)) {
        if (++next.call < CALLS) {
            reach(&next);
        } else {
            ends++;
        }
    }
}

static void expand(state_t state)
{
    uint32_t effect[RANKS];
    int movers = 0;
    bool all_ended = true;

    for (int rank = 0; rank < RANKS; rank++) {
        if ((script->call[state.call].refusers & 1U << rank) != 0) {
            continue;
        }
        operation_t operation = next_operation(&state, rank, NULL);

        all_ended &= operation.kind == NO_OPERATION;
        for (unsigned i = 0; i < operation.flags; i++) {
            if ((state.at[rank].taken >> i & 1) == 0) {
                take_flag(state, rank, &operation, i);
            }
        }
        if (operation.kind == MOVE_DATA) {
            state_t next = state;

            effect[movers] = effect_of(&state, rank);
            for (int i = 0; i < movers; i++) {
                holds(!conflict(&effects.at[effect[i]], &effects.at[effect[movers]]), RACE);
            }
            next.data = effects.at[effect[movers++]].data;
            next.at[rank].done++;
            reach(&next);
        }
    }
    if (all_ended) {
        follow_launch(&state);
    }
}

/* The least by which a rank's epoch rises: from round to round, or if it launches nothing. */
static uint64_t epoch_step(int call, int rank)
{
    if ((script->call[call].refusers & 1U << rank) != 0) {
        return mutation != NO_STEP_ON_REFUSAL;
    }
    uint64_t span = coll_gpu_shots_span(&members[rank].shots);

    /* The last value is only in the rank's own flag, and would do no harm there. */
    return mutation == NO_EPOCH_STEP ? 0 : mutation == SHORT_EPOCH_STEP ? span - 2 : span;
}

static void encode_call(int call, coll_gpu_channel_t *channel)
{
    const subject_t *subject = subjects;

    while (subject->family != script->call[call].family) {
        subject++;
    }
    for (algorithm = subject->collective->algorithms; algorithm->bin != script->call[call].bin;) {
        algorithm++;
    }
    model = (model_t){*subject, RANKS, .in_place = script->call[call].in_place,
                      .partitions = 1 + script->gpu[RANKS - 1]};
    for (int rank = 0; rank < RANKS; rank++) {
        model.partition_of[rank] = script->gpu[rank];
        model.bytes[rank][0] = (uint64_t)script->call[call].bytes;
    }
    model_describe(&model);
    models[call] = model;
    EXPECT(group_open(COLL_GPU_CHANNEL_BLOCKS) == RANKS && !group_lower());
    for (int rank = 0; rank < RANKS; rank++) {
        coll_gpu_batch_t *batch = batches[call][rank];

        batch[0] = *group_encode(&members[rank], channel);
        EXPECT(batch->shots.window <= WINDOW);
        EXPECT(batch->shots.last_stage == (algorithm->bin == COLL_GPU_LARGE ? 2 : 1));
        batch[0].shots.rows = 1;
        batch[0].shots.half *= mutation != ONE_HALF;
        batch[1] = batch[0];
        batch[1].shots.resumes = true;
    }
    for (int rank = 0; rank < RANKS; rank++) {
        channel[rank].epoch += epoch_step(call, rank);
    }
    group_close();
}

static void explore(void)
{
    coll_gpu_channel_t channel[RANKS];

    for (int rank = 0; rank < RANKS; rank++) {
        channel[rank] = (coll_gpu_channel_t){channel_of(rank), .epoch = first_epoch[rank]};
    }
    for (int call = 0; call < CALLS; call++) {
        encode_call(call, channel);
    }
    for (size_t word = 0; word < COLL_GPU_LENGTH(mover.data.word); word++) {
        for (int i = 0; i < FLOATS; i++) {
            mover.data.word[word][i] = first_value(word, i);
        }
    }
    found = NULL;
    states.count = versions.count = effects.count = ends = relaunches = 0;
    table_clear(&state_numbers);
    table_clear(&version_numbers);
    table_clear(&effect_numbers);
    reach(&(state_t){.data = number_of(&mover.data)});
    while (states.count > 0 && found == NULL) {
        expand(states.at[--states.count]);
    }
    for (int call = 0; call < CALLS; call++) {
        model_release(&models[call]);
    }
}

int main(void)
{
    setlinebuf(stdout);
    for (script = scripts; script < scripts + COLL_GPU_LENGTH(scripts); script++) {
        CASE("%s", script->name);
        mutation = FAITHFUL;
        sought = NULL;
        explore();
        printf("%s: %s in %zu states\n", script->name, found != NULL ? found : "all is well",
               state_numbers.count);
        EXPECT(found == NULL && ends > 0 && relaunches > 0);
        for (int i = 0; script->mutants[i].name != NULL; i++) {
            CASE("%s, with %s", script->name, script->mutants[i].name);
            mutation = script->mutants[i].mutation;
            sought = script->mutants[i].breaks;
            explore();
            EXPECT(found != NULL);
            printf("    with %s: %s, after %zu states\n", script->mutants[i].name, found,
                   state_numbers.count);
        }
    }
    coll_gpu_plan_release(&plan);
    return EXIT_SUCCESS;
}
