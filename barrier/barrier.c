#include "barrier/barrier.h"

static void describe(struct coll_gpu_call *call)
{
    (void)call;
}

/* The meeting is the barrier, so there is nothing to plan. */
static const coll_gpu_algorithm_t algorithms[] = {{.name = "default"}, {0}};

const coll_gpu_collective_t coll_gpu_barrier = {.id = COLL_GPU_ID_barrier,
                                                .describe = describe,
                                                .algorithms = algorithms,
                                                .varying = true,
                                                .only_meets = true};
