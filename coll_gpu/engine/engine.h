/*
 * The engine's interface to the glue in mca/. Any thread may call it. Functions that return int
 * return an MPI error code.
 */
#ifndef COLL_GPU_ENGINE_H
#define COLL_GPU_ENGINE_H

#include "coll_gpu/call/call.h"
#include "coll_gpu/settings.h"

typedef struct coll_gpu_team coll_gpu_team_t;
typedef struct coll_gpu_request coll_gpu_request_t;

/* Says that a run of a request has ended. It may call the engine, and destroy the request. */
typedef void coll_gpu_done_fn(void *owner, int error);

/* With settings it loads the kernels, if the thread has a context. That waits for those in it. */
void coll_gpu_engine_start(const coll_gpu_services_t *services,
                           const coll_gpu_settings_t *settings);
void coll_gpu_engine_stop(void);
/* Writes the report of the calls since the last one. */
void coll_gpu_engine_report(void);

/* Advances every request, without waiting. Returns how many ended. */
int coll_gpu_engine_progress(void);

/* These are local. The first call that needs the other ranks bootstraps the team. */
coll_gpu_team_t *coll_gpu_team_create(coll_gpu_comm_t *comm, coll_gpu_members_t members,
                                      const coll_gpu_settings_t *settings);

/* The team for its neighborhood calls, which borrows `neighbors` and must be destroyed first. */
coll_gpu_team_t *coll_gpu_team_create_neighborhood(coll_gpu_team_t *whole,
                                                   const coll_gpu_neighbors_t *neighbors);
void coll_gpu_team_destroy(coll_gpu_team_t *team);
bool coll_gpu_team_all_have_component(coll_gpu_team_t *team);

/*
 * For a team whose members say `has_stream`, after its neighborhood team if it has a topology.
 * `text` is the stream's handle. It waits for the other ranks, and returns the name of the mode; or
 * NULL if the key is refused.
 */
const char *coll_gpu_team_set_stream(coll_gpu_team_t *team, const char *text);

/* Makes a blocking call. */
int coll_gpu_run(coll_gpu_team_t *team, coll_gpu_call_t *call);
/* The same on a communicator that has a stream. */
int coll_gpu_run_on_stream(coll_gpu_team_t *team, coll_gpu_call_t *call);

/*
 * Takes a nonblocking or persistent call, and never waits. The caller starts the request next
 * if the call is nonblocking. The caller keeps the call's datatypes and op alive.
 */
int coll_gpu_submit(coll_gpu_team_t *team, coll_gpu_call_t *call, coll_gpu_request_t **request);

/* In place of a call that the caller has no memory to submit. */
int coll_gpu_forfeit(coll_gpu_team_t *team);

/* Never waits. `done` may be called before this returns. */
void coll_gpu_request_start(coll_gpu_request_t *request, coll_gpu_done_fn *done, void *owner);

/* It is not running. A persistent one on device buffers first awaits the other ranks' inits. */
void coll_gpu_request_destroy(coll_gpu_request_t *request);

/* Destroys a layout whose datatype is gone. */
void coll_gpu_layout_retire(coll_gpu_layout_t *layout);

#endif
