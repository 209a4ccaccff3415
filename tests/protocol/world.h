/*
 * Three ranks that act out a plot on the component's own lanes and door. Like the engine's
 * operations, their tasks are state machines whose steps never wait. All payloads are plain memory.
 *
 * A step may be cut off at any atomic operation and run again from its start, with the same values
 * read. So it must not act on a payload that it has read before its last one.
 */
#ifndef TESTS_PROTOCOL_WORLD_H
#define TESTS_PROTOCOL_WORLD_H

#include "coll_gpu/team/abort.h"
#include "coll_gpu/team/ring.h"

enum {
    RANKS = 3,
    TASKS = 2, /* that a rank has under way; it takes one step at a time, as under the lock */
    CALLS = 7, /* of a task, at most */
    BLOCKS = 3
};

#define RANK(rank) (1U << (rank))
#define ALL_RANKS (RANK(RANKS) - 1)

typedef struct task task_t;
typedef void step_fn(task_t *task);

typedef struct call {
    step_fn *begin; /* NULL ends a task's list */
    step_fn *then;  /* what follows the post, or the meeting */
    bool meets;
    bool nonblocking;
    bool goes_on;    /* to more rounds, on both sides of their wrap */
    uint64_t number; /* if not 0, ranks first pass all calls below it */
    unsigned passers;
    unsigned leaders;
    unsigned refusers; /* at once */
    unsigned balkers;  /* who refuse if they are elected */
    unsigned holders;
    unsigned enterers;
} call_t;

typedef struct plot {
    const char *name;
    int lanes; /* with two, each task has its own */
    int slots;
    int prelude; /* steps that each task has taken when the checker takes over */
    call_t calls[TASKS][CALLS + 1];
} plot_t;

struct task {
    step_fn *step; /* NULL after the last call */
    const call_t *call;
    struct rank *rank;
    int index; /* of the call */
    coll_gpu_ring_t *lane;
    coll_gpu_reason_t decisions[CALLS];

    /* These start as zeros in each call. */
    struct state {
        coll_gpu_slot_t seat;
        uint64_t round;
        enum {
            CANDIDATE,
            BYSTANDER,
            EXECUTOR
        } role;
        bool launched;
        coll_gpu_reason_t verdict;
        int peer;
        int block;
    } now;
};

/* What one process has to itself. */
typedef struct rank {
    int id;
    coll_gpu_ring_t lane[TASKS];
    coll_gpu_abort_flag_t door;
    const coll_gpu_slot_t *bank_holder;
    task_t task[TASKS];
} rank_t;

/* The ranks' buffers and banks, and what the checks need besides. */
typedef struct payload {
    uint64_t buffer[RANKS];
    uint64_t bank[RANKS][BLOCKS];
    uint64_t excuse[CALLS]; /* written before a pass */
    uint64_t mappings[RANKS];
    uint64_t given_back[RANKS];
    int executors[CALLS];
} payload_t;

typedef struct world {
    rank_t rank[RANKS];
    alignas(128) payload_t payload;
    alignas(128) char doorway[512];
    coll_gpu_cursor_t cursor[TASKS][RANKS];
    alignas(128) char segment[16384];
} world_t;

extern world_t world;
extern const plot_t plots[]; /* up to one with no name */

/* Returns how many bytes of the world the plot uses. */
size_t world_begin(const plot_t *plot);
bool rank_has_ended(const rank_t *rank);
/* Checks what only shows once all ranks have ended. */
void world_end(const plot_t *plot);

/* For steps. The first is the checker's. */
_Noreturn void broken(const char *property);
void end_call(task_t *task, coll_gpu_reason_t decision);

static inline void require(bool condition, const char *otherwise)
{
    if (!condition) {
        broken(otherwise);
    }
}

static inline bool is_among(const task_t *task, unsigned ranks)
{
    return (ranks & RANK(task->rank->id)) != 0;
}

/* Differs for each rank, call and part of it, and is never 0. */
static inline uint64_t value_of(const task_t *task, int rank, uint64_t part)
{
    uint64_t call = (uint64_t)(task - task->rank->task) * CALLS + (uint64_t)task->index;

    return part << 16 | call << 8 | (uint64_t)(rank + 1);
}

/* The first steps of meet.c, exchange.c, banks.c, shares.c, loans.c and doors.c. */
step_fn step_arrive, step_exchange, step_hold_bank, step_commit, step_lend, step_enter, step_stop;

#endif
