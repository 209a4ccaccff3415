/*
 * Out-of-band collectives: small exchanges among all ranks of a communicator, in as many rounds as
 * the logarithm of its size. They use messages of our own, which need no place in the order of
 * stock calls. Nothing here waits: call again, with the same arguments, while the status is
 * COLL_GPU_IN_PROGRESS. Callers hold the engine's lock.
 */
#ifndef COLL_GPU_OOB_H
#define COLL_GPU_OOB_H

#include "coll_gpu/services.h"
#include "coll_gpu/status.h"

/* Starts with the first four fields set and the rest zero. */
typedef struct coll_gpu_oob {
    coll_gpu_comm_t *comm;
    int channel;
    int rank;
    int size;

    int error;  /* of any message so far */
    long heard; /* ranks from this one on, whose news it has; 0 between exchanges */
    int pending;
    MPI_Request request[2];
} coll_gpu_oob_t;

#define COLL_GPU_AGREEMENT_WORDS 7

typedef struct coll_gpu_agreement {
    uint64_t greatest[COLL_GPU_AGREEMENT_WORDS];
    int holder[COLL_GPU_AGREEMENT_WORDS]; /* a rank that gave that word */
    uint64_t parity;
    uint64_t partial_parity; /* starts as 0 */
} coll_gpu_agreement_t;

/* The first gets the greatest of all ranks' words, and the exclusive or of their parities. */
coll_gpu_status_t coll_gpu_oob_agree(coll_gpu_oob_t *oob, coll_gpu_agreement_t agreement[2]);

/*
 * Any exchange. `step` is called before each round and after the last. `heard` is 1 the first time,
 * and doubles. In a round a rank hears from the one that far ahead, and tells the one that far
 * behind.
 */
coll_gpu_status_t coll_gpu_oob_exchange(coll_gpu_oob_t *oob, void (*step)(coll_gpu_oob_t *, void *),
                                        void *data);
/* For `step`; after the last round it does nothing. A buffer is NULL if its peer takes no part. */
void coll_gpu_oob_begin_round(coll_gpu_oob_t *oob, const void *known, void *news, size_t bytes);

static inline int coll_gpu_oob_ahead(const coll_gpu_oob_t *oob)
{
    return (int)((oob->rank + oob->heard) % oob->size);
}

static inline int coll_gpu_oob_behind(const coll_gpu_oob_t *oob)
{
    return (int)((oob->rank + oob->size - oob->heard) % oob->size);
}

/* For messages so short that they are never half received. */
void coll_gpu_oob_abandon(coll_gpu_oob_t *oob);

#endif
