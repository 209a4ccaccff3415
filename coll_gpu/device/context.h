/*
 * What the process holds in each of the application's CUDA contexts: three streams, some events and
 * the kernels. The component makes no context of its own. Callers hold the engine's lock.
 *
 * Records are keyed by the context's id. A reset gives the context a new id, and so a new record;
 * what the old record held is gone with the reset. A record is never freed, because a datatype that
 * outlives the engine may still name it.
 */
#ifndef COLL_GPU_CONTEXT_H
#define COLL_GPU_CONTEXT_H

#include "coll_gpu/device/driver.h"
#include "coll_gpu/kernels/kernels.h"
#include "coll_gpu/plan/mailbox.h"

#define COLL_GPU_SPARE_EVENTS 4

typedef struct coll_gpu_kernel {
    CUfunction function;
    unsigned resident_blocks; /* that the whole card runs at once */
    CUgraph graph;
    CUgraphNode node;
    CUgraphExec instance[COLL_GPU_STREAMS];
} coll_gpu_kernel_t;

typedef struct coll_gpu_context {
    struct coll_gpu_context *next;
    CUcontext handle;
    unsigned long long id;
    CUdevice device;
    uint64_t gpu; /* a hash of its UUID */
    size_t memory_bytes;
    int multiprocessors;
    int cache_bytes;
    int under_mps;
    int shares_managed; /* the CPU may touch managed memory while kernels run */

    union {
        struct {
            CUstream stream;          /* waits for none of the application's work */
            CUstream blocking_stream; /* waits for the legacy default stream, and for no other */
            CUstream side_stream;     /* like the first, for copies that must not queue there */
        };
        CUstream streams[COLL_GPU_STREAMS];
    };
    CUevent spare_events[COLL_GPU_SPARE_EVENTS]; /* making one takes microseconds */
    int spare_count;
    CUmodule module[2];     /* of the default policy, and of the others */
    unsigned kernels_tried; /* a bit for each set */
    unsigned kernels_loaded;
    int architecture; /* that they were compiled for, such as 90 */
    CUresult kernels_result[COLL_GPU_KERNEL_SETS];
    coll_gpu_kernel_t kernel[COLL_GPU_KERNEL_COUNT];
    CUgraphExec armed;
    const void *armed_with;      /* where its argument was copied from */
    coll_gpu_mailbox_t *mailbox; /* from the first early launch */
    CUstream mailbox_stream;     /* of all those launches, once the mailbox is pinned */
    coll_gpu_ticket_t ticket;    /* of the latest */
    int unwanted_mappings;       /* of peers' memory, which must close as soon as they are unused */
    int sharers;                 /* the most ranks that a call has found on this GPU */

    bool executed_last;   /* this process ran the latest plan that it had a part in */
    int calls_until_calm; /* counts down from a call to which some rank came late */
} coll_gpu_context_t;

/*
 * The record of `handle`. Memory that belongs to no context passes NULL and its device, and gets
 * the caller's context if that is on the device, or else the device's primary context, or one seen
 * there before.
 */
coll_gpu_status_t coll_gpu_context_find(CUcontext handle, CUdevice device,
                                        coll_gpu_context_t **context);

/* The record of the thread's context, or NULL. */
coll_gpu_context_t *coll_gpu_context_current(void);

/* Whether no other has been seen, nor this one before a reset. */
bool coll_gpu_context_is_only(const coll_gpu_context_t *context);

/* Whether a call has found it sharing its GPU without MPS. */
static inline bool coll_gpu_context_takes_turns(const coll_gpu_context_t *context)
{
    return context->sharers > 1 && !context->under_mps;
}

/* The reaper calls this and the next three without the lock. */
bool coll_gpu_context_is_alive(const coll_gpu_context_t *context);
/* The oldest that is alive on that GPU, or NULL. */
const coll_gpu_context_t *coll_gpu_context_on(uint64_t gpu);

/* What a thread had before it entered a context. */
typedef struct coll_gpu_scope {
    bool pushed;
    bool relaxed;
    CUstreamCaptureMode mode;
} coll_gpu_scope_t;

