/*
 * A set of the ranks of one node. It is plain data, and all zeros is the empty set.
 */
#ifndef COLL_GPU_RANK_SET_H
#define COLL_GPU_RANK_SET_H

#include <stdbool.h>
#include <stdint.h>

#define COLL_GPU_RANK_SET_WORDS 4

typedef struct coll_gpu_rank_set {
    uint64_t word[COLL_GPU_RANK_SET_WORDS];
} coll_gpu_rank_set_t;

static inline bool coll_gpu_rank_set_has(const coll_gpu_rank_set_t *set, int rank)
{
    return (set->word[(unsigned)rank / 64] >> (unsigned)rank % 64 & 1) != 0;
}

static inline void coll_gpu_rank_set_add(coll_gpu_rank_set_t *set, int rank)
{
    set->word[(unsigned)rank / 64] |= UINT64_C(1) << (unsigned)rank % 64;
}

/* Takes the others out of the set. Returns whether it had any of them. */
static inline bool coll_gpu_rank_set_remove(coll_gpu_rank_set_t *set,
                                            const coll_gpu_rank_set_t *others)
{
    uint64_t common = 0;

    for (int i = 0; i < COLL_GPU_RANK_SET_WORDS; i++) {
        common |= set->word[i] & others->word[i];
        set->word[i] &= ~others->word[i];
    }
    return common != 0;
}

static inline int coll_gpu_rank_set_count(const coll_gpu_rank_set_t *set)
{
    int count = 0;

    for (int i = 0; i < COLL_GPU_RANK_SET_WORDS; i++) {
        count += __builtin_popcountll(set->word[i]);
    }
    return count;
}

#endif
