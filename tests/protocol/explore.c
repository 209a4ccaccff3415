/*
 * Tries every interleaving of each scenario's atomic operations, under sequential consistency. Then
 * it shows, with mutants, that its checks can fail.
 *
 * A state is the shared memory and each actor's position, and is visited once. One kind of move is
 * not interleaved, but made at once: it changes nothing shared, and finds a value that no other
 * actor ever overwrites. Such a move commutes with all that the others can do. Which values are
 * overwritten is learnt on the way, so the search is repeated until it has assumed nothing false.
 * It cannot miss an overwrite: the moves before the first one that it would miss all do commute.
 *
 * usage: explore [SCENARIO]
 */
#include "move.h"
#include "table.h"

#define MOST_STATES 20000000
#define LONGEST_SPIN 256 /* in moves */

#define FLAG(name) .flag = offsetof(coll_gpu_partition_t, name)

static const mutant_t mutants[] = {
    {"reuse", "released_by_all", DO_LOAD, 9, .breaks = "a descriptor is another call's"},
    {"stale", "renew_slot", DO_LOAD, 1, .breaks = "a result is wrong"},
    {"opt-outs", "coll_gpu_ring_announce_opt_out", DO_STORE, .breaks = "deadlock"},
    {"claims", "change_note", DO_SWAP, .breaks = "not one executor"},
    {"early", "change_note", DO_SWAP, .breaks = "two ranks launch early"},
    {"eviction", "coll_gpu_slot_sees", DO_LOAD, 1, FLAG(evicted),
     .breaks = "a call ends before its mappings are closed"},
    {"reasons", "change_note", DO_SWAP, .breaks = "decisions differ"},
    {"fallback", "coll_gpu_slot_sees", DO_LOAD, FLAG(mapped),
     .breaks = "a target is written in a call that falls back"},
    {"stages", "coll_gpu_slot_has_reached", DO_LOAD, .breaks = "deadlock"},
    {"rounds", "coll_gpu_slot_sees", DO_LOAD, 1, FLAG(done), .breaks = "a bank is another call's"},
    {"banks", "change_note", DO_SWAP,
     .breaks = "the count of holders is full, and a rank does not hold"},
    {"pushes", "coll_gpu_slot_sees", DO_LOAD, 1, FLAG(done), .breaks = "a result is wrong"},
    {"loans", "change_note", DO_SWAP, .breaks = "a buffer is touched after its call has ended"},
    {"abort", "coll_gpu_abort_has_inside", DO_LOAD,
     .breaks = "a buffer is touched after its call has ended"},
    {"two-aborts", "coll_gpu_abort_raise", DO_SWAP, .breaks = "decisions differ"},
    {"join-or-not", "coll_gpu_slot_has_opted_out", DO_LOAD, .breaks = "deadlock"},
    {"generations", "coll_gpu_directory_find", DO_LOAD, 2, .breaks = "the decision is wrong"},
};

typedef struct state {
    uint32_t memory;
    uint32_t position[ACTORS];
} state_t;

/* States are numbered from 1, in the order of their distance from the first. */
typedef struct node {
    state_t state;
    uint32_t parent;
    uint32_t edges_end;
    uint8_t actor; /* that has moved from the parent */
    bool can_end;
} node_t;

static ARRAY(node_t) nodes;
static ARRAY(uint32_t) edges;
static table_t node_numbers;
static table_t settled; /* by position and memory: 1 more than what `settle` gives */

static struct {
    const char *sought; /* other properties only end the path that breaks them; NULL for any */
    const char *property;
    uint32_t node;
} finding;

static void note_broken(const char *property, uint32_t node)
{
    if (property != NULL && finding.property == NULL &&
        (finding.sought == NULL || strcmp(finding.sought, property) == 0)) {
        finding.property = property;
        finding.node = node;
    }
}

/* Makes the moves that commute. An actor that spins on such moves stops at its lowest position. */
static uint32_t make_commuting_moves(int actor, uint32_t position, uint32_t memory)
{
    uint32_t path[LONGEST_SPIN];

    for (int length = 0; position != ENDED; length++) {
        uint32_t lowest = position;

        for (int i = length - 1; i >= 0; i--) {
            if (path[i] == position) {
                return lowest;
            }
            lowest = coll_gpu_min(lowest, path[i]);
        }
        move_t move = move_of(position, memory, 0);
        if (length == LONGEST_SPIN || move.breaks != NULL || move.choices > 1 ||
            move.memory != memory || !finds_final_value(&move, actor)) {
            break;
        }
        path[length] = position;
        position = move.position;
    }
    return position;
}

static uint32_t settle(int actor, uint32_t position, uint32_t memory)
{
    if (position == ENDED) {
        return ENDED;
    }
    uint32_t *result = table_find(&settled, mix(position, (uint64_t)memory << 32));

    if (*result == 0) {
        *result = 1 + make_commuting_moves(actor, position, memory);
    }
    return *result - 1;
}

