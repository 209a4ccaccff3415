/*
 * When a rank is ready, and which of the ready ranks becomes a partition's executor.
 *
 * Without MPS a GPU serves one process at a time, and a switch costs over 100 microseconds. So the
 * preferred executor is the rank whose context is on the GPU already: the previous one, unless
 * another rank came late, which most likely has just used the GPU. One late arrival after a calm
 * stretch is more likely the scheduler's doing, and under MPS no switch is saved, so those change
 * nothing.
 *
 * Asking whether the default stream has drained costs microseconds in a process that launches
 * kernels. So the previous executor first tries to lead: it holds back its `ready`, which keeps all
 * others from executing, prepares while they ask, and lets the GPU do its waiting.
 */
#ifndef COLL_GPU_ELECTION_H
#define COLL_GPU_ELECTION_H

#include "coll_gpu/proto/direct/decision.h"
#include "coll_gpu/task/execution.h"

typedef enum coll_gpu_role {
    COLL_GPU_CANDIDATE,
    COLL_GPU_BYSTANDER,
    COLL_GPU_EXECUTOR
} coll_gpu_role_t;

/* Starts as zeros. */
typedef struct coll_gpu_election {
    coll_gpu_role_t role;
    bool said_ready;     /* for this round */
    int64_t leads_until; /* 0 if it does not lead */
    bool contending;     /* it waits out the preferred executor's grace */
    int64_t grace_ends;
    bool saw_late; /* one rank was ready long after the others */
    int64_t lingers_until;
} coll_gpu_election_t;

/* Just after the rank has posted a call in which it needs no bank. */
void coll_gpu_election_try_to_lead(coll_gpu_task_t *task, coll_gpu_election_t *election);

/* Says that this rank is ready, if it is. Goes wrong with a fault of the default stream. */
coll_gpu_status_t coll_gpu_election_offer_ready(coll_gpu_task_t *task,
                                                coll_gpu_election_t *election,
                                                coll_gpu_execution_t *execution);

/*
 * Polled in each round: gets ready, settles a candidate's role, and has an executor prepare.
 * Returns why this rank must call the round off.
 */
coll_gpu_reason_t coll_gpu_election_run(coll_gpu_task_t *task, coll_gpu_election_t *election,
                                        const coll_gpu_decision_t *decision,
                                        coll_gpu_execution_t *execution);

/* After the first round. Notes who executed, and whether anyone was late, for the next call. */
void coll_gpu_election_close(const coll_gpu_task_t *task, coll_gpu_election_t *election,
                             const coll_gpu_decision_t *decision);

/* Polled after the last round: until the rank may return. */
coll_gpu_status_t coll_gpu_election_await_head_start(const coll_gpu_task_t *task,
                                                     coll_gpu_election_t *election,
                                                     const coll_gpu_decision_t *decision);

#endif
