/*
 * Tries every interleaving of each plot's atomic operations, under sequential consistency. Then it
 * shows, with mutants, that each of its checks can fail.
 *
 * A move lets one task make one more atomic operation. A step that is under way is kept as the
 * rank's state before it and the values that it has read. To go on, it runs again from its start,
 * is given those values, and is cut off at the operation after the next. So a state is plain data,
 * and depends on no compiler's stack frames.
 *
 * usage: explore [PLOT]
 */
#include "tests/mpi/random.h"
#include "world.h"

#include <setjmp.h>
#include <stdio.h>
#include <string.h>

enum {
    MOVES = RANKS * TASKS,
    MOST_ATOMICS = 16, /* in a step */
    MOST_STATES = 1 << 22,
    BUCKETS = 2 * MOST_STATES
};

typedef struct partial {
    int task;
    int atomics; /* 0 between steps */
    uint64_t value[MOST_ATOMICS];
} partial_t;

/* States are numbered from 1, and known by a hash of 64 bits. */
typedef struct node {
    uint64_t hash;
    uint32_t parent;
    uint32_t next[MOVES];
    int moves_tried;
    bool can_end;
} node_t;

typedef struct frame {
    partial_t partial[RANKS];
    world_t world;
} frame_t;

/* Every such operation of the function is left out, and seems to find `value`; or swaps blindly. */
typedef struct mutant {
    const char *plot;
    const char *function;
    access_t access;
    uint64_t value;
    const char *breaks;
} mutant_t;

static const mutant_t mutants[] = {
    {"reuse", "released_by_all", LOAD, 9, "a post is not this call's"},
    {"passes", "publish_opt_out", STORE, 0, "deadlock"},
    {"claims", "change_note", SWAP, 0, "not one executor"},
    {"verdicts", "change_note", SWAP, 0, "decisions differ"},
    {"stale", "renew_slot", LOAD, 2, "a post is not this call's"},
    {"banks", "change_note", SWAP, 0, "a bank is another call's"},
    {"loans", "change_note", SWAP, 0, "a lender has no data"},
    {"door", "coll_gpu_abort_has_inside", LOAD, 0, "a rank is inside a door that was seen clear"},
    {"door", "coll_gpu_abort_raise", SWAP, 0, "decisions differ"},
};

static const mutant_t *mutant;
static size_t world_bytes;
static partial_t partial[RANKS];

static node_t *node;
static uint32_t *bucket;
static uint32_t states;
static uint32_t current;
static frame_t *path; /* from the first state to the current one */
static size_t path_capacity;

static struct {
    partial_t *partial; /* NULL outside a move */
    const world_t *from;
    int replayed;
    bool made;
    jmp_buf cut;
} move;

static jmp_buf failure;
static const char *finding;

void broken(const char *property)
{
    finding = property;
    longjmp(failure, 1);
}

/* What the replayed part of a step wrote, it had written before, and others may have since. */
static void undo_replay(void)
{
    memcpy(&world.payload, &move.from->payload, world_bytes - offsetof(world_t, payload));
}

static uint64_t perform_or_spoil(atomic_t atomic)
{
    if (mutant == NULL || mutant->access != atomic.access ||
        strcmp(mutant->function, atomic.function) != 0) {
        return perform(atomic);
    }
    if (atomic.access != SWAP) {
        return mutant->value;
    }
    atomic.access = STORE;
    perform(atomic);
    return atomic.expected;
}

uint64_t probe(atomic_t atomic)
{
    partial_t *step = move.partial;

    if (step == NULL) {
        return perform(atomic);
    }
    if (move.made) {
        longjmp(move.cut, 1);
    }
    if (move.replayed < step->atomics) {
        return step->value[move.replayed++];
    }
    if (step->atomics > 0) {
        undo_replay();
    }
    require(step->atomics < MOST_ATOMICS, "a step is too long");
    move.made = true;
    return step->value[step->atomics++] = perform_or_spoil(atomic);
}

static void make_move(const frame_t *from, int id, int index)
{
    task_t *task = &world.rank[id].task[index];

    memcpy(partial, from->partial, sizeof partial);
    memcpy(&world, &from->world, world_bytes);
    partial[id].task = index;
    move.partial = &partial[id];
    move.from = &from->world;
    move.replayed = 0;
    move.made = false;
    if (setjmp(move.cut) == 0) {
        task->step(task);
        partial[id] = (partial_t){0};
    } else {
        memcpy(&world.rank[id], &from->world.rank[id], sizeof(rank_t));
    }
}

static bool can_move(const frame_t *from, int id, int index)
{
    return from->world.rank[id].task[index].step != NULL &&
           (from->partial[id].atomics == 0 || from->partial[id].task == index);
}

/* Most words are 0, and count for nothing. The rest count by their value and their place. */
static uint64_t hash(const void *data, size_t bytes, uint64_t seed)
{
    uint64_t sum = 0;

    for (size_t i = 0; i < bytes; i += sizeof sum) {
        uint64_t word;

        memcpy(&word, (const char *)data + i, sizeof word);
        if (word != 0) {
            sum += random_at(random_at(word, seed), i);
        }
    }
    return sum;
}

