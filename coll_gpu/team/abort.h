/*
 * An abort flag lets the ranks of a node stop their calls at any moment, and still be safe from
 * each other's kernels. A rank enters before it touches its peers' memory, and is inside until it
 * leaves. Any rank may raise the flag, for good. A rank that is seen outside after that stays
 * outside.
 *
 * Nothing here waits. Callers hold the engine's lock, except to ask for the error.
 */
#ifndef COLL_GPU_ABORT_H
#define COLL_GPU_ABORT_H

#include <stdbool.h>
#include <stddef.h>

typedef struct coll_gpu_abort_flag {
    struct coll_gpu_abort_words *words; /* NULL if the ranks share no memory */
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

/* Entries are counted. Returns false, and stays outside, if the flag is raised. */
bool coll_gpu_abort_enter(const coll_gpu_abort_flag_t *flag);
void coll_gpu_abort_leave(const coll_gpu_abort_flag_t *flag);
bool coll_gpu_abort_has_inside(const coll_gpu_abort_flag_t *flag, int member);

/* The first error stands. These two are harmless without shared memory. */
void coll_gpu_abort_raise(const coll_gpu_abort_flag_t *flag, int error);
/* 0 until it is raised. */
int coll_gpu_abort_error(const coll_gpu_abort_flag_t *flag);

#endif
