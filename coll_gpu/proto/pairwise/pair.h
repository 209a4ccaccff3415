/*
 * What the two ends of a pairwise call have in common.
 */
#ifndef COLL_GPU_PAIR_H
#define COLL_GPU_PAIR_H

#include "coll_gpu/task/execution.h"

typedef enum coll_gpu_delivery {
    COLL_GPU_PUSHED, /* by the root's kernel, which serves all who have come since its last */
    COLL_GPU_PULLED, /* by the receiver's own kernel */
    COLL_GPU_SENT    /* through the host, as a message; also where either of those is refused */
} coll_gpu_delivery_t;

/* How far the root is with one receiver. */
typedef struct coll_gpu_receiver {
    enum {
        COLL_GPU_AWAITED,
        COLL_GPU_DUE,     /* for a push */
        COLL_GPU_WATCHED, /* it pulls, or will ask for a message */
        COLL_GPU_ASKING,
        COLL_GPU_SENDING,
        COLL_GPU_SERVED
    } state;
    MPI_Request message;
} coll_gpu_receiver_t;

typedef struct coll_gpu_pair {
    coll_gpu_execution_t execution;
    bool said_ready;
    coll_gpu_reason_t failure; /* with which the call will end */
    int error;                 /* of a message */

    /* A receiver's. It borrows while the plan's holder is not the root. */
    bool lends;
    bool asks;
    MPI_Request message;
    int64_t safe_at;

    coll_gpu_receiver_t receiver[]; /* the root's, by rank */
} coll_gpu_pair_t;

/* By the task's phase. */
typedef coll_gpu_status_t coll_gpu_pair_phase_fn(coll_gpu_task_t *task, coll_gpu_pair_t *pair);
extern coll_gpu_pair_phase_fn *const coll_gpu_root_phases[], *const coll_gpu_receiver_phases[];

/* These need the descriptors of the root and of the receiver. */
bool coll_gpu_pair_agrees(const coll_gpu_task_t *task, int receiver);
coll_gpu_delivery_t coll_gpu_pair_delivery(const coll_gpu_task_t *task, int receiver);

/* Whether other processes can map this side of the rank. */
bool coll_gpu_pair_can_reach(const coll_gpu_task_t *task, int rank, int side);
bool coll_gpu_pair_shares_gpu(const coll_gpu_task_t *task, int rank);

/* Says that this rank is ready, once its default stream has drained. Returns a failure of that. */
coll_gpu_reason_t coll_gpu_pair_offer_ready(coll_gpu_task_t *task, coll_gpu_pair_t *pair);

/*
 * Runs the plan from its holder to the ranks that it serves, and returns true when that is over. A
 * reason is then a failure, or a refusal before any byte was written. Without one, the plan's
 * partition is done.
 */
bool coll_gpu_pair_move(coll_gpu_task_t *task, coll_gpu_pair_t *pair, coll_gpu_reason_t *reason);

#endif
