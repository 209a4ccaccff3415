/*
 * The engine's interface to the glue in mca/. Any thread may call it. Functions that return int
 * return an MPI error code.
 */
#ifndef COLL_GPU_ENGINE_H
#define COLL_GPU_ENGINE_H

#include "coll_gpu/call/call.h"
#include "coll_gpu/operation/handles.h"
#include "coll_gpu/settings.h"

void coll_gpu_engine_start(const coll_gpu_services_t *services, bool threaded);
/* Loads the kernels, if the thread has a context. That waits for the kernels that run in it. */
void coll_gpu_engine_preload(const coll_gpu_settings_t *settings);
void coll_gpu_engine_stop(void);
/* Writes the report of the calls since the last one. */
void coll_gpu_engine_report(int world_rank, bool even_if_empty);

/* Advances every operation, without waiting. Returns how many ended. */
int coll_gpu_engine_progress(void);

/* Both are local. The first call on a group sets it up. */
coll_gpu_group_t *coll_gpu_group_create(coll_gpu_comm_t *comm, coll_gpu_members_t members,
                                        const coll_gpu_settings_t *settings);
void coll_gpu_group_destroy(coll_gpu_group_t *group);

/* Makes a blocking call. */
int coll_gpu_run(coll_gpu_group_t *group, coll_gpu_call_t *call);

/*
 * Takes a nonblocking or persistent call, and never waits. The caller starts the operation next
 * if the call is nonblocking. The caller keeps the call's datatypes and op alive.
 */
int coll_gpu_submit(coll_gpu_group_t *group, coll_gpu_call_t *call,
                    coll_gpu_operation_t **operation);

/* In place of a call that the caller has no memory to submit. */
int coll_gpu_forfeit(coll_gpu_group_t *group);

/* Never waits. `done` may be called before this returns. */
void coll_gpu_operation_start(coll_gpu_operation_t *operation, coll_gpu_done_fn *done, void *owner);

/* The operation is not running. A persistent one first waits until all ranks have made theirs. */
void coll_gpu_operation_destroy(coll_gpu_operation_t *operation);

/* Destroys a layout whose datatype is gone. */
void coll_gpu_layout_retire(coll_gpu_layout_t *layout);

#endif
