/*
 * The state of a direct call, which its phases in direct.c share with election.c.
 */
#ifndef COLL_GPU_DIRECT_H
#define COLL_GPU_DIRECT_H

#include "coll_gpu/proto/direct/decision.h"
#include "coll_gpu/task/execution.h"

typedef enum coll_gpu_role {
    COLL_GPU_CANDIDATE,
    COLL_GPU_BYSTANDER,
    COLL_GPU_EXECUTOR
} coll_gpu_role_t;

typedef struct coll_gpu_direct {
    coll_gpu_decision_t decision;
    coll_gpu_execution_t execution;
    coll_gpu_reason_t copy_failure; /* of a copy ahead, to act on after the round */

    /* The election's. */
    uint64_t additions; /* the quota's, with this call's own */
    coll_gpu_role_t role;
    unsigned early_blocks; /* if not 0, the first rank to come may lead, with a kernel of so many */
    bool said_ready;       /* for this round */
    int64_t leads_until;   /* 0 if it does not lead */
    bool contending;       /* it waits out the preferred executor's grace */
    int64_t grace_ends;
    bool saw_late; /* one rank was ready long after the others */
    int64_t lingers_until;

    uint8_t banked[][COLL_GPU_SIDES]; /* by rank */
} coll_gpu_direct_t;

/* Just after the rank has posted a call in which it needs no bank. */
void coll_gpu_election_try_to_lead(coll_gpu_task_t *task, coll_gpu_direct_t *direct,
                                   bool staggered);

/* Says that this rank is ready, if it is. Goes wrong with a fault of the default stream. */
coll_gpu_status_t coll_gpu_election_offer_ready(coll_gpu_task_t *task, coll_gpu_direct_t *direct);

/*
 * Polled in each round: gets ready, settles a candidate's role, and has an executor prepare.
 * Returns why this rank must call the round off.
 */
coll_gpu_reason_t coll_gpu_election_run(coll_gpu_task_t *task, coll_gpu_direct_t *direct);

/* Once all have posted. New buffers keep all but the previous executor from launching early. */
void coll_gpu_election_note_buffers(const coll_gpu_task_t *task, const coll_gpu_direct_t *direct);

/* After the first round. Notes who executed, and whether anyone was late, for the next call. */
void coll_gpu_election_close(const coll_gpu_task_t *task, coll_gpu_direct_t *direct);

/* Polled after the last round: until the rank may return. */
coll_gpu_status_t coll_gpu_election_await_head_start(coll_gpu_task_t *task,
                                                     coll_gpu_direct_t *direct);

#endif
