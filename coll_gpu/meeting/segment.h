/*
 * Shared memory to which one rank of a node invites the others. It begins with a door. Callers hold
 * the engine's lock.
 */
#ifndef COLL_GPU_SEGMENT_H
#define COLL_GPU_SEGMENT_H

#include "coll_gpu/meeting/door.h"
#include "coll_gpu/meeting/post.h"
#include "coll_gpu/memory/heap.h"

/* All zeros until it is opened, and after it is left. */
typedef struct coll_gpu_segment {
    coll_gpu_heap_block_t block;
    coll_gpu_door_t door;
} coll_gpu_segment_t;

/*
 * Member 0 creates it and writes its name, and must stay until the others have tried to join
 * by that. Returns where the caller's `bytes` are, which start as zeros; or NULL.
 */
char *coll_gpu_segment_open(coll_gpu_segment_t *segment, int member, int members, size_t bytes,
                            coll_gpu_heap_name_t *name);
/* Local, and harmless if it is not open. */
void coll_gpu_segment_leave(coll_gpu_segment_t *segment);

#endif
