/*
 * Tries every interleaving of three ranks' concurrent kernels, of one block each: their stores and
 * polls of flags, their pauses, and their moves of data. The code and the batches are the real
 * ones. Then it shows, with mutants, that its checks can fail.
 */
#include "calls.h"

#include <string.h>

enum {
    CALLS = 2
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

#define STUCK "a launch makes no progress"
#define WRITTEN "a target is written in a call that falls back"

typedef struct script {
    const char *name;
    call_t call[CALLS];
    int gpu[RANKS];
    mutant_t mutants[7];
} script_t;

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

static const script_t *script;
static mutation_t mutation;

static ARRAY(state_t) states; /* that are yet to be expanded */
static size_t ends, relaunches;

static void reach(const state_t *state)
{
    if (is_new(state, sizeof *state)) {
        (void)APPEND(states, *state);
    }
}

static uint8_t *flag_at(state_t *state, uint64_t address)
{
    EXPECT((uint32_t)address < RANKS * sizeof(uint64_t));
    return &state->flag[owner_of(address)][(uint32_t)address / sizeof(uint64_t)];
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
    } else if (holds(calls_is_right(state->call, state->data), refusers ? WRITTEN : WRONG)) {
        if (++next.call < CALLS) {
            reach(&next);
        } else {
            ends++;
        }
    }
}

/* Returns whether the rank's kernel is still running. */
static bool step(state_t state, int rank, movers_t *movers)
{
    struct position *at = &state.at[rank];
    coll_gpu_batch_t *batch = &batches[state.call][rank];
    const replay_t replay = {first_epoch[rank] + at->peeked, .done = at->done};

    if (at->paused || (script->call[state.call].refusers & 1U << rank) != 0) {
        return false;
    }
    batch->shots.resumes = state.resumes;

    const operation_t operation = block_operation(batch, replay);
    for (unsigned i = 0; i < operation.flags; i++) {
        if ((at->taken >> i & 1) == 0) {
            take_flag(state, rank, &operation, i);
        }
    }
    if (operation.kind == MOVE_DATA && calls_move(state.call, rank, replay, movers, &state.data)) {
        at->done++;
        reach(&state);
    }
    return operation.kind != NO_OPERATION;
}

static void expand(state_t state)
{
    movers_t movers = {0};
    bool any_runs = false;

    for (int rank = 0; rank < RANKS; rank++) {
        any_runs |= step(state, rank, &movers);
    }
    if (!any_runs) {
        follow_launch(&state);
    }
}

/* The least by which a rank's epoch rises: from round to round, or if it launches nothing. */
static uint64_t epoch_step(int call, int rank)
{
    if ((script->call[call].refusers & 1U << rank) != 0) {
        return mutation != NO_STEP_ON_REFUSAL;
    }
    uint64_t span = coll_gpu_shots_span(&batches[call][rank].shots);

    /* The last value is only in the rank's own flag, and would do no harm there. */
    return mutation == NO_EPOCH_STEP ? 0 : mutation == SHORT_EPOCH_STEP ? span - 2 : span;
}

static bool explore(int with)
{
    coll_gpu_channel_t channel[RANKS];

    mutation = with;
    for (int rank = 0; rank < RANKS; rank++) {
        channel[rank] = (coll_gpu_channel_t){channel_of(rank), .epoch = first_epoch[rank]};
    }
    calls_open(0);
    for (int call = 0; call < CALLS; call++) {
        calls_add(&script->call[call], script->gpu, channel);
        for (int rank = 0; rank < RANKS; rank++) {
            batches[call][rank].shots.half *= mutation != ONE_HALF;
            channel[rank].epoch += epoch_step(call, rank);
        }
    }
    states.count = ends = relaunches = 0;
    reach(&(state_t){0});
    while (states.count > 0 && !has_found()) {
        expand(states.at[--states.count]);
    }
    calls_close();
    return ends > 0 && relaunches > 0;
}

int main(void)
{
    setlinebuf(stdout);
    for (script = scripts; script < scripts + COLL_GPU_LENGTH(scripts); script++) {
        search(script->name, explore, script->mutants);
    }
    coll_gpu_plan_release(&plan);
    return EXIT_SUCCESS;
}
