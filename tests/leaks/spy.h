/*
 * Counts what the component takes from the driver and the system, and refuses it more on request.
 * The counts are of this process alone, so they are exact on a GPU that others are using too.
 *
 * The program exports its own versions of those calls, and is what the component gets when it opens
 * the driver. Calls from anywhere else pass through.
 */
#ifndef TESTS_SPY_H
#define TESTS_SPY_H

#include <stdatomic.h>
#include <stddef.h>

typedef enum resource {
    NO_RESOURCE,
    DEVICE_MEMORY,
    MEMORY_FOR_KERNELS,
    PINNED_MEMORY,
    NEW_SEGMENT,
    PEERS_SEGMENT,
    RESOURCES,
    /* These only virtual memory needs. */
    OWN_SOCKET,
    PEERS_SOCKET,
    PEERS_TRUST, /* the peer seems to be another user's, to the one that serves */
    OWN_TRUST,   /* and to the one that asks */
    OWN_PIECE,
    PEERS_PIECE
} resource_t;

enum {
    SPY_SEGMENT_IDS = 64
};

typedef struct spy {
    atomic_long opens;    /* of peers' allocations and spans, in all */
    atomic_long mappings; /* that are open now */
    atomic_long device_bytes;
    atomic_long most_device_bytes;
    atomic_long managed_bytes;
    atomic_long pinned_regions;
    atomic_long
        last_pinned_bytes; /* but for a mailbox, which is pinned whenever ranks come apart */
    atomic_long pushes;    /* of contexts, by the main thread */
    atomic_long kernels;
    atomic_long copies;
    atomic_long host_copies; /* those of them with a side in host memory */
    atomic_long managed_copies;
    atomic_long plain_uploads;
    atomic_long two_row_uploads;
    atomic_ullong last_upload; /* where the latest copy from pageable memory went */
    atomic_long segments;      /* that are attached now */
    atomic_int created;
    int created_id[SPY_SEGMENT_IDS]; /* of the first ones */

    _Atomic resource_t lacking;
    atomic_long refusals;

    /* If set, it counts the whole job's mappings, and closes are slow enough to be caught late. */
    atomic_int *_Atomic job_mappings;

    /* Called before each free or unmapping, as a hook in the driver would be. */
    void (*before_free)(void *address, size_t bytes);
    /* Called before the component launches a kernel. */
    void (*before_launch)(void *stream);
} spy_t;

extern spy_t spy;

/* After a reset, which has taken the mappings, the device memory and the pins with it. */
void spy_forget_context(void);

typedef enum spy_place {
    IN_PAGEABLE,
    IN_PINNED,
    IN_DEVICE,
    IN_MANAGED
} spy_place_t;

spy_place_t spy_place_of(unsigned long long address);

#endif
