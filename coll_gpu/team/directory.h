/*
 * Each process has a directory in shared memory, which its card names, with a listing for each of
 * its communicators. A listing holds the rank's cursors. So a call on host buffers opts out with
 * two stores to its own memory, and waits for nobody; a peer that needs to know comes and looks.
 *
 * A listing outlives its communicator, since a slow peer may not have looked yet. It is used again
 * for the next communicator with the same key, which cannot exist until all have freed the last
 * one. Callers hold the engine's lock.
 */
#ifndef COLL_GPU_DIRECTORY_H
#define COLL_GPU_DIRECTORY_H

#include "coll_gpu/team/segment.h"

/* A rank's place in a topology. */
typedef struct coll_gpu_adjacency {
    coll_gpu_rank_set_t
        ranks;  /* itself, and those at the other end of an edge in either direction */
    int degree; /* the greater of its two */
} coll_gpu_adjacency_t;

/* How far a rank is with the info key that orders a communicator's calls on a stream. */
typedef enum coll_gpu_stream_step {
    COLL_GPU_HAS_NO_STREAM,
    COLL_GPU_HAS_BAD_STREAM,
    COLL_GPU_AWAITS_STREAMS,
    COLL_GPU_SAW_ALL_STREAMS,
    COLL_GPU_AWAITED_IN_VAIN
} coll_gpu_stream_step_t;

/* Only its process writes it. */
typedef struct coll_gpu_listing {
    uint64_t key;
    _Atomic uint64_t generation; /* counts its communicators; released after the rest is reset */
    atomic_int reason;           /* why this rank will never join the segment; before it opts out */
    atomic_int error;            /* with which it has aborted the communicator; orders nothing */
    _Atomic uint64_t waiting;    /* names the call in which it awaits the others; orders nothing */
    atomic_bool has_segment;     /* the first rank's; released after the name and the header */
    coll_gpu_heap_name_t segment;
    atomic_int stream_step;         /* orders nothing */
    coll_gpu_adjacency_t adjacency; /* for neighborhood calls */
    coll_gpu_cursor_t cursor[COLL_GPU_RINGS];
} coll_gpu_listing_t;

/* Makes the directory. It lasts as long as the process, as the card does. */
void coll_gpu_directory_make_card(coll_gpu_card_t *card);

/* For a new communicator. NULL if there is no directory, or it is full. */
coll_gpu_listing_t *coll_gpu_directory_add(uint64_t key, bool has_stream);

/* The same for its neighborhood calls, at the first of them, which some ranks may never make. */
coll_gpu_listing_t *coll_gpu_directory_add_neighborhood(const coll_gpu_listing_t *whole,
                                                        coll_gpu_adjacency_t adjacency);

/*
 * A peer's listing of the same communicator as `own`; a fallback if it will never have one. The
 * caller becomes a user of the arena that holds it.
 */
coll_gpu_status_t coll_gpu_directory_find(const coll_gpu_card_t *card,
                                          const coll_gpu_listing_t *own,
                                          coll_gpu_listing_t **listing);

/* Whether the card's process is seen to have ended. This is a system call. */
bool coll_gpu_directory_has_ended(const coll_gpu_card_t *card);

#endif
