/*
 * A flag lets the ranks of a node stop their calls at any moment, and still be safe from each
 * other's kernels. A rank is inside while it may touch its peers' memory. Any rank may close the
 * flag, for good. Once it has seen the flag closed, a rank that it then sees outside stays there.
 *
 * Nothing here waits. Callers hold the engine's lock, except to ask whether the flag is closed.
 */
#ifndef COLL_GPU_ABORT_H
#define COLL_GPU_ABORT_H

#include <stdbool.h>
#include <stddef.h>

typedef struct coll_gpu_abort_flag {
    struct coll_gpu_abort_words *words; /* NULL if the ranks partition no memory */
    int member;
    int members;
} coll_gpu_abort_flag_t;

/* The shared memory starts as zeros. */
size_t coll_gpu_abort_bytes(int members);

/* `liveness` is the process's, as in liveness.h. */
void coll_gpu_abort_join(coll_gpu_abort_flag_t *flag, void *memory, int member, int members,
                         int liveness);
/* From now on it concerns nobody whether this process lives. Harmless if the flag is all zeros. */
void coll_gpu_abort_quit(coll_gpu_abort_flag_t *flag);
/* 0 until the member has joined, and after it has quit. */
int coll_gpu_abort_liveness(const coll_gpu_abort_flag_t *flag, int member);

/* Entries are counted. Returns false, and stays outside, if the flag is closed. */
bool coll_gpu_abort_enter(const coll_gpu_abort_flag_t *flag);
void coll_gpu_abort_leave(const coll_gpu_abort_flag_t *flag);
bool coll_gpu_abort_has_inside(const coll_gpu_abort_flag_t *flag, int member);

/* The first error stands. These two are harmless if there is no words. */
void coll_gpu_abort_raise(const coll_gpu_abort_flag_t *flag, int error);
/* 0 while it is open. */
int coll_gpu_abort_error(const coll_gpu_abort_flag_t *flag);

#endif
