/*
 * A position is an actor's variables before a step, and the values that the step has read so far.
 * To go on, the step runs again from its start, is given those values, and is cut off at the
 * operation after the next. So a position is plain data, and depends on no compiler's stack frames.
 */
#include "move.h"

#include "snapshot.h"

#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#define MOST_ATOMICS 64 /* in a step */

typedef struct position {
    int actor;
    uint32_t variables;
    uint32_t before; /* the position before its latest operation; 0 between steps */
    uint64_t value;  /* that this found */
    const void *word;
} position_t;

static space_t memories;
static space_t variables[MOST_RANKS];
static ARRAY(position_t) positions;
static ARRAY(move_t) moves;
static table_t position_numbers;
static table_t move_numbers;
static const mutant_t *spoilt;

/* By word and value: the actors that overwrite it; and above those, the actors told that none do.
 */
static table_t overwriters;
static bool finality_is_wrong;

/* The move that is being run. */
static struct {
    bool is_on;
    int actor;
    uint32_t memory;
    int choice;
    uint32_t earlier[MOST_ATOMICS]; /* its positions in the step, from the last back */
    int to_replay;
    bool is_replaying;
    bool is_made;
    position_t next;
    move_t move;
    jmp_buf cut;
} run;

static uint64_t name_of(const uint64_t *word, uint64_t value)
{
    return mix((uintptr_t)word, value);
}

static void note_overwritten(const uint64_t *word, uint64_t value)
{
    uint32_t *actors = table_find(&overwriters, name_of(word, value));

    finality_is_wrong |= !(*actors & 1U << run.actor) && (*actors >> ACTORS & ~(1U << run.actor));
    *actors |= 1U << run.actor;
}

bool finds_final_value(const move_t *move, int actor)
{
    if (move->found == 0) {
        return true;
    }
    uint32_t *actors = table_find(&overwriters, move->found);
    bool is_final = (*actors & ((1U << ACTORS) - 1) & ~(1U << actor)) == 0;

    *actors |= (uint32_t)is_final << ACTORS << actor;
    return is_final;
}

bool finality_was_wrong(void)
{
    bool wrong = finality_is_wrong;

    finality_is_wrong = false;
    return wrong;
}

void broken(const char *property)
{
    if (!run.is_on) {
        give_up(property);
    }
    if (!run.is_replaying) {
        run.move.breaks = property;
        longjmp(run.cut, 1);
    }
}

static uint64_t perform_or_spoil(atomic_t atomic)
{
    if (spoilt == NULL || spoilt->access != atomic.access || atomic.function == NULL ||
        strcmp(spoilt->function, atomic.function) != 0) {
        return perform_atomic(atomic);
    }
    if (spoilt->flag != 0) {
        const coll_gpu_slot_t *slot = processes[run.actor].module->slot();

        for (int i = 0; i < scenario->ranks; i++) {
            if (atomic.word == (char *)coll_gpu_slot_partition(slot, i) + spoilt->flag &&
                (i != run.actor || spoilt->value != 0)) {
                return coll_gpu_slot_sequence(slot, 0);
            }
        }
        return perform_atomic(atomic);
    }
    if (atomic.access != DO_SWAP) {
        return spoilt->value;
    }
    atomic.access = DO_STORE;
    perform_atomic(atomic);
    return atomic.expected;
}

static uint64_t make(atomic_t atomic)
{
    /* What the replayed part of the step wrote, it had written before, and others may have since.
     */
    if (run.is_replaying) {
        space_load(&memories, run.memory);
    }
    run.is_replaying = false;
    run.is_made = true;
    run.move.access = atomic.access;
    run.move.function = atomic.function;
    run.next.word = atomic.word;
    if (atomic.access == DO_CHOOSE) {
        run.move.choices = (int)atomic.value;
        return run.next.value = (uint64_t)run.choice;
    }
    const uint64_t *word = (uint64_t *)((uintptr_t)atomic.word & ~(sizeof *word - 1));
    run.move.found = name_of(word, *word);
    return run.next.value = perform_or_spoil(atomic);
}

