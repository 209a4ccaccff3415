/*
 * A liveness id shows the other processes of a node that this one lives, in any PID namespace: it
 * names a shared segment that only this process has, and so goes with it. A child that it has
 * forked can keep the segment, and the death is then seen only from a namespace that has the
 * process's id.
 */
#ifndef COLL_GPU_LIVENESS_H
#define COLL_GPU_LIVENESS_H

#include <stdbool.h>

/* Positive; or without a segment negative, and never seen to end. Needs the engine's lock. */
int coll_gpu_liveness_id(void);
/* Any segment's id plus 1 also tells of its maker. Any thread may ask. This is a system call. */
bool coll_gpu_liveness_has_ended(int liveness);

#endif