static uint32_t number_of(state_t state, uint32_t parent, int mover)
{
    bool all = parent == 0 || state.memory != nodes.at[parent].state.memory;
    uint64_t hash = state.memory;

    for (int actor = 0; actor < ACTORS; actor++) {
        if (all || actor == mover) {
            state.position[actor] = settle(actor, state.position[actor], state.memory);
        }
        hash = mix(hash + 1, (uint64_t)state.position[actor] << 32);
    }
    uint32_t *number = table_find(&node_numbers, hash);
    if (*number == 0) {
        *number = APPEND(nodes, (node_t){.state = state, .parent = parent, .actor = mover});
    }
    return *number;
}

static void expand(uint32_t node)
{
    state_t state = nodes.at[node].state;
    bool has_ended = true;

    for (int actor = 0; actor < ACTORS; actor++) {
        has_ended &= actor >= MOST_RANKS || state.position[actor] == ENDED;
        for (int choice = 0, choices = state.position[actor] != ENDED; choice < choices; choice++) {
            move_t move = move_of(state.position[actor], state.memory, choice);
            state_t next = state;

            choices = move.choices;
            next.memory = move.memory;
            next.position[actor] = move.position;
            if (move.breaks != NULL) {
                note_broken(move.breaks, node);
                nodes.at[node].can_end = true;
            } else {
                uint32_t number = number_of(next, node, actor);

                (void)APPEND(edges, number);
            }
        }
    }
    nodes.at[node].edges_end = (uint32_t)edges.count;
    if (has_ended) {
        nodes.at[node].can_end = true;
        note_broken(check_end(state.memory), node);
    }
}

/* Ranks poll, so they can always move. A deadlock is a state from which no moves lead to an end. */
static void find_deadlock(void)
{
    for (bool changed = true; changed;) {
        changed = false;
        for (node_t *node = nodes.at + nodes.count - 1; node > nodes.at; node--) {
            for (size_t i = node[-1].edges_end; i < node->edges_end && !node->can_end; i++) {
                changed |= node->can_end = nodes.at[edges.at[i]].can_end;
            }
        }
    }
    for (uint32_t node = 1; node < nodes.count; node++) {
        note_broken(nodes.at[node].can_end ? NULL : "deadlock", node);
    }
}

static void search(void)
{
    state_t first = {0};

    table_clear(&node_numbers);
    table_clear(&settled);
    nodes.count = edges.count = 0;
    (void)APPEND(nodes, (node_t){0});
    for (int actor = 0; actor < ACTORS; actor++) {
        first.position[actor] = actor % MOST_RANKS < scenario->ranks ? actor + 1 : ENDED;
    }
    for (uint32_t node = number_of(first, 0, 0); node < nodes.count && finding.property == NULL;
         node++) {
        if (nodes.count > MOST_STATES) {
            give_up("there are too many states");
        }
        expand(node);
    }
}

/* Returns the property that is broken, or NULL. */
static const char *explore(const scenario_t *next, const mutant_t *mutant)
{
    finding.sought = mutant != NULL ? mutant->breaks : NULL;
    finding.property = NULL;
    moves_begin(next, mutant);
    do {
        search();
    } while (finality_was_wrong() && finding.property == NULL);
    if (finding.property == NULL) {
        find_deadlock();
    }
    return finding.property;
}

static void print_moves_to(uint32_t number)
{
    static const char *const verbs[] = {"loads", "stores", "adds", "swaps", "chooses"};

    printf("The moves that were interleaved, from the last but one back to the first:\n");
    for (const node_t *node = &nodes.at[number]; node->parent != 0;
         node = &nodes.at[node->parent]) {
        const state_t *from = &nodes.at[node->parent].state;
        move_t move = move_of(from->position[node->actor], from->memory, 0);

        printf("    %s %d %s in %s\n", node->actor < MOST_RANKS ? "rank" : "GPU",
               node->actor % MOST_RANKS, verbs[move.access],
               move.function != NULL ? move.function : "the test");
    }
}

static bool check(const scenario_t *next, size_t *mutants_tried)
{
    const char *found = explore(next, NULL);
    bool good = true;

    printf("%s: %s in %zu states\n", next->name, found != NULL ? found : "all is well",
           nodes.count - 1);
    if (found != NULL) {
        print_moves_to(finding.node);
        return false;
    }
    for (const mutant_t *mutant = mutants; mutant < mutants + COLL_GPU_LENGTH(mutants); mutant++) {
        if (strcmp(mutant->scenario, next->name) == 0) {
            bool caught = explore(next, mutant) != NULL;

            printf("    with %s spoilt: %s%s\n", mutant->function,
                   caught ? "" : "FAILED TO FIND THAT ", mutant->breaks);
            good &= caught;
            ++*mutants_tried;
        }
    }
    return good;
}

int main(int argc, char **argv)
{
    size_t mutants_tried = 0;
    int checked = 0;
    bool good = true;

    setlinebuf(stdout);
    world_load("tests/protocol/.libs/rank.so");
    for (const scenario_t *next = scenarios; next->name != NULL; next++) {
        if (argc < 2 || strcmp(argv[1], next->name) == 0) {
            good &= check(next, &mutants_tried);
            checked++;
        }
    }
    if (good && (argc < 2 ? mutants_tried < COLL_GPU_LENGTH(mutants) : checked == 0)) {
        give_up("a scenario that is named does not exist");
    }
    return good ? EXIT_SUCCESS : EXIT_FAILURE;
}
