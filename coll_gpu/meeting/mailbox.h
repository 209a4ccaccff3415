/*
 * Short payloads of host data, passed through the meeting's shared memory. All ranks make the same
 * sequence of calls. In each, a rank may send one letter, which any rank may read, and then it
 * finishes the call. A sender waits only for room, so it can be many calls ahead of its readers.
 *
 * Nothing here waits. Only a communicator's blocking calls come here, one at a time, so callers
 * need no lock.
 */
#ifndef COLL_GPU_MAILBOX_H
#define COLL_GPU_MAILBOX_H

#include <stddef.h>
#include <stdint.h>

#define COLL_GPU_MAILBOX_BYTES 32768 /* of one rank's letters that are not yet read */
#define COLL_GPU_MAILBOX_CALLS 32    /* that a sender can be ahead */

typedef struct coll_gpu_mailbox {
    struct coll_gpu_outbox *outbox; /* by rank; NULL if there is no mailbox */
    int rank;
    int size;
    uint64_t number;   /* of the present call */
    uint16_t offset;   /* of its letter */
    uint64_t finished; /* calls that all ranks are known to have finished */
    /* Bytes of its ring that this rank has used: so far, and before each of the latest calls. */
    uint64_t used;
    uint64_t used_before[COLL_GPU_MAILBOX_CALLS];
} coll_gpu_mailbox_t;

/* The shared memory starts as zeros. */
size_t coll_gpu_mailbox_bytes(int size);

/* Where to write this call's letter, aligned for any type; or NULL until there is room. */
void *coll_gpu_mailbox_reserve(coll_gpu_mailbox_t *mailbox, size_t bytes);
/* The label has 48 bits. With it, readers check that they are in the same call. */
void coll_gpu_mailbox_send(coll_gpu_mailbox_t *mailbox, uint64_t label);

/* Starts to fetch a rank's letter, so that the cache misses of several overlap. */
void coll_gpu_mailbox_expect(const coll_gpu_mailbox_t *mailbox, int rank);
/* The rank's letter, or NULL until it is sent. It lasts until the call is finished. */
const void *coll_gpu_mailbox_read(const coll_gpu_mailbox_t *mailbox, int rank, uint64_t *label);

void coll_gpu_mailbox_finish(coll_gpu_mailbox_t *mailbox);

#endif
