/*
 * A control segment is the shared memory of some ranks on one node: an abort flag, and two rings.
 * Blocking and nonblocking calls count in separate rings, because MPI_Comm_idup makes nonblocking
 * calls from progress, at a different moment on each rank. Callers hold the engine's lock.
 */
#ifndef COLL_GPU_SEGMENT_H
#define COLL_GPU_SEGMENT_H

#include "coll_gpu/settings.h"
#include "coll_gpu/team/abort.h"
#include "coll_gpu/team/ring.h"

enum {
    COLL_GPU_SERIAL, /* calls that a rank makes one at a time */
    COLL_GPU_CONCURRENT,
    COLL_GPU_RINGS
};

/* For the bootstrap. */
typedef struct coll_gpu_segment_header {
    COLL_GPU_OWN_LINE atomic_int joined; /* members; each releases `settings_differ` with it */
    atomic_bool settings_differ;
    coll_gpu_settings_t settings; /* the first member's */
} coll_gpu_segment_header_t;

typedef struct coll_gpu_segment {
    coll_gpu_ring_t ring[COLL_GPU_RINGS];
    coll_gpu_abort_flag_t abort;
    coll_gpu_heap_block_t block;
    coll_gpu_segment_header_t *header; /* NULL unless it is open */
    coll_gpu_cursor_t **cursors;       /* by ring, then by member */
} coll_gpu_segment_t;

/* Local. `rows` is the most blocks that a side of a call has. */
void coll_gpu_segment_init(coll_gpu_segment_t *segment, int member, int members, int rows);

/* Before it is opened: only some of the ranks will use it, with layouts of up to so many rows. */
void coll_gpu_segment_shape(coll_gpu_segment_t *segment, coll_gpu_rank_set_t absent, int rows);

/* Makes room for the rings' cursors, for a caller that has them elsewhere and will fill them in. */
bool coll_gpu_segment_need_cursors(coll_gpu_segment_t *segment);

/*
 * The first member creates it and gets its name, and must stay until the others have tried to join
 * by that. `slots` are for the concurrent ring.
 */
bool coll_gpu_segment_open(coll_gpu_segment_t *segment, int slots, coll_gpu_heap_name_t *name);

/* Local, for good, and harmless if it was never open. */
void coll_gpu_segment_leave(coll_gpu_segment_t *segment);

#endif
