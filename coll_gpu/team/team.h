/*
 * A team is the engine's record of a communicator. To make one is local and cheap; the first call
 * that needs the other ranks bootstraps it. Callers hold the engine's lock.
 *
 * Neighborhood calls have a second team, in which fewer ranks may meet. The two are aborted
 * together, and use the whole team's queue and poison messages.
 */
#ifndef COLL_GPU_TEAM_H
#define COLL_GPU_TEAM_H

#include "coll_gpu/report/report.h"
#include "coll_gpu/team/bootstrap.h"
#include "coll_gpu/team/network.h"
#include "coll_gpu/team/ordering.h"

/* The bindings drop some kinds of call on some ranks only, so those all have this number. */
#define COLL_GPU_UNNUMBERED 0

/* A call that is under way, with a task or without one. */
typedef struct coll_gpu_pending {
    TAILQ_ENTRY(coll_gpu_pending) link;
    struct coll_gpu_request *request; /* NULL if it has no task */
    struct coll_gpu_team *team;
    const coll_gpu_call_t *call;
    const coll_gpu_memory_t *memory; /* of its two buffers */
    uint64_t number;                 /* the same on all ranks */
    int64_t waited;                  /* nanoseconds, as the watchdog has counted them */
    int64_t stranded;                /* the same, since its team was aborted */
    coll_gpu_times_t times;
} coll_gpu_pending_t;

/* A call's place in the queue for the stock component. */
typedef struct coll_gpu_turn {
    TAILQ_ENTRY(coll_gpu_turn) link;
    bool queued;
    bool follows_aborted; /* so it would take the messages of that call */
    /*
     * Stock code gives each nonblocking call the next tag. A neighborhood call that this rank's
     * component ends by itself may go there on another, so its tag is skipped: once earlier calls
     * have theirs.
     */
    bool owes_tag;
    int tags_behind; /* of such calls that have left the queue just behind this one */
} coll_gpu_turn_t;

typedef struct coll_gpu_team {
    coll_gpu_comm_t *comm;
    coll_gpu_members_t members;
    coll_gpu_settings_t settings;
    struct coll_gpu_team *whole;        /* itself, unless it is for neighborhood calls */
    struct coll_gpu_team *neighborhood; /* the whole team's, from the first such call; or NULL */
    coll_gpu_segment_t segment;         /* if all ranks are on one node */
    coll_gpu_bootstrap_t bootstrap;
    coll_gpu_ordering_t *ordering; /* the whole team's, if it has a stream */
    coll_gpu_network_t network[COLL_GPU_RINGS];
    uint64_t networks; /* that have been given channels */

    /*
     * The nonblocking calls and persistent inits that may still go to the stock component. That
     * matches them by the order in which it gets them, so only the first here may go.
     */
    TAILQ_HEAD(coll_gpu_queue, coll_gpu_turn) queue;
    bool in_stock; /* a blocking stock call is under way, and may call collectives of its own */
    bool awaits_message; /* some call does, on the team's channel, so no other may */
    bool socket_failed;  /* in an earlier call, so the later ones do not export virtual memory */
    bool lacked_banks;   /* for the sums of an earlier call, so the later ones do without */
    bool spanned_gpus;   /* in the latest direct call, so the next exports no tables */
    coll_gpu_reason_t refusal; /* the worst of a mapping so far, so they export no buffers at all */

    /* All ranks see their concurrent kernels pause, and so count these alike. */
    unsigned pauses; /* since the last call that had none */
    unsigned rest;   /* calls that are to do without such kernels */

    bool executed_last; /* this rank ran its latest call with one executor, and all since */
    bool staggered;     /* its last blocking call was one zero-copy launch, and ranks came apart */
    uint64_t additions; /* the quota's, as of its last direct call */
    unsigned unsettled; /* counts such calls down from one in which any rank had new exports */

    uint64_t calls[2]; /* that have drawn a number: the blocking ones, and the others */
    struct coll_gpu_poison *poison; /* that has come, for calls that have not ended */
    size_t poison_count;
    int aborted; /* the error with which its calls end, and all later ones fail */

    /* The engine's. */
    LIST_ENTRY(coll_gpu_team) among_all;
    int64_t watched_at;
} coll_gpu_team_t;

void coll_gpu_team_init(coll_gpu_team_t *team, coll_gpu_comm_t *comm, coll_gpu_members_t members,
                        const coll_gpu_settings_t *settings);
void coll_gpu_team_init_neighborhood(coll_gpu_team_t *team, coll_gpu_team_t *whole,
                                     const coll_gpu_neighbors_t *neighbors);
void coll_gpu_team_release(coll_gpu_team_t *team);

/* The stream order that holds for the call, or NULL. */
static inline coll_gpu_ordering_t *coll_gpu_team_ordering(const coll_gpu_team_t *team,
                                                          const coll_gpu_call_t *call)
{
    return call->form == COLL_GPU_BLOCKING && call->collective->algorithms != NULL
               ? team->whole->ordering
               : NULL;
}

static inline bool coll_gpu_team_enqueues(const coll_gpu_team_t *team, const coll_gpu_call_t *call)
{
    const coll_gpu_ordering_t *ordering = coll_gpu_team_ordering(team, call);

    return ordering != NULL && ordering->mode == COLL_GPU_ENQUEUED;
}

/* Gives a network the next channels. All ranks do so at one place in their order of calls. */
void coll_gpu_team_add_network(coll_gpu_team_t *team, coll_gpu_network_t *network);

static inline uint64_t coll_gpu_team_draw_number(coll_gpu_team_t *team, const coll_gpu_call_t *call)
{
    bool blocking = call->form == COLL_GPU_BLOCKING;

    return team->members.inter || team->whole != team ? COLL_GPU_UNNUMBERED
                                                      : ++team->calls[blocking] * 2 + blocking;
}

/* For when the ranks can no longer keep in step: one has died or is overdue, or it was revoked. */
void coll_gpu_team_abort(coll_gpu_team_t *team, int error);
/* The error with which this rank or another of its node has aborted the team, or 0. */
static inline int coll_gpu_team_error(coll_gpu_team_t *team)
{
    int raised = team->aborted == MPI_SUCCESS ? coll_gpu_abort_error(&team->segment.abort) : 0;

    if (raised != 0) {
        coll_gpu_team_abort(team, raised);
    }
    return team->aborted;
}

/* Aborts it for a rank that cannot take part in a call. If it cannot say so, the job ends. */
int coll_gpu_team_abandon_call(coll_gpu_team_t *team, int error);

void coll_gpu_team_enqueue(coll_gpu_team_t *team, coll_gpu_turn_t *turn);
/* Harmless if it is not queued. */
void coll_gpu_team_dequeue(coll_gpu_team_t *team, coll_gpu_turn_t *turn);

/* Receives the poison messages that have come. */
void coll_gpu_team_receive_poison(coll_gpu_team_t *team);
/* Returns the `error` of a call's part on the host; or one, if a poison message voids that. */
int coll_gpu_check_poison(const coll_gpu_pending_t *pending, int error);

#endif
