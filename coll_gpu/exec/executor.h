/*
 * Runs the moves of a plan, on the GPU or on the CPU. It holds the mappings through which it
 * reaches the plan's ranks, and its storage serves one task after another. Callers hold the
 * engine's lock, and have the context current.
 */
#ifndef COLL_GPU_EXECUTOR_H
#define COLL_GPU_EXECUTOR_H

#include "coll_gpu/call/call.h"
#include "coll_gpu/device/launch.h"
#include "coll_gpu/memory/ipc.h"
#include "coll_gpu/plan/plan.h"

/* Plans do not name the memory that holds a rank's tables, but kernels read it. */
#define COLL_GPU_TABLES COLL_GPU_SPACES

/* How the executor reaches one side of a rank, its staging memory, or its tables. */
typedef struct coll_gpu_reach {
    bool known;
    uint64_t shift; /* added to the owner's address; or the address of the staging memory */
    coll_gpu_mapping_t *mapping;
} coll_gpu_reach_t;

typedef struct coll_gpu_executor {
    int ranks; /* below which some reach may be known */
    coll_gpu_reach_t (*reach)[COLL_GPU_TABLES + 1];
    coll_gpu_plan_t plan;    /* the algorithm's, with its arrays by rank */
    coll_gpu_plan_t lowered; /* of one round */
    coll_gpu_launch_t launch;
} coll_gpu_executor_t;

/* For plans of up to so many ranks. It starts as zeros, and must be released even if this fails. */
bool coll_gpu_executor_init(coll_gpu_executor_t *executor, int ranks);
void coll_gpu_executor_release(coll_gpu_executor_t *executor);

/* For memory that needs no mapping. */
void coll_gpu_executor_place(coll_gpu_executor_t *executor, int rank, int space, uint64_t shift);
/* Returns why it cannot be mapped. Unless it `may_wait` for the GPU, that is not final. */
coll_gpu_reason_t coll_gpu_executor_map(coll_gpu_executor_t *executor, coll_gpu_context_t *context,
                                        int rank, int space, const coll_gpu_export_t *exported,
                                        coll_gpu_policy_t policy, bool may_wait);
/* Forgets how to reach anything. */
void coll_gpu_executor_unmap(coll_gpu_executor_t *executor);

/* Adds the moves of one stage to its launch, which has begun. */
void coll_gpu_executor_encode(coll_gpu_executor_t *executor, const coll_gpu_plan_t *plan,
                              int stage);
/* The same for all stages of the `lowered` shots, as the one batch of a concurrent kernel. */
void coll_gpu_executor_encode_shots(coll_gpu_executor_t *executor, coll_gpu_shots_t shots,
                                    const coll_gpu_channel_t *channel);
/* Makes them at once, with the call's op. A move overwrites its sources, but for the first. */
void coll_gpu_executor_run_on_cpu(const coll_gpu_executor_t *executor, const coll_gpu_plan_t *plan,
                                  int stage, const coll_gpu_call_t *call);

#endif