/*
 * Makes a context current, unless it is NULL. It also relaxes the thread's capture mode: by default
 * our calls would fail, and spoil the capture, while any other thread captures a graph.
 */
coll_gpu_scope_t coll_gpu_context_enter(CUcontext handle);
void coll_gpu_context_leave(coll_gpu_scope_t scope);

static inline coll_gpu_scope_t coll_gpu_context_use(const coll_gpu_context_t *context)
{
    return coll_gpu_context_enter(context != NULL ? context->handle : NULL);
}

void coll_gpu_context_release_all(void);

/* The rest need the context to be current. */
coll_gpu_status_t coll_gpu_context_need_stream(coll_gpu_context_t *context);

/* Waits for the application's work too. */
coll_gpu_status_t coll_gpu_context_synchronize(void);

/* Makes the event if it is NULL. After a failure it is NULL, so it is never taken as reached. */
coll_gpu_status_t coll_gpu_event_record(coll_gpu_context_t *context, coll_gpu_stream_t stream,
                                        coll_gpu_event_t *event);
coll_gpu_status_t coll_gpu_event_query(coll_gpu_event_t event);
/* Leaves it NULL, and is harmless if it was. */
void coll_gpu_event_release(coll_gpu_context_t *context, coll_gpu_event_t *event);

coll_gpu_status_t coll_gpu_stream_query(coll_gpu_stream_t stream);
coll_gpu_status_t coll_gpu_stream_synchronize(coll_gpu_stream_t stream);
coll_gpu_status_t coll_gpu_stream_await(coll_gpu_stream_t stream, coll_gpu_event_t event);
/* Between any kinds of memory. It returns early only if neither is pageable. */
coll_gpu_status_t coll_gpu_stream_copy(coll_gpu_stream_t stream, uint64_t to, uint64_t from,
                                       size_t bytes);

/*
 * The same, and it is complete on return. It takes the side stream, since the first may hold
 * another call that awaits the default stream.
 */
coll_gpu_status_t coll_gpu_context_copy(const coll_gpu_context_t *context, uint64_t to,
                                        uint64_t from, size_t bytes);

/* The same on a stream that it makes and destroys, so it needs no lock. */
coll_gpu_status_t coll_gpu_copy_aside(uint64_t to, uint64_t from, size_t bytes);

/* Loading kernels waits for all that run in the context. */
coll_gpu_status_t coll_gpu_context_load(coll_gpu_context_t *context, unsigned kernel_sets);
void coll_gpu_context_unload(const coll_gpu_context_t *context);
/* A launch has two halves. The second launches the kernel that was armed last. */
coll_gpu_status_t coll_gpu_kernel_arm(coll_gpu_context_t *context, int id, unsigned blocks,
                                      unsigned threads, void *argument, CUstream stream);
coll_gpu_status_t coll_gpu_kernel_launch(const coll_gpu_context_t *context, CUstream stream);
/* Both, for a concurrent kernel, on a stream of the application's. */
coll_gpu_status_t coll_gpu_kernel_enqueue(const coll_gpu_context_t *context, int id,
                                          unsigned blocks, unsigned threads, void *argument,
                                          CUstream stream, bool capturing);

static inline uint8_t coll_gpu_stream_index(const coll_gpu_context_t *context, CUstream stream)
{
    return stream == context->side_stream ? 2 : stream == context->blocking_stream;
}

static inline coll_gpu_status_t coll_gpu_context_need_kernels(coll_gpu_context_t *context,
                                                              coll_gpu_policy_t policy)
{
    return coll_gpu_context_load(context, coll_gpu_kernel_sets(policy));
}

/* Whether coll_gpu_context_need_kernels would answer at once. The answer may be a failure. */
static inline bool coll_gpu_context_has_kernels(const coll_gpu_context_t *context,
                                                coll_gpu_policy_t policy)
{
    return (coll_gpu_kernel_sets(policy) & ~context->kernels_tried) == 0;
}

#endif
