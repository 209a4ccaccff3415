/*
 * An operation's data; operation.h has the steps that work on it. Only a holder of the engine's
 * lock touches it, and what other ranks see of it is a copy in its post.
 *
 * An operation owns its arrays, its staging, its own meeting and network, and its storage. It
 * borrows its group and its context, which outlive it, and its bank and mappings, which are the
 * process's.
 */
#ifndef COLL_GPU_STATE_H
#define COLL_GPU_STATE_H

#include "coll_gpu/cuda/launch.h"
#include "coll_gpu/operation/group.h"
#include "coll_gpu/operation/staging.h"
#include "coll_gpu/plan/plan.h"
#include "coll_gpu/report/report.h"

/* Whole cache lines of the GPU, and whole elements of any type that it reduces. */
#define COLL_GPU_WINDOW_UNIT 256

typedef bool coll_gpu_step_fn(coll_gpu_operation_t *op);

/* What every rank concludes from the posts. */
typedef struct coll_gpu_terms {
    int shares;
    bool spans_gpus;
    bool taking_turns; /* some ranks share a GPU without MPS */
    bool banked;       /* some rank's blocks pass through its bank */
    bool pulling;      /* only the sources do, and each rank fetches its own targets */
    bool no_ipc;       /* some rank knows that it fails */
    bool all_execute;  /* each rank has a share of its own */
    bool host_banks;   /* the banks are those on the host */
    int bank_holders;  /* ranks that use theirs */
    uint64_t bank_bytes;
    uint64_t unit;   /* of which windows and slices are multiples */
    uint64_t window; /* bytes of each block that a bank holds */
    uint64_t rounds; /* each a bankful, or a stage if the plan is by GPU */
} coll_gpu_terms_t;

typedef enum coll_gpu_role {
    COLL_GPU_CANDIDATE,
    COLL_GPU_BYSTANDER,
    COLL_GPU_EXECUTOR
} coll_gpu_role_t;

/* How far a pairwise call's root is with one receiver. */
typedef enum coll_gpu_service {
    COLL_GPU_AWAITED,
    COLL_GPU_DUE,     /* for a push */
    COLL_GPU_WATCHED, /* it pulls, or will ask for a message */
    COLL_GPU_ASKING,
    COLL_GPU_MAILING,
    COLL_GPU_SERVED
} coll_gpu_service_t;

/* How the executor reaches one rank's memory. */
typedef struct coll_gpu_peer {
    coll_gpu_mapping_t *mapping[COLL_GPU_SIDES];
    uint64_t offset[COLL_GPU_SIDES]; /* added to the owner's address, or the bank's address here */
    bool reached[COLL_GPU_SIDES];
    /* In a pairwise call: */
    coll_gpu_service_t service;
    MPI_Request message;
} coll_gpu_peer_t;

/* What starts afresh with each run. */
typedef struct coll_gpu_run_state {
    int error;
    coll_gpu_reason_t failure; /* with which a pairwise call will end */
    coll_gpu_outcome_t outcome;
    coll_gpu_terms_t terms;
    uint64_t round;
    coll_gpu_ticket_t ticket;
    const coll_gpu_lane_t *lane; /* in which it took its seat, if it did */

    /* Stopping. */
    const coll_gpu_door_t *inside;
    int commitments; /* to messages, which keep it from stopping */
    bool stopping;
    bool follows_stopped; /* in line, and so it would take the messages of that call */
    int64_t mourns_until;

    /* Getting ready, and the election. */
    bool drained;        /* the default stream has done what was on it at the start */
    CUevent event;       /* marks what the operation awaits on a stream */
    CUevent other_event; /* the same in its other context */
    bool adopted;    /* the context is the thread's, and no buffer keeps it alive past this run */
    bool said_ready; /* for this round */
    coll_gpu_role_t role;
    int64_t leads_until; /* 0 if it does not lead */
    bool contending;     /* it waits out the favorite's grace */
    int64_t grace_ends;
    bool saw_late; /* one rank was ready long after the others */
    int64_t lingers_until;

    /* Executing. */
    bool prepared;
    coll_gpu_reason_t refusal; /* that it found while preparing */
    uint64_t segment;          /* the meeting's device address, once warmed up */
    bool rehearsed;            /* `launch` holds this round, encoded */
    bool sheds;                /* it has said that it will close its mappings */

    /* The work in flight: this round's plan, or a copy. */
    bool launched;
    CUstream stream;
    bool polls_stream;  /* no flag tells of its end */
    bool polls_event;   /* in place of the stream */
    int64_t watched_at; /* when it last looked at the stream */

    /* Banks. */
    coll_gpu_bank_t *bank;
    uint64_t bank_address;

    /* A pairwise call. */
    bool lends;
    bool borrows; /* from the plan's holder */

    coll_gpu_network_t *network; /* once the call has come to use one */

    /* A rank that has no data to give to a call on the host. */
    int spoiled; /* its error */
    MPI_Request *alarm;
    int unheard;

    struct coll_gpu_evidence *evidence; /* for coll_gpu_verify, while there is a result to check */
    bool verifying;

    /* A blocking stock call, which the caller makes outside the lock. */
    bool awaits_caller;
    int stock_error;
} coll_gpu_run_state_t;

struct coll_gpu_operation {
    coll_gpu_step_fn *step; /* NULL when idle */
    TAILQ_ENTRY(coll_gpu_operation) active;
    TAILQ_ENTRY(coll_gpu_operation) in_line;
    bool is_active;
    bool holds_keeper; /* back from closing mappings, while it is active */
    bool is_in_line;
    bool starting;  /* inside a nonblocking start, where nothing may wait for the GPU */
    bool alone;     /* no other operation was under way when it began */
    bool preparing; /* a persistent call's init is under way */
    bool started;   /* a run has been asked for and not yet reported */
    coll_gpu_done_fn *done;
    void *owner;
    uint64_t range; /* of the trace */

    coll_gpu_group_t *group;
    coll_gpu_call_t call;
    void *arrays; /* of the call, unless it is blocking */
    coll_gpu_memory_t memory[COLL_GPU_BUFFERS];
    coll_gpu_context_t *context;
    coll_gpu_context_t *other_context; /* of a second buffer that is not in `context` */
    coll_gpu_reason_t obstacle;        /* to the fast path, that needs no post to be known to all */
    coll_gpu_reason_t why_no_meeting;  /* as a persistent call's init has found */
    const coll_gpu_algorithm_t *algorithm; /* NULL if the collective has none */
    coll_gpu_reason_t why_on_host;         /* if that is the algorithm's schedule */
    coll_gpu_reason_t fault; /* of its buffers or their context, which it must not touch */
    uint64_t number;         /* of the call, and with each run of a persistent one */
    int lasting_error;       /* with which every run ends */

    coll_gpu_meeting_t *meeting; /* NULL if the ranks do not meet for this call */
    coll_gpu_meeting_t own_meeting;
    coll_gpu_network_t *own_network; /* of a persistent call, if it may need one */
    coll_gpu_seat_t seat;
    coll_gpu_facts_t facts;
    coll_gpu_export_t exported[COLL_GPU_SIDES];
    bool irregular; /* a datatype needs its table on the GPU */
    bool planned;   /* it has a plan, and the mappings for that */
    coll_gpu_staging_t staging;
    coll_gpu_run_state_t run;

    /* Storage that a later operation reuses. */
    int room; /* ranks that it is for */
    coll_gpu_party_t *party;
    coll_gpu_peer_t *peer;
    coll_gpu_plan_t plan;
    coll_gpu_launch_t launch;
};

#endif
