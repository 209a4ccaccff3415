/*
 * One executor's part in a call on its node: it builds the plan of its partition, maps the memory
 * that the plan names, and puts each round on the GPU, which releases the partition's `done` flag.
 */
#ifndef COLL_GPU_EXECUTION_H
#define COLL_GPU_EXECUTION_H

#include "coll_gpu/plan/lower.h"
#include "coll_gpu/task/slot.h"

/* Starts as zeros, with the first five fields and the executor's plan set by the protocol. */
typedef struct coll_gpu_execution {
    coll_gpu_rounds_t rounds;
    uint64_t round;
    bool spans_gpus;
    bool host_banks;
    coll_gpu_staging_t *bank; /* its own, if it has one */

    coll_gpu_early_t early; /* the protocol launches it, and dismisses it before it ends */
    bool prepared;
    coll_gpu_reason_t reason; /* that it found while preparing */
    uint64_t segment_address; /* for the GPU, once it is warm */
    bool encoded;             /* the launch holds this round already */
    bool evicts;              /* it has said that it will close its mappings */
    uint64_t copied_to;       /* the latest round whose copies it has launched ahead */
} coll_gpu_execution_t;

/* Makes sure of the kernels, and pins the segment. Returns why that cannot be. */
coll_gpu_reason_t coll_gpu_execution_warm_up(coll_gpu_task_t *task,
                                             coll_gpu_execution_t *execution);
/* Whether it can launch without loading, pinning or uploading, which a start must not do. */
bool coll_gpu_execution_is_warm(const coll_gpu_task_t *task);

/* Builds the executor's plan, from the layouts that this has. */
void coll_gpu_task_run_algorithm(coll_gpu_task_t *task);
/* The same from those that the ranks have posted. It explains a mismatch that it finds. */
coll_gpu_reason_t coll_gpu_execution_plan(coll_gpu_task_t *task);
/* Plans and maps, unless it has. With no reason and `prepared` still unset, call it again later. */
coll_gpu_reason_t coll_gpu_execution_prepare(coll_gpu_task_t *task,
                                             coll_gpu_execution_t *execution);

/* Encodes the round ahead of its launch, which may never come. */
void coll_gpu_execution_encode(coll_gpu_task_t *task, coll_gpu_execution_t *execution);
/* Polled: launches the round, and then watches it. It goes wrong as functions of device/ do. */
coll_gpu_status_t coll_gpu_execution_run(coll_gpu_task_t *task, coll_gpu_execution_t *execution);
/* The same for its copies: the last round's targets out of its bank, and this one's sources in. */
coll_gpu_status_t coll_gpu_execution_copy(coll_gpu_task_t *task, coll_gpu_execution_t *execution);
/* With overlap, that serves before the first round and after the last, and this in each. */
coll_gpu_status_t coll_gpu_execution_copy_ahead(coll_gpu_task_t *task,
                                                coll_gpu_execution_t *execution);

/*
 * An executor whose cache of mappings is over its budget evicts them before the call ends. Their
 * owners wait for that, so that memory which they free next comes back at once. Both are polled,
 * once the last round is done.
 */
bool coll_gpu_execution_evict(coll_gpu_task_t *task, coll_gpu_execution_t *execution);
bool coll_gpu_partition_has_evicted(const coll_gpu_slot_t *slot, coll_gpu_partition_t *partition);

/* What the partition's `done` tells besides. */
void coll_gpu_partition_tell(coll_gpu_partition_t *partition, coll_gpu_policy_t policy,
                             bool evicts);
coll_gpu_policy_t coll_gpu_partition_policy(coll_gpu_partition_t *partition);

/* A flag of the task's slot, for the GPU to release. */
static inline coll_gpu_signal_t coll_gpu_execution_signal(const coll_gpu_task_t *task,
                                                          const coll_gpu_execution_t *execution,
                                                          coll_gpu_flag_t *flag)
{
    return (coll_gpu_signal_t){flag, execution->segment_address +
                                         (uint64_t)((char *)flag - task->segment->block.data)};
}

static inline coll_gpu_partition_t *coll_gpu_task_partition(const coll_gpu_task_t *task)
{
    return coll_gpu_slot_partition(&task->slot, task->executor.plan.partition);
}

#endif
