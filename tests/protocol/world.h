/*
 * Ranks that run a scenario in one process. Each has a copy of the engine, loaded from a module of
 * its own with the fakes of rank/, and a GPU. These are the actors. They take steps that never
 * wait.
 *
 * A step may be cut off at any atomic operation and run again from its start, with the same values
 * read. So its course must depend on no plain shared memory that changes while it is under way.
 */
#ifndef TESTS_PROTOCOL_WORLD_H
#define TESTS_PROTOCOL_WORLD_H

#include "atomic.h"
#include "coll_gpu/team/ring.h"
#include "gpu.h"
#include "table.h"

enum {
    ACTORS = 2 * MOST_RANKS, /* the ranks, and then their GPUs */
    SEGMENTS = 3,
    SEGMENT_BYTES = 32768,
    DIRECTORY_BYTES = 128 << 20
};

typedef struct result {
    int error;
    coll_gpu_path_t path;
    coll_gpu_reason_t reason;
} result_t;

/* All that the actors share. It starts as zeros, and most of its pages are never touched. */
typedef struct shared {
    bool in_prelude;
    coll_gpu_card_t card[MOST_RANKS];
    uint64_t freed[MOST_RANKS]; /* communicators */
    result_t result[MOST_RANKS][MOST_CALLS];
    bool launched_early[MOST_CALLS];
    bool has_cause[MOST_CALLS]; /* set by the one rank that will make all fall back or fail */
    bool owes_eviction[MOST_RANKS];
    uint64_t mailbox[MOST_RANKS][CELLS];
    gpu_t gpu[MOST_RANKS];
    alignas(4096) char segment[SEGMENTS][SEGMENT_BYTES];
    char directory[MOST_RANKS][DIRECTORY_BYTES];
} shared_t;

/* What a module exports, as `rank_module`. */
typedef struct rank_module {
    void (*begin)(int rank);
    bool (*step)(void);                   /* false once the rank has nothing more to do */
    const coll_gpu_slot_t *(*slot)(void); /* of the call that is taking a step */
} rank_module_t;

typedef struct process {
    const rank_module_t *module;
    char *variables; /* all of the module's, and so its heap too */
    size_t bytes;
    char *as_loaded;
} process_t;

extern shared_t *shared;
extern const scenario_t *scenario;
extern process_t processes[MOST_RANKS];

/* Exits if it cannot. */
void world_load(const char *module);
/* Starts afresh, and runs the prelude. */
void world_begin(const scenario_t *next);
/* Returns false if a rank has ended. A GPU never does. */
bool world_step(int actor);
/* Checks what only shows once all ranks have ended. */
void world_end(void);

/* The test's own operations are interleaved like the component's, but never spoilt. */
static inline uint64_t acquire(uint64_t *word)
{
    return probe_atomic((atomic_t){NULL, DO_LOAD, word, sizeof *word, 0, memory_order_acquire, 0});
}

static inline void release(uint64_t *word, uint64_t value)
{
    probe_atomic((atomic_t){NULL, DO_STORE, word, sizeof *word, value, memory_order_release, 0});
}

static inline int choose(int choices)
{
    return choices > 1
               ? (int)probe_atomic((atomic_t){.access = DO_CHOOSE, .value = (uint64_t)choices})
               : 0;
}

/* For a check: it is no move, and orders nothing. */
static inline uint64_t peek(const void *word)
{
    return __atomic_load_n((const uint64_t *)word, __ATOMIC_RELAXED);
}

/* The checker's. It returns only from a check that it has made before. */
void broken(const char *property);

static inline void require(bool condition, const char *otherwise)
{
    if (!condition) {
        broken(otherwise);
    }
}

#endif
