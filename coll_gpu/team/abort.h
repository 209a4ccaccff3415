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

#include "coll_gpu/memory/liveness.h"
#include "coll_gpu/util.h"

#include <stdatomic.h>
#include <stdbool.h>

/*
 * One rank enters and then looks at `error`; another raises it and then looks at `inside`. All four
 * are sequentially consistent, so at least one of the two sees the other. They start as zeros.
 */
typedef struct coll_gpu_abort_words {
    COLL_GPU_OWN_LINE atomic_int error;
    struct coll_gpu_abort_member {
        /* Only its rank writes these. Leaving releases the rank's use of its peers' memory. */
        COLL_GPU_OWN_LINE atomic_int inside;
        atomic_int liveness; /* orders nothing */
        atomic_uint fault;   /* of its enqueued calls, before it raises the flag; see channel.h */
        /* Its calls outside graphs, on all ranks and in its neighborhood. They order nothing. */
        _Atomic uint64_t enqueued[2];
    } member[];
} coll_gpu_abort_words_t;

typedef struct coll_gpu_abort_flag {
    coll_gpu_abort_words_t *words; /* NULL if the ranks share no memory */
    int member;
    int members;
} coll_gpu_abort_flag_t;

static inline size_t coll_gpu_abort_bytes(int members)
{
    return sizeof(coll_gpu_abort_words_t) + (size_t)members * sizeof(struct coll_gpu_abort_member);
}

/* `liveness` is the process's, as in liveness.h. */
static inline void coll_gpu_abort_join(coll_gpu_abort_flag_t *flag, void *memory, int member,
                                       int members, int liveness)
{
    *flag = (coll_gpu_abort_flag_t){memory, member, members};
    atomic_store_explicit(&flag->words->member[member].liveness, liveness, memory_order_relaxed);
}

/* From now on it concerns nobody whether this process lives. Harmless if the flag is all zeros. */
static inline void coll_gpu_abort_quit(coll_gpu_abort_flag_t *flag)
{
    if (flag->words != NULL) {
        atomic_store_explicit(&flag->words->member[flag->member].liveness, 0, memory_order_relaxed);
        flag->words = NULL;
    }
}

/* 0 until the member has joined, and after it has quit. */
static inline int coll_gpu_abort_liveness(const coll_gpu_abort_flag_t *flag, int member)
{
    return atomic_load_explicit(&flag->words->member[member].liveness, memory_order_relaxed);
}

/* A rank that quits and then ends, between the two looks, has not died. This is a system call. */
static inline bool coll_gpu_abort_has_died(const coll_gpu_abort_flag_t *flag, int member)
{
    return coll_gpu_liveness_has_ended(coll_gpu_abort_liveness(flag, member)) &&
           coll_gpu_abort_liveness(flag, member) != 0;
}

/* The first error stands. Harmless without shared memory. */
static inline void coll_gpu_abort_raise(const coll_gpu_abort_flag_t *flag, int error)
{
    if (flag->words != NULL) {
        atomic_compare_exchange_strong_explicit(&flag->words->error, &(int){0}, error,
                                                memory_order_seq_cst, memory_order_seq_cst);
    }
}

/* 0 until it is raised, and without shared memory. */
static inline int coll_gpu_abort_error(const coll_gpu_abort_flag_t *flag)
{
    return flag->words != NULL ? atomic_load_explicit(&flag->words->error, memory_order_seq_cst)
                               : 0;
}

static inline void coll_gpu_abort_leave(const coll_gpu_abort_flag_t *flag)
{
    atomic_fetch_sub_explicit(&flag->words->member[flag->member].inside, 1, memory_order_release);
}

/* Entries are counted. Returns false, and stays outside, if the flag is raised. */
static inline bool coll_gpu_abort_enter(const coll_gpu_abort_flag_t *flag)
{
    atomic_fetch_add_explicit(&flag->words->member[flag->member].inside, 1, memory_order_seq_cst);
    if (coll_gpu_abort_error(flag) != 0) {
        coll_gpu_abort_leave(flag);
        return false;
    }
    return true;
}

static inline bool coll_gpu_abort_has_inside(const coll_gpu_abort_flag_t *flag, int member)
{
    return atomic_load_explicit(&flag->words->member[member].inside, memory_order_seq_cst) > 0;
}

#endif
