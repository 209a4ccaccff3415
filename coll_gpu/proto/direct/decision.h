/*
 * The decision on a call: its bin, its executors' partitions, and the use of banks. It is a pure
 * function of the ranks' attributes, so every rank arrives at the same.
 */
#ifndef COLL_GPU_DECISION_H
#define COLL_GPU_DECISION_H

#include "coll_gpu/plan/lower.h"
#include "coll_gpu/plan/rank_set.h"
#include "coll_gpu/report/report.h"
#include "coll_gpu/team/descriptor.h"

/* What it is made from. The algorithm is this rank's choice, by its own blocks. */
typedef struct coll_gpu_question {
    const coll_gpu_settings_t *settings;
    const coll_gpu_call_t *call;
    const coll_gpu_algorithm_t *algorithm;
    const coll_gpu_attributes_t *const *attributes; /* by rank */
    coll_gpu_rank_set_t absent;                     /* whose attributes are zeros */
    bool rests; /* concurrent kernels have paused too often of late */
} coll_gpu_question_t;

typedef struct coll_gpu_decision {
    const coll_gpu_algorithm_t *algorithm;
    coll_gpu_rounds_t rounds;
    int gpus;
    int channel_blocks;        /* of concurrent kernels. If not 0, only `outcome` is set besides. */
    bool rests;                /* it would have been, but for the rest */
    bool taking_turns;         /* some ranks share a GPU without MPS */
    bool all_execute;          /* each rank has a partition of its own */
    bool host_banks;           /* the banks are those on the host */
    int bank_holders;          /* ranks that use theirs */
    coll_gpu_reason_t refusal; /* the worst that any rank has posted */
    uint64_t bank_bytes;
    coll_gpu_outcome_t outcome;
} coll_gpu_decision_t;

/*
 * Also sets what the algorithm is given in `plan`. `banked` is room for the rounds' array. Returns
 * why the call must fall back after all.
 */
coll_gpu_reason_t coll_gpu_decide(const coll_gpu_question_t *question, coll_gpu_plan_t *plan,
                                  uint8_t (*banked)[COLL_GPU_SIDES], coll_gpu_decision_t *decision);

#endif
