/*
 * One rank's side of a collective call, in one description for all collectives and forms.
 *
 * A call has two buffers, as MPI passed them, each a row of blocks. Two views say which blocks the
 * rank gives (its source) and which it gets (its target). In an in-place call both views are of the
 * same buffer. A buffer that no view names is never looked at.
 *
 * A call borrows its buffers, datatypes and op; and its arrays, until coll_gpu_call_own_arrays.
 */
#ifndef COLL_GPU_CALL_H
#define COLL_GPU_CALL_H

#include "coll_gpu/call/collective.h"
#include "coll_gpu/plan/arithmetic.h"
#include "coll_gpu/plan/buffer_layout.h"
#include "coll_gpu/services.h"
#include "coll_gpu/util.h"

enum {
    COLL_GPU_SEND,
    COLL_GPU_RECV,
    COLL_GPU_BUFFERS
};

typedef enum coll_gpu_form {
    COLL_GPU_BLOCKING,
    COLL_GPU_NONBLOCKING,
    COLL_GPU_PERSISTENT
} coll_gpu_form_t;

/* How repeated edges match. On a grid they are the two sides of a periodic dimension of 1 or 2. */
typedef enum coll_gpu_matching {
    COLL_GPU_IN_ORDER,
    COLL_GPU_BY_DIRECTION,    /* a block from one side was sent to the other side */
    COLL_GPU_UNKNOWN_MATCHING /* so the stock component must make the call */
} coll_gpu_matching_t;

/* One rank's edges in a communicator's topology, by buffer. Some may lead to MPI_PROC_NULL. */
typedef struct coll_gpu_neighbors {
    int count[COLL_GPU_BUFFERS];
    int *rank[COLL_GPU_BUFFERS];
    coll_gpu_matching_t matching[COLL_GPU_PERSISTENT + 1]; /* by form */
} coll_gpu_neighbors_t;

/* The shape of a communicator. */
typedef struct coll_gpu_members {
    int rank;
    int size;
    int peers; /* the size of the remote group, or `size` */
    bool inter;
    const coll_gpu_neighbors_t *neighbors; /* for its neighborhood calls; NULL for the others */
    bool has_stream;                       /* this rank has asked for stream order */
} coll_gpu_members_t;

/* The most blocks that a side of a call has. */
static inline int coll_gpu_members_rows(const coll_gpu_members_t *members)
{
    const coll_gpu_neighbors_t *neighbors = members->neighbors;

    return neighbors == NULL ? members->size
                             : (int)coll_gpu_max(neighbors->count[COLL_GPU_SEND],
                                                 neighbors->count[COLL_GPU_RECV]);
}

/* Each array is NULL where the collective has none. Blocks with no displacements adjoin. */
typedef struct coll_gpu_buffer {
    char *base;
    size_t count;
    MPI_Datatype type;
    const void *counts;
    const void *displs; /* in bytes if there are `types`, or else in extents */
    const MPI_Datatype *types;
    const bool *absent; /* by block: it is for MPI_PROC_NULL, and the buffer may have no room */
    int blocks;         /* set by describe */

    bool wide_counts; /* they are size_t, not int */
    bool wide_displs; /* they are MPI_Aint, not int */
} coll_gpu_buffer_t;

/* An item of `counts`. */
static inline size_t coll_gpu_buffer_count(const coll_gpu_buffer_t *buffer, int block)
{
    return buffer->wide_counts ? ((const size_t *)buffer->counts)[block]
                               : (size_t)((const int *)buffer->counts)[block];
}

/* An item of `displs`. */
static inline MPI_Aint coll_gpu_buffer_displ(const coll_gpu_buffer_t *buffer, int block)
{
    return buffer->wide_displs ? ((const MPI_Aint *)buffer->displs)[block]
                               : ((const int *)buffer->displs)[block];
}

typedef struct coll_gpu_view {
    int buffer;
    int first;
    int blocks;
    size_t count; /* if not 0, the view is this many elements from the start of block `first` */
} coll_gpu_view_t;

typedef struct coll_gpu_call {
    const coll_gpu_collective_t *collective;
    const coll_gpu_members_t *members;
    coll_gpu_form_t form;
    coll_gpu_buffer_t buffer[COLL_GPU_BUFFERS];
    int root;
    MPI_Op op; /* NULL unless the call reduces */
    coll_gpu_arithmetic_t arithmetic;
    bool untyped; /* it reduces MPI_BYTE */

    /* Set by describe. */
    coll_gpu_view_t view[COLL_GPU_SIDES];
    bool reads_target;     /* the target's old contents matter too */
    bool root_keeps_block; /* its source block `kept_block` goes to no other rank */
    int kept_block;
    bool banks_target; /* the target covers source bytes that no plan can read in time */
} coll_gpu_call_t;

/* A block as MPI describes it. */
typedef struct coll_gpu_elements {
    uint64_t address;
    size_t count;
    MPI_Datatype type;
    coll_gpu_type_info_t info; /* zeros if the count is 0 */
} coll_gpu_elements_t;

/* For a collective's describe function. */
void coll_gpu_call_reads(coll_gpu_call_t *call, int buffer, int first, int blocks);
void coll_gpu_call_writes(coll_gpu_call_t *call, int buffer, int first, int blocks);

static inline bool coll_gpu_call_in_place(const coll_gpu_call_t *call)
{
    return call->buffer[COLL_GPU_SEND].base == MPI_IN_PLACE;
}

/* The buffer that holds this rank's contribution. */
static inline int coll_gpu_call_input(const coll_gpu_call_t *call)
{
    return coll_gpu_call_in_place(call) ? COLL_GPU_RECV : COLL_GPU_SEND;
}

static inline bool coll_gpu_call_is_root(const coll_gpu_call_t *call)
{
    return call->root == (call->members->inter ? MPI_ROOT : call->members->rank);
}

static inline bool coll_gpu_call_keeps_block(const coll_gpu_call_t *call)
{
    return call->root_keeps_block && coll_gpu_call_is_root(call);
}

/* Whether this rank has a part of its own in a rooted call. An intercommunicator's root has not. */
static inline bool coll_gpu_call_has_part(const coll_gpu_call_t *call)
{
    return call->root >= 0;
}

/* All the blocks of a buffer. */
static inline coll_gpu_view_t coll_gpu_view_whole(const coll_gpu_call_t *call, int buffer)
{
    return (coll_gpu_view_t){.buffer = buffer, .blocks = call->buffer[buffer].blocks};
}

/* The same elements, as one block if they adjoin by definition. */
coll_gpu_view_t coll_gpu_view_merge(const coll_gpu_call_t *call, coll_gpu_view_t view);

void coll_gpu_view_elements(const coll_gpu_call_t *call, coll_gpu_view_t view, int index,
                            coll_gpu_elements_t *elements);

/* Flattens the elements' datatype. Returns false if memory runs out. */
bool coll_gpu_elements_flatten(const coll_gpu_elements_t *elements, coll_gpu_block_t *block);

/* Copies the call's arrays, which Fortran bindings free early. Returns the storage, or NULL. */
void *coll_gpu_call_own_arrays(coll_gpu_call_t *call);

#endif
