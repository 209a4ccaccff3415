/*
 * A monitor ends the waits of a communicator's enqueued kernels, while the application may be
 * waiting for them outside MPI. The kernels watch the abort flag, and a thread raises that when a
 * member dies. The reaper cannot serve, as it sometimes waits for all kernels itself. Callers hold
 * the engine's lock.
 */
#ifndef COLL_GPU_MONITOR_H
#define COLL_GPU_MONITOR_H

#include "coll_gpu/services.h"
#include "coll_gpu/team/segment.h"

#include <semaphore.h>

/* It starts as zeros. */
typedef struct coll_gpu_monitor {
    coll_gpu_abort_flag_t flag;
    bool explained; /* why that was raised */
    pthread_t thread;
    sem_t stop;
    bool runs;
} coll_gpu_monitor_t;

/* Writes the kernels' watch, and starts the thread. The context is current. */
bool coll_gpu_monitor_start(coll_gpu_monitor_t *monitor, coll_gpu_segment_t *segment,
                            const coll_gpu_context_t *context, uint64_t watch_address,
                            uint64_t timeout_ns);
/* Harmless if it does not run. */
void coll_gpu_monitor_stop(coll_gpu_monitor_t *monitor);

/* Says once why the kernels have failed, if they have. */
void coll_gpu_monitor_explain(coll_gpu_monitor_t *monitor, coll_gpu_comm_t *comm);

#endif
