#include "barrier/barrier.h"

static void describe(struct coll_gpu_call *call)
{
    (void)call;
}

/* The meeting is the barrier, so there is nothing to plan. */
const coll_gpu_collective_t coll_gpu_barrier = {
    .id = COLL_GPU_ID_barrier, .describe = describe, .varying = true};
