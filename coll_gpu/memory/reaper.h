/*
 * The reaper is a service thread. It gives freed memory back while the application
 * is away from MPI: ten times a second it audits the export table, and then, as it does when a peer
 * wakes it, it sweeps the mappings. It also answers the socket and the probes. It takes no signal
 * and makes no MPI call. Callers hold the engine's lock.
 */
#ifndef COLL_GPU_REAPER_H
#define COLL_GPU_REAPER_H

#include <stdbool.h>

/*
 * It needs a new export table, until it is stopped. Fails if no thread can be made. The sweep says
 * whether the peers that are waiting in a free may go on.
 */
bool coll_gpu_reaper_start(bool (*sweep)(void));
/* An exit stops it, and a later handler may still make calls. Returns whether it is running. */
bool coll_gpu_reaper_resume(void);
void coll_gpu_reaper_stop(void);

/*
 * Closing a mapping waits for all kernels and stalls launches, and some kernel may be waiting for a
 * call to end. So the reaper begins no close while a call on device memory is in flight. Calls may
 * follow each other too closely for it, so the end of the last one waits until it has begun.
 */
void coll_gpu_reaper_call_begins(void);
void coll_gpu_reaper_call_ends(void);
/* For the sweep, before each close. */
bool coll_gpu_reaper_may_close(void);

#endif