uint64_t probe_atomic(atomic_t atomic)
{
    if (!run.is_on) {
        return atomic.access == DO_CHOOSE ? atomic.value - 1 : perform_atomic(atomic);
    }
    if (atomic.access != DO_CHOOSE &&
        (uintptr_t)atomic.word - (uintptr_t)shared >= sizeof *shared) {
        return perform_atomic(atomic);
    }
    if (run.is_made) {
        longjmp(run.cut, 1);
    }
    if (run.to_replay == 0) {
        return make(atomic);
    }
    const position_t *earlier = &positions.at[run.earlier[--run.to_replay]];
    if (earlier->word != atomic.word) {
        run.is_replaying = false;
        broken("plain memory changes under a step that has read it");
    }
    return earlier->value;
}

static uint32_t number_of(position_t position)
{
    uint64_t hash = mix(mix(mix(1 + (uint64_t)position.actor, position.variables), position.before),
                        mix(position.value, (uintptr_t)position.word));
    uint32_t *number = table_find(&position_numbers, hash);

    return *number != 0 ? *number : (*number = APPEND(positions, position));
}

static uint32_t finish_step(void)
{
    bool goes_on = world_step(run.actor);

    if (run.is_replaying) {
        run.is_replaying = false;
        broken("plain memory changes under a step that has read it");
    }
    uint32_t saved = run.actor < MOST_RANKS ? space_save(&variables[run.actor], NULL) : 0;
    return goes_on ? number_of((position_t){.actor = run.actor, .variables = saved}) : ENDED;
}

static void run_move(uint32_t from, uint32_t memory, int choice)
{
    position_t position = positions.at[from];

    run.to_replay = 0;
    for (uint32_t i = from; positions.at[i].before != 0; i = positions.at[i].before) {
        if (run.to_replay == MOST_ATOMICS) {
            give_up("a step is too long");
        }
        run.earlier[run.to_replay++] = i;
    }
    run.actor = position.actor;
    run.memory = memory;
    run.choice = choice;
    run.is_replaying = run.to_replay > 0;
    run.is_made = false;
    run.next =
        (position_t){.actor = position.actor, .variables = position.variables, .before = from};
    run.move = (move_t){.choices = 1};
    if (run.actor < MOST_RANKS) {
        space_load(&variables[run.actor], position.variables);
    }
    space_load(&memories, memory);
    run.is_on = true;
    if (setjmp(run.cut) == 0) {
        run.move.position = finish_step();
    } else {
        run.move.position = number_of(run.next);
    }
    run.is_on = false;
    run.move.memory = space_save(&memories, note_overwritten);
}

move_t move_of(uint32_t position, uint32_t memory, int choice)
{
    uint32_t *number =
        table_find(&move_numbers, mix((uint64_t)position << 32 | memory, (uint64_t)choice));

    if (*number == 0) {
        run_move(position, memory, choice);
        *number = APPEND(moves, run.move);
    }
    return moves.at[*number];
}

const char *check_end(uint32_t memory)
{
    space_load(&memories, memory);
    run.move.breaks = NULL;
    run.is_replaying = false;
    run.is_on = true;
    if (setjmp(run.cut) == 0) {
        world_end();
    }
    run.is_on = false;
    return run.move.breaks;
}

/* The shared memory is vast, and a page of it joins the snapshots when it is first written. */
static void add_page(int number, siginfo_t *fault, void *context)
{
    size_t bytes = (size_t)getpagesize();
    char *page = (char *)((uintptr_t)fault->si_addr & ~(bytes - 1));

    (void)context;
    if ((uintptr_t)page - (uintptr_t)shared >= sizeof *shared) {
        signal(number, SIG_DFL);
        return;
    }
    mprotect(page, bytes, PROT_READ | PROT_WRITE);
    space_add(&memories, page, bytes);
}

void moves_begin(const scenario_t *next, const mutant_t *mutant)
{
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = add_page, .sa_flags = SA_SIGINFO}, NULL);
    mprotect(shared, sizeof *shared, PROT_READ);
    space_clear(&memories);
    world_begin(next);
    space_begin(&memories);
    for (int id = 0; id < MOST_RANKS; id++) {
        space_clear(&variables[id]);
        space_add(&variables[id], processes[id].variables, processes[id].bytes);
        space_begin(&variables[id]);
    }
    spoilt = mutant;
    table_clear(&position_numbers);
    table_clear(&move_numbers);
    table_clear(&overwriters);
    positions.count = moves.count = 0;
    (void)APPEND(positions, (position_t){0});
    (void)APPEND(moves, (move_t){0});
    for (int actor = 0; actor < ACTORS; actor++) {
        number_of((position_t){.actor = actor});
    }
}
