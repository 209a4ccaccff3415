/*
 * A scenario is a short program that all ranks run, and the machine on which they run it. Sets of
 * ranks are bit masks.
 */
#ifndef TESTS_PROTOCOL_SCENARIO_H
#define TESTS_PROTOCOL_SCENARIO_H

#include "coll_gpu/call/call.h"
#include "coll_gpu/report/report.h"

enum {
    MOST_RANKS = 4,
    MOST_CALLS = 8,
    COMMUNICATORS = 2
};

#define RANK(rank) (1U << (rank))
#define ALL_RANKS (RANK(MOST_RANKS) - 1)

typedef enum action {
    END,
    CREATE, /* the communicator */
    FREE,   /* it, and wait until all ranks have */
    SKIP,   /* to the call of that `number`, by opting out of those before it */
    ABORT,  /* the communicator, on the ranks that are `failing` */
    BCAST,  /* from rank 0 */
    ALLREDUCE,
    REDUCE, /* to rank 0; it must not fall back */
    SPREAD  /* a neighbor_allgather, along edges from HUB to each rank but ISOLATED */
} action_t;

/* The isolated rank makes no such call. The others learn of each other from the hub's listing. */
enum {
    ISOLATED,
    HUB
};

/* The prelude runs in one fixed order, before the checker takes over. */
typedef enum prelude {
    NOT_IN_PRELUDE,
    STARTS_IN_PRELUDE,
    IN_PRELUDE /* but for its last rounds, if its buffers are long */
} prelude_t;

typedef struct call {
    action_t action;
    int comm;
    coll_gpu_form_t form;
    prelude_t prelude;
    unsigned overlaps; /* these ranks may begin it at any moment after the call before it */
    bool ticks;        /* or else the clock stands, so that nobody tires of waiting */
    uint64_t number;
    uint64_t more_units; /* than one, in a buffer. With any, the call is large. */

    /* What is special about some ranks. */
    unsigned on_host;
    unsigned pooled;   /* peers cannot map their buffers */
    unsigned busy;     /* a kernel on the default stream is still to fill the source */
    unsigned late;     /* by their clocks */
    unsigned leaders;  /* they have executed the call before */
    unsigned eager;    /* they take the ranks to be coming apart, and so may launch early */
    unsigned renewing; /* they say that their buffers are new */
    unsigned evicting; /* their caches of mappings are over budget */
    unsigned no_ipc;   /* they cannot map a peer's memory */
    unsigned on_pcie;  /* they may map only the channels of other GPUs */
    unsigned starved;  /* they cannot map for lack of memory */
    unsigned failing;  /* their launches fail */

    /* What must come of it. COLL_GPU_PATH_STAGED stands for any path through the host. */
    coll_gpu_path_t path;
    unsigned may_stage; /* they may also take that one */
    bool fails;
    bool may_fail;
} call_t;

typedef struct scenario {
    const char *name;
    int ranks;
    call_t calls[MOST_CALLS + 1];
    int gpu[MOST_RANKS];
    bool mps;
    bool pairwise;
    bool channels;           /* the GPUs have room for concurrent kernels */
    unsigned no_segment;     /* they cannot join one */
    unsigned other_settings; /* than the rest */
    bool is_long;            /* its prelude is, so it is not for many runs */
} scenario_t;

extern const scenario_t scenarios[]; /* up to one with no name */

#endif
