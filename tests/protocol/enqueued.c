/*
 * Tries every interleaving of three ranks' enqueued kernels, of one block each. No host stands
 * between their calls, so one rank may be in the next while another is in the last. The code and
 * the batches are the real ones. Then it shows, with mutants, that its checks can fail.
 */
#include "calls.h"

typedef enum mutation {
    FAITHFUL,
    ONE_HALF,
    ONE_SET_OF_FLAGS,
    NO_NOTE,
    NO_MORE_BIT,
    UNSIGNED_COMPARISON,
    PACKETS_IGNORE_FLAGS,
    EQUAL_TAGS,
    OTHER_SIGNATURE
} mutation_t;

#define STUCK "the kernels wait for ever"
#define DIFFERS "a kernel finds that the calls differ"

typedef struct script {
    const char *name;
    uint64_t shots; /* of earlier calls */
    call_t call[MOST_CALLS];
    int gpu[RANKS];
    mutant_t mutants[6];
} script_t;

#define PACKETS BLOCK_STRIDE, .packets = true
#define VARYING(windows) ALLTOALL, (windows)*4 * WINDOW, .varying = true
#define WRAP (UINT64_C(1) << 32)

/* clang-format off */
static const script_t scripts[] = {
    /* The flags wrap around within the second call. */
    {"all kinds", WRAP - 3,
     {{ALLREDUCE, PACKETS, .in_place = true}, {ALLREDUCE, LONGEST / 3 * 2, LARGE, .in_place = true},
      {SCAN, .bytes = WINDOW}, {ALLTOALL, PACKETS, .in_place = true}, {ALLREDUCE, .bytes = WINDOW}},
     {0, 0, 0},
     {MUTANT(ONE_HALF, RACE), MUTANT(ONE_SET_OF_FLAGS, DIFFERS), MUTANT(NO_NOTE, DIFFERS),
      MUTANT(UNSIGNED_COMPARISON, WRONG), MUTANT(OTHER_SIGNATURE, DIFFERS)}},
    /* They change their sign. */
    {"varying sizes", WRAP / 2 - 2,
     {{VARYING(3)}, {ALLREDUCE, WINDOW, LARGE}, {VARYING(2)}, {ALLGATHER, PACKETS}},
     {0, 1, 1},
     {MUTANT(NO_MORE_BIT, DIFFERS), MUTANT(ONE_HALF, RACE)}},
    /* The root needs no packet. The first have the tag 0, as the memory has that was never used. */
    {"one way", WRAP - 1,
     {{BCAST, PACKETS}, {BCAST, PACKETS}, {BCAST, PACKETS}, {BCAST, WINDOW, LARGE},
      {REDUCE, PACKETS}},
     {0, 1, 2},
     {MUTANT(PACKETS_IGNORE_FLAGS, STUCK), MUTANT(PACKETS_IGNORE_FLAGS, RACE),
      MUTANT(EQUAL_TAGS, WRONG)}},
};
/* clang-format on */

/* Its bytes are hashed. */
typedef struct state {
    uint64_t flag[RANKS][2][RANKS];
    uint64_t shots[RANKS];
    struct position {
        uint64_t peeked;
        uint32_t more; /* see replay_t */
        uint8_t call;
        uint8_t done;   /* operations */
        uint16_t taken; /* a bit for each flag of the next */
    } at[RANKS];
    uint32_t data;
    uint32_t unused;
} state_t;

static const script_t *script;
static int calls;
static mutation_t mutation;

static ARRAY(state_t) states; /* that are yet to be expanded */
static state_t current;
static size_t ends;

static void reach(const state_t *state)
{
    if (is_new(state, sizeof *state)) {
        (void)APPEND(states, *state);
    }
}

static uint64_t *word_at(state_t *state, uint64_t address)
{
    size_t index = (uint32_t)address / sizeof(uint64_t);
    size_t set = index / COLL_GPU_CHANNEL_RANKS;
    size_t writer = index % COLL_GPU_CHANNEL_RANKS;

    if ((uint32_t)address == offsetof(coll_gpu_row_t, shots)) {
        return &state->shots[owner_of(address)];
    }
    EXPECT(set < 2 && writer < RANKS);
    return &state->flag[owner_of(address)][mutation != ONE_SET_OF_FLAGS ? set : 0][writer];
}

static uint64_t read_flag(uint64_t address)
{
    return *word_at(&current, address);
}

