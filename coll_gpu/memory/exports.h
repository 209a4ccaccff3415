/*
 * An export table lists, in shared memory, the allocations that one process has exported and not
 * freed. Only the exporter can see a free and only an importer can close a mapping, so the one
 * strikes the allocation out and the other reads that. No process id is used, since they repeat in
 * containers.
 *
 * Striking out is always safe: an importer closes only what it is not using, and the next export
 * lists the allocation again.
 */
#ifndef COLL_GPU_EXPORTS_H
#define COLL_GPU_EXPORTS_H

#include "coll_gpu/memory/query.h"

/* An allocation takes the entry of its buffer id, modulo this, from whichever had it. */
#define COLL_GPU_EXPORTS_ENTRIES 8192

typedef struct coll_gpu_exports coll_gpu_exports_t;

/* Plain data, for a peer. */
typedef struct coll_gpu_export {
    uint64_t owner; /* the name of its export table; never 0 */
    coll_gpu_allocation_t allocation;
    uint64_t block_id; /* of the physical block that it is in; 0 if the driver cannot say */
    coll_gpu_ipc_handle_t handle;
} coll_gpu_export_t;

/* This process's table. Callers hold the engine's lock. */

/* Fails if shared memory has run out. */
bool coll_gpu_exports_create(void);
/* No other thread may be using it. Peers see the same as after the process's death. */
void coll_gpu_exports_destroy(void);
/* Lists an allocation, unless it is listed. Its context is current. */
coll_gpu_status_t coll_gpu_exports_add(const coll_gpu_allocation_t *allocation,
                                       coll_gpu_export_t *exported);
/* Strikes one out. Returns whether peers have a mapping of it to close. */
bool coll_gpu_exports_withdraw(uint64_t buffer_id);
/* Has their reapers make a round now, and does not wait for it. */
void coll_gpu_exports_wake_subscribers(void);

/* The same table, for any thread. */

/* Strikes out the allocations that a peer has mapped and that are no longer there. */
void coll_gpu_exports_audit(void);
/* Strikes out one that is about to be freed, and gives its importers a short time to close it. */
void coll_gpu_exports_recall(uint64_t address);

/* Wakes the reaper. */
void coll_gpu_exports_wake(void);
/* After a round of the reaper, with the count of wake-ups that it began with. Returns the next. */
uint32_t coll_gpu_exports_answer_and_sleep(uint32_t wakeups, int64_t until);

/* A peer's table, for any thread of a process that has its own. */

/* Returns NULL if it cannot be reached. */
coll_gpu_exports_t *coll_gpu_exports_subscribe(uint64_t name);
void coll_gpu_exports_unsubscribe(coll_gpu_exports_t *table);
/* Adds 1 or -1 to the count of an allocation's mappings. */
void coll_gpu_exports_count(coll_gpu_exports_t *table, uint64_t buffer_id, int change);
/* The id in its entry: its own, 0 if it was struck out, or that of one that has displaced it. */
uint64_t coll_gpu_exports_entry(const coll_gpu_exports_t *table, uint64_t buffer_id);
/* Whether its process has finalized or died. This is a system call. */
bool coll_gpu_exports_is_abandoned(const coll_gpu_exports_t *table);

#endif
