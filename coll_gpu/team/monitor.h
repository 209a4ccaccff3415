/*
 * A monitor is a thread that raises an abort flag when one of its members dies. Enqueued kernels
 * need one, since the application may be waiting for them outside MPI. The reaper cannot serve, as
 * it sometimes waits for all kernels itself. Callers hold the engine's lock.
 */
#ifndef COLL_GPU_MONITOR_H
#define COLL_GPU_MONITOR_H

#include "coll_gpu/team/abort.h"

#include <semaphore.h>

typedef struct coll_gpu_monitor {
    coll_gpu_abort_flag_t flag;
    int error;
    pthread_t thread;
    sem_t stop;
    bool runs;
} coll_gpu_monitor_t;

/* It starts as zeros. Fails if no thread can be made. */
bool coll_gpu_monitor_start(coll_gpu_monitor_t *monitor, coll_gpu_abort_flag_t flag, int error);
/* Harmless if it does not run. */
void coll_gpu_monitor_stop(coll_gpu_monitor_t *monitor);

#endif