static answer_t answer_of(int rank, const operation_t *operation, unsigned i)
{
    answer_t answer = operation->answer[i];

    if ((mutation == NO_MORE_BIT && answer == ASKS_FOR_MORE) ||
        (mutation == PACKETS_IGNORE_FLAGS && script->call[current.at[rank].call].packets) ||
        (mutation == UNSIGNED_COMPARISON && read_flag(operation->flag[i]) >= operation->value[i] &&
         answer != ASKS_FOR_MORE)) {
        return HAS_COME;
    }
    return answer;
}

/* One thread's store or poll. Returns false if it must wait. */
static bool take_flag(int rank, const operation_t *operation, unsigned i)
{
    state_t next = current;
    struct position *at = &next.at[rank];
    uint64_t *word = word_at(&next, operation->flag[i]);

    if (operation->kind == PEEK) {
        at->peeked = *word;
    } else if (operation->kind == AWAIT) {
        answer_t answer = answer_of(rank, operation, i);

        if (answer == NOT_YET || !holds(answer != HAS_FAILED, DIFFERS)) {
            return answer != NOT_YET;
        }
        at->more |= (uint32_t)(answer == ASKS_FOR_MORE) << at->done;
    } else if (operation->kind != NOTE || mutation != NO_NOTE) {
        *word = operation->value[i];
    }
    at->taken |= 1U << i;
    if (at->taken == (1U << operation->flags) - 1) {
        at->done++;
        at->taken = 0;
    }
    reach(&next);
    return true;
}

/* Returns whether the rank can take any step. */
static bool step(int rank, movers_t *movers)
{
    const struct position *at = &current.at[rank];
    const replay_t replay = {at->peeked, at->done, at->more, .read = read_flag};
    const operation_t operation = block_operation(&batches[at->call][rank], replay);
    state_t next = current;
    bool can = false;

    for (unsigned i = 0; i < operation.flags; i++) {
        can |= (at->taken >> i & 1) == 0 && take_flag(rank, &operation, i);
    }
    if (operation.kind == NO_OPERATION) {
        next.at[rank] = (struct position){.call = at->call + 1};
    } else if (operation.kind == MOVE_DATA &&
               calls_move(at->call, rank, replay, movers, &next.data)) {
        next.at[rank].done++;
    } else {
        return can;
    }
    reach(&next);
    return true;
}

static void expand(void)
{
    movers_t movers = {0};
    bool all_ended = true;
    bool any_can = false;

    for (int rank = 0; rank < RANKS; rank++) {
        if (current.at[rank].call < calls) {
            all_ended = false;
            any_can |= step(rank, &movers);
        }
    }
    holds(all_ended || any_can, STUCK);
    for (int call = 0; all_ended && call < calls; call++) {
        holds(calls_is_right(call, current.data), WRONG);
    }
    ends += all_ended;
}

static void add_call(int call)
{
    coll_gpu_channel_t channel[RANKS];

    for (int rank = 0; rank < RANKS; rank++) {
        bool differs = mutation == OTHER_SIGNATURE && rank == 1 && call == calls - 1;

        channel[rank] = (coll_gpu_channel_t){channel_of(rank),
                                             .enqueued = {2 * (call + 1) + 16 * differs, rank}};
    }
    calls_add(&script->call[call], script->gpu, channel);
    for (int rank = 0; rank < RANKS; rank++) {
        batches[call][rank].shots.enqueued = true;
        batches[call][rank].shots.half *= mutation != ONE_HALF;
    }
}

static bool explore(int with)
{
    state_t first = {0};

    mutation = with;
    for (calls = 0; calls < MOST_CALLS && script->call[calls].bytes > 0;) {
        calls++;
    }
    /* Were a packet's tags equal, zeros would look as this does now. */
    calls_open(mutation == EQUAL_TAGS ? WRAP : 0);
    for (int call = 0; call < calls; call++) {
        add_call(call);
    }
    for (int rank = 0; rank < RANKS; rank++) {
        first.shots[rank] = script->shots;
        for (uint64_t shot = script->shots - 1; shot <= script->shots; shot++) {
            for (int writer = 0; writer < RANKS; writer++) {
                first.flag[rank][shot % 2][writer] = shot << 32;
            }
        }
    }
    states.count = ends = 0;
    reach(&first);
    while (states.count > 0 && !has_found()) {
        current = states.at[--states.count];
        expand();
    }
    calls_close();
    return ends > 0;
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
