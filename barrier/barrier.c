#include "coll_gpu/call/collective.h"

static void describe(struct coll_gpu_call *call)
{
    (void)call;
}

/* The stock component always runs it. It comes here only for its place in the order of calls. */
COLL_GPU_DEFINE(barrier, describe, NULL, .sizes = COLL_GPU_VARYING);
