#include "barrier/barrier.h"

static void describe(struct coll_gpu_call *call)
{
    (void)call;
}

/* It has no data, so the stock component always runs it. It comes here for its place in the order.
 */
const coll_gpu_collective_t coll_gpu_barrier = {
    .id = COLL_GPU_ID_barrier, .describe = describe, .varying = true};