/* Returns the number of the state that the world is in. */
static uint32_t find_state(void)
{
    uint64_t key = hash(partial, sizeof partial, 0) + hash(&world, world_bytes, 1);
    size_t i = key % BUCKETS;

    while (bucket[i] != 0 && node[bucket[i]].hash != key) {
        i = (i + 1) % BUCKETS;
    }
    if (bucket[i] == 0) {
        require(++states < MOST_STATES, "the plot is too long");
        node[states] = (node_t){.hash = key, .parent = current};
        bucket[i] = states;
    }
    return bucket[i];
}

static void enter(const plot_t *plot, size_t depth)
{
    if (depth == path_capacity) {
        frame_t *longer = aligned_alloc(alignof(frame_t), (2 * depth + 1) * sizeof *path);

        if (longer == NULL) {
            broken("out of memory");
        }
        for (size_t i = 0; i < depth; i++) {
            longer[i] = path[i];
        }
        free(path);
        path = longer;
        path_capacity = 2 * depth + 1;
    }
    memcpy(path[depth].partial, partial, sizeof partial);
    memcpy(&path[depth].world, &world, world_bytes);
    current = states;
    node[current].can_end = true;
    for (int id = 0; id < RANKS; id++) {
        node[current].can_end &= rank_has_ended(&world.rank[id]);
    }
    if (node[current].can_end) {
        world_end(plot);
    }
}

static void search(const plot_t *plot)
{
    size_t depth = 0;

    find_state();
    enter(plot, depth);
    while (current != 0) {
        int next = node[current].moves_tried++;
        uint32_t known = states;

        if (next == MOVES) {
            current = node[current].parent;
            depth--;
        } else if (can_move(&path[depth], next / TASKS, next % TASKS)) {
            make_move(&path[depth], next / TASKS, next % TASKS);
            node[current].next[next] = find_state();
            if (states > known) {
                enter(plot, ++depth);
            }
        }
    }
}

/* Ranks poll, so they can always move. A deadlock is a state from which no moves lead to an end. */
static void find_deadlock(void)
{
    for (bool changed = true; changed;) {
        changed = false;
        for (uint32_t state = states; state > 0; state--) {
            for (int i = 0; i < MOVES && !node[state].can_end; i++) {
                node[state].can_end = node[node[state].next[i]].can_end;
                changed |= node[state].can_end;
            }
        }
    }
    for (current = 1; current <= states; current++) {
        require(node[current].can_end, "deadlock");
    }
}

/* Returns the property that is broken, or NULL. */
static const char *explore(const plot_t *plot)
{
    if (setjmp(failure) != 0) {
        return finding;
    }
    memset(bucket, 0, BUCKETS * sizeof *bucket);
    memset(partial, 0, sizeof partial);
    states = current = 0;
    move.partial = NULL;
    world_bytes = world_begin(plot);
    search(plot);
    find_deadlock();
    return NULL;
}

static void print_moves_to(uint32_t state)
{
    printf("The ranks that moved, from the last but one back to the first:");
    for (; node[state].parent != 0; state = node[state].parent) {
        int i = 0;

        while (node[node[state].parent].next[i] != state) {
            i++;
        }
        printf(" %d%c", i / TASKS, 'a' + i % TASKS);
    }
    printf("\n");
}

static bool check(const plot_t *plot)
{
    mutant = NULL;
    const char *found = explore(plot);

    printf("%s: %s in %u states\n", plot->name, found != NULL ? found : "all is well", states);
    if (found != NULL) {
        print_moves_to(current);
        return false;
    }
    bool good = true;
    for (mutant = mutants; mutant < mutants + COLL_GPU_LENGTH(mutants); mutant++) {
        if (strcmp(mutant->plot, plot->name) == 0) {
            found = explore(plot);
            bool caught = found != NULL && strcmp(found, mutant->breaks) == 0;

            printf("    with %s spoilt: %s%s\n", mutant->function,
                   found != NULL ? found : "all is well", caught ? "" : ", WHICH IS NOT EXPECTED");
            good &= caught;
        }
    }
    return good;
}

int main(int argc, char **argv)
{
    int checked = 0;
    bool good = true;

    node = calloc(MOST_STATES, sizeof *node);
    bucket = calloc(BUCKETS, sizeof *bucket);
    if (node == NULL || bucket == NULL) {
        perror(argv[0]);
        return EXIT_FAILURE;
    }
    for (const plot_t *plot = plots; plot->name != NULL; plot++) {
        if (argc < 2 || strcmp(argv[1], plot->name) == 0) {
            good &= check(plot);
            checked++;
        }
    }
    if (checked == 0) {
        fprintf(stderr, "%s: there is no plot \"%s\"\n", argv[0], argv[1]);
    }
    return good && checked > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
