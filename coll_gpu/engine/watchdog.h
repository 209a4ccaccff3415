/*
 * What is too slow to ask in every call is asked of the calls that last: whether a rank has died,
 * sent a poison message or is overdue, and whether the communicator was revoked. Callers hold the
 * engine's lock.
 */
#ifndef COLL_GPU_WATCHDOG_H
#define COLL_GPU_WATCHDOG_H

#include "coll_gpu/engine/request.h"

#define COLL_GPU_WATCHDOG_NS 10000000

/* `request` is NULL for the team's host call. */
void coll_gpu_watchdog_check(coll_gpu_team_t *team, coll_gpu_request_t *request, int64_t now,
                             int64_t elapsed);

#endif
