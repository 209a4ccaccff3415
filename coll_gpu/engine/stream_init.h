/*
 * Settles the mode of a communicator that has a stream, and sets up its channels. Callers hold the
 * engine's lock.
 *
 * The ranks first greet each other through their listings, since a rank without the key makes no
 * call. If all have a stream, each team then runs an init, which ends alike on all its ranks.
 */
#ifndef COLL_GPU_STREAM_INIT_H
#define COLL_GPU_STREAM_INIT_H

#include "coll_gpu/task/task.h"

/*
 * Polled. Done if all ranks are `able` to go on to the inits. Otherwise it falls back, and may have
 * refused the key. Once it has lost patience, it waits only if all have come.
 */
coll_gpu_status_t coll_gpu_stream_greet(coll_gpu_team_t *team, bool able);

/* Polled as a protocol is. It never falls back, but sets the ordering's `reason`. */
coll_gpu_status_t coll_gpu_stream_init(coll_gpu_task_t *task);

#endif
