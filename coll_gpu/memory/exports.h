/*
 * An export table lists, in shared memory, the allocations that one process has passed and not
 * freed, and says which of them its peers may keep mapped. Only the exporter can see a free and
 * only an importer can close a mapping, so the one strikes the allocation out and the other reads
 * that. No process id is used, since they repeat in containers.
 *
 * Striking out is always safe: an importer closes only what it is not using, and the next export
 * lists the allocation again.
 */
#ifndef COLL_GPU_EXPORTS_H
#define COLL_GPU_EXPORTS_H

#include "coll_gpu/device/virtual.h"
#include "coll_gpu/memory/query.h"

#define COLL_GPU_EXPORTS_ENTRIES 8192
#define COLL_GPU_AREA_ENTRY COLL_GPU_EXPORTS_ENTRIES /* one more, for the area of probes */

typedef struct coll_gpu_exports coll_gpu_exports_t;
typedef struct coll_gpu_probe coll_gpu_probe_t;

/* Plain data, for a peer. */
typedef struct coll_gpu_export {
    uint64_t owner;        /* the name of its export table; never 0 */
    uint32_t entry;        /* in that */
    uint32_t only_written; /* if not 0, peers on other GPUs never read it */
    uint64_t gpu;
    coll_gpu_allocation_t allocation;
    /* A span has neither. */
    uint64_t block_id; /* of the physical block that it is in; 0 if the driver cannot say */
    coll_gpu_ipc_handle_t handle;
} coll_gpu_export_t;

/* What becomes of a mapping after its call. */
typedef enum coll_gpu_caching {
    COLL_GPU_UNCACHED,
    COLL_GPU_CACHED,
    /* Outside the budget: its free is announced, and waits until the peers have closed it. */
    COLL_GPU_UNTIL_RECALL
} coll_gpu_caching_t;

/* This process's table. Callers hold the engine's lock. */

/* Fails if shared memory has run out. */
bool coll_gpu_exports_create(void);
/* No other thread may be using it. Peers see the same as after the process's death. */
void coll_gpu_exports_destroy(void);
uint64_t coll_gpu_exports_name(void);
/* Puts the export's allocation in its entry, uncached. */
void coll_gpu_exports_list(const coll_gpu_export_t *exported);
bool coll_gpu_exports_lists(const coll_gpu_export_t *exported);
void coll_gpu_exports_set_caching(size_t entry, coll_gpu_caching_t caching);
/* How much a peer may keep of what is freed or uncached: the unused part of the quota. */
void coll_gpu_exports_set_room(uint64_t bytes);
bool coll_gpu_exports_is_mapped(size_t entry);
/* Whether any was struck out since the last time. */
bool coll_gpu_exports_take_news(void);
/* Whether coll_gpu_exports_recall hears of frees of that kind of memory. Its context is current. */
bool coll_gpu_exports_hears_frees(bool of_spans);

/* The same table, for any thread. */

/* Set before the engine starts, if a hook on the driver might call coll_gpu_exports_recall. */
extern bool coll_gpu_exports_may_be_hooked;

/* Strikes out the allocations that reach into a range and are no longer there. */
void coll_gpu_exports_audit(uint64_t address, uint64_t bytes);
/* Strikes out those that are about to be freed, and gives their importers time to close them. */
void coll_gpu_exports_recall(uint64_t address, uint64_t bytes);

/* Only for the reaper. The entry is never struck out. */
void coll_gpu_exports_list_area(uint64_t id, coll_gpu_caching_t caching);

/* Wakes the reaper. */
void coll_gpu_exports_wake(void);
/* These take the count of wake-ups that the reaper's round began with. The sleep gives the next. */
void coll_gpu_exports_answer(uint32_t wakeups);
uint32_t coll_gpu_exports_sleep(uint32_t wakeups, int64_t until);

/* A peer's table, for any thread. */

/* Returns NULL if it cannot be reached. */
coll_gpu_exports_t *coll_gpu_exports_attach(uint64_t name);
void coll_gpu_exports_detach(coll_gpu_exports_t *table);
/* The same two for a process that has a table of its own, and is to be woken before a free. */
coll_gpu_exports_t *coll_gpu_exports_subscribe(uint64_t name);
void coll_gpu_exports_unsubscribe(coll_gpu_exports_t *table);
/* Its COLL_GPU_PROBES probes; or with NULL, those of this process. */
coll_gpu_probe_t *coll_gpu_exports_probes(coll_gpu_exports_t *table);
/* Has its reaper make a round. Returns the count of wake-ups. */
uint32_t coll_gpu_exports_wake_owner(coll_gpu_exports_t *table);
/* Adds 1 or -1 to the count of an entry's mappings. */
void coll_gpu_exports_count(coll_gpu_exports_t *table, size_t entry, int change);
/* False once it is struck out. */
bool coll_gpu_exports_has(const coll_gpu_exports_t *table, size_t entry, uint64_t id);
/* This outlasts the striking out. */
coll_gpu_caching_t coll_gpu_exports_caching(const coll_gpu_exports_t *table, size_t entry);
uint64_t coll_gpu_exports_room(const coll_gpu_exports_t *table);
/* Whether its process has finalized or died. This is a system call. */
bool coll_gpu_exports_is_abandoned(const coll_gpu_exports_t *table);

#endif
