/*
 * Runs the scenarios with the ranks and their GPUs as threads, for ThreadSanitizer, and lists the
 * atomic operations that order anything. Given one of those, it makes that one relaxed.
 *
 * One thread runs at a time, and hands on a baton at random. The baton is a relaxed atomic and a
 * bare futex, which order nothing in the sanitizer's eyes. So it sees only the protocol's own
 * ordering, and a run depends on its seed alone.
 *
 * usage: threads [OPERATION]
 */
#include "tests/mpi/random.h"
#include "world.h"

#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    SEEDS = 100,
    MOST_STEPS = 100000,
    NOBODY = ACTORS
};

static const char *const access_names[] = {"load", "store", "add", "swap"};

static const char *weakened;
static int seed;

static uint32_t baton;   /* the actor that runs */
static uint32_t running; /* the ranks that have not ended */
static _Thread_local int self = NOBODY;
static _Thread_local uint64_t dice;

/* By actor, so that noting them is no race. */
static atomic_t sites[ACTORS][64];

void broken(const char *property)
{
    fprintf(stderr, "With seed %d, in ", seed);
    give_up(property);
}

/* Returns false once the run is over. */
static bool await_baton(void)
{
    uint32_t seen = 0;

    while ((int)(seen = __atomic_load_n(&baton, __ATOMIC_RELAXED)) != self && seen != NOBODY) {
        syscall(SYS_futex, &baton, FUTEX_WAIT_BITSET_PRIVATE, seen, NULL, NULL, 1U << self);
    }
    return seen != NOBODY;
}

static unsigned able_actors(void)
{
    unsigned able = __atomic_load_n(&running, __ATOMIC_RELAXED);

    for (int id = 0; id < scenario->ranks; id++) {
        if (peek(&shared->gpu[id].queued) != peek(&shared->gpu[id].ended)) {
            able |= 1U << (MOST_RANKS + id);
        }
    }
    return able;
}

static bool hand_on(void)
{
    unsigned able = able_actors();
    int next = NOBODY;

    while (able != 0 && !(able & 1U << next)) {
        next = random_below(&dice, ACTORS);
    }
    if (next != self) {
        __atomic_store_n(&baton, next, __ATOMIC_RELAXED);
        syscall(SYS_futex, &baton, FUTEX_WAKE_BITSET_PRIVATE, INT_MAX, NULL, NULL,
                next != NOBODY ? 1U << next : ~0U);
    }
    return await_baton();
}

/* Some seeds switch often, and some let an actor run far ahead. */
static void maybe_switch(void)
{
    if (random_below(&dice, 2 << seed % 5) == 0) {
        hand_on();
    }
}

static void name_site(const atomic_t *atomic, char *name, size_t size)
{
    snprintf(name, size, "%s:%s%s", atomic->function, access_names[atomic->access],
             atomic->order == memory_order_seq_cst ? ":seq_cst" : "");
}

/* Returns the order that the operation is to have. */
static memory_order note_site(const atomic_t *atomic)
{
    atomic_t *site = sites[self];
    char name[100];

    while (site->function != NULL &&
           (site->function != atomic->function || site->access != atomic->access ||
            site->order != atomic->order)) {
        site++;
    }
    if (site == &sites[self][COLL_GPU_LENGTH(sites[0]) - 1]) {
        give_up("there are too many sites");
    }
    if (site->function == NULL) {
        name_site(atomic, name, sizeof name);
        *site = *atomic;
        site->value = weakened != NULL && strcmp(name, weakened) == 0;
    }
    return site->value != 0 ? memory_order_relaxed : atomic->order;
}

uint64_t probe_atomic(atomic_t atomic)
{
    if (atomic.access == DO_CHOOSE) {
        return self != NOBODY ? (uint64_t)random_below(&dice, (int)atomic.value) : atomic.value - 1;
    }
    if (self != NOBODY && atomic.function != NULL && atomic.order != memory_order_relaxed) {
        atomic.order = note_site(&atomic);
    }
    if (self != NOBODY) {
        maybe_switch();
    }
    return perform_atomic(atomic);
}

static void *run_actor(void *actor)
{
    self = (int)(intptr_t)actor;
    dice = random_at((uint64_t)seed, (uint64_t)self);
    for (int steps = 0, goes_on = await_baton(); goes_on; steps++) {
        require(steps < MOST_STEPS, "deadlock");
        if (!world_step(self)) {
            __atomic_fetch_and(&running, ~RANK(self), __ATOMIC_RELAXED);
        }
        if (able_actors() & 1U << self) {
            maybe_switch();
        } else {
            goes_on = hand_on();
        }
    }
    return NULL;
}

static void run(const scenario_t *next)
{
    pthread_t threads[ACTORS];
    int count = 0;

    world_begin(next);
    running = RANK(scenario->ranks) - 1;
    baton = (uint32_t)(seed % scenario->ranks);
    for (intptr_t actor = 0; actor < ACTORS; actor++) {
        if (actor % MOST_RANKS < scenario->ranks &&
            pthread_create(&threads[count++], NULL, run_actor, (void *)actor) != 0) {
            give_up("no thread can be made");
        }
    }
    while (count > 0) {
        pthread_join(threads[--count], NULL);
    }
    world_end();
}

int main(int argc, char **argv)
{
    char name[100];

    weakened = argc > 1 ? argv[1] : NULL;
    world_load("tests/protocol/.libs/rank-tsan.so");
    for (seed = 0; seed < SEEDS; seed++) {
        for (const scenario_t *next = scenarios; next->name != NULL; next++) {
            if (!next->is_long) {
                run(next);
            }
        }
    }
    for (int actor = 0; actor < ACTORS; actor++) {
        for (const atomic_t *site = sites[actor]; site->function != NULL; site++) {
            name_site(site, name, sizeof name);
            puts(name);
        }
    }
    return EXIT_SUCCESS;
}
