/*
 * The lists of kernels. The default policy has a module of its own, in which copies and the
 * commonest sums are specialized, as are short batches and shallow tiles. Every other policy is in
 * a second module, with two kernels for each strategy that choose the rest at run time.
 *
 * A list expands to X(name, strategy, mapping, slots, Arithmetic) for each kernel coll_gpu_NAME.
 * `slots` is how much of a batch it takes as its argument.
 */
#ifndef COLL_GPU_KERNELS_H
#define COLL_GPU_KERNELS_H

#include "coll_gpu/kernels/policy.h"
#include "coll_gpu/plan/arithmetic.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): Depth is a template */
#define COLL_GPU_FAMILY(family, slots, Depth)                                                      \
    X(family##_copy, direct, strip_mine, slots, Depth<Copy>)                                       \
    X(family##_sum_float, direct, strip_mine, slots, Depth<Sum<float>>)                            \
    X(family##_sum_double, direct, strip_mine, slots, Depth<Sum<double>>)                          \
    X(family##_reduce, direct, strip_mine, slots, Depth<AnyReduction>)
/* NOLINTEND(bugprone-macro-parentheses) */

#define COLL_GPU_DEFAULT_KERNELS                                                                   \
    COLL_GPU_FAMILY(direct, COLL_GPU_BATCH_SLOTS, Deep)                                            \
    COLL_GPU_FAMILY(brief, COLL_GPU_BRIEF_SLOTS, Deep)                                             \
    COLL_GPU_FAMILY(small, COLL_GPU_BRIEF_SLOTS, Shallow)                                          \
    COLL_GPU_FAMILY(tiny, COLL_GPU_TINY_SLOTS, Shallow)                                            \
    X(direct_merge, direct, strip_mine, COLL_GPU_BATCH_SLOTS, MergingCopy)                         \
    X(brief_merge, direct, strip_mine, COLL_GPU_BRIEF_SLOTS, MergingCopy)                          \
    X(direct_widening, direct, strip_mine, COLL_GPU_BATCH_SLOTS, Widening)                         \
    X(brief_widening, direct, strip_mine, COLL_GPU_BRIEF_SLOTS, Widening)                          \
    X(small_widening, direct, strip_mine, COLL_GPU_BRIEF_SLOTS, Shallow<Widening>)

/* These are in the default module too. They wait for each other: see shots.cuh. */
#define COLL_GPU_CONCURRENT_KERNELS                                                                \
    COLL_GPU_FAMILY(concurrent, COLL_GPU_BATCH_SLOTS, Deeper)                                      \
    COLL_GPU_FAMILY(brief_concurrent, COLL_GPU_BRIEF_SLOTS, Deeper)                                \
    COLL_GPU_FAMILY(small_concurrent, COLL_GPU_BRIEF_SLOTS, Shallow)                               \
    X(concurrent_widening, direct, strip_mine, COLL_GPU_BATCH_SLOTS, Deeper<Widening>)             \
    X(small_concurrent_widening, direct, strip_mine, COLL_GPU_BRIEF_SLOTS, Shallow<Widening>)

/* These do so by packets: see packets.cuh. Any of them also copies. */
#define COLL_GPU_PACKET_KERNELS                                                                    \
    X(packets_sum_float, direct, strip_mine, COLL_GPU_BRIEF_SLOTS, Sum<float>)                     \
    X(packets_sum_double, direct, strip_mine, COLL_GPU_BRIEF_SLOTS, Sum<double>)                   \
    X(packets_reduce, direct, strip_mine, COLL_GPU_BRIEF_SLOTS, AnyReduction)                      \
    X(packets_wide, direct, strip_mine, COLL_GPU_BATCH_SLOTS, AnyReduction)                        \
    X(packets_widening, direct, strip_mine, COLL_GPU_BRIEF_SLOTS, Widening)                        \
    X(packets_wide_widening, direct, strip_mine, COLL_GPU_BATCH_SLOTS, Widening)

/* And these, which wait for their batch: see early.cuh. */
#define COLL_GPU_EARLY_KERNELS                                                                     \
    COLL_GPU_FAMILY(early, 0, Shallow)                                                             \
    X(early_widening, direct, strip_mine, 0, Shallow<Widening>)

#define COLL_GPU_STAGED_PAIR(constant, name)                                                       \
    X(name##_copy, name, any, COLL_GPU_BATCH_SLOTS, MergingCopy)                                   \
    X(name##_reduce, name, any, COLL_GPU_BATCH_SLOTS, SumOrAny<1>)

#define COLL_GPU_POLICY_KERNELS                                                                    \
    X(mapped_copy, direct, any, COLL_GPU_BATCH_SLOTS, MergingCopy)                                 \
    X(mapped_reduce, direct, any, COLL_GPU_BATCH_SLOTS, SumOrAny<3>)                               \
    COLL_GPU_SHARED_STRATEGIES(COLL_GPU_STAGED_PAIR)

#define COLL_GPU_KERNELS                                                                           \
    COLL_GPU_DEFAULT_KERNELS COLL_GPU_CONCURRENT_KERNELS COLL_GPU_PACKET_KERNELS                   \
        COLL_GPU_EARLY_KERNELS COLL_GPU_POLICY_KERNELS

typedef enum coll_gpu_kernel_id {
#define X(name, strategy, mapping, slots, Arithmetic) COLL_GPU_KERNEL_##name,
    COLL_GPU_KERNELS COLL_GPU_KERNEL_COUNT
#undef X
} coll_gpu_kernel_id_t;

/* The offset from a family's first kernel. The first family begins at 0. */
static inline int coll_gpu_kernel_in_family(coll_gpu_arithmetic_t arithmetic)
{
    if (arithmetic.op == COLL_GPU_COPY && arithmetic.element == COLL_GPU_UINT8) {
        return COLL_GPU_KERNEL_direct_copy;
    }
    if (arithmetic.op == COLL_GPU_SUM && arithmetic.element == COLL_GPU_FLOAT) {
        return COLL_GPU_KERNEL_direct_sum_float;
    }
    return arithmetic.op == COLL_GPU_SUM && arithmetic.element == COLL_GPU_DOUBLE
               ? COLL_GPU_KERNEL_direct_sum_double
               : COLL_GPU_KERNEL_direct_reduce;
}

/* What runs in place of kernel `id`. Two families share one where more slots cost little. */
static inline int coll_gpu_kernel_for(int id, coll_gpu_element_t element)
{
    if (!coll_gpu_element_widens(element)) {
        return id;
    }
    switch (id) {
    case COLL_GPU_KERNEL_brief_reduce:
        return COLL_GPU_KERNEL_brief_widening;
    case COLL_GPU_KERNEL_small_reduce:
    case COLL_GPU_KERNEL_tiny_reduce:
        return COLL_GPU_KERNEL_small_widening;
    case COLL_GPU_KERNEL_concurrent_reduce:
    case COLL_GPU_KERNEL_brief_concurrent_reduce:
        return COLL_GPU_KERNEL_concurrent_widening;
    case COLL_GPU_KERNEL_small_concurrent_reduce:
        return COLL_GPU_KERNEL_small_concurrent_widening;
    case COLL_GPU_KERNEL_packets_reduce:
        return COLL_GPU_KERNEL_packets_widening;
    case COLL_GPU_KERNEL_packets_wide:
        return COLL_GPU_KERNEL_packets_wide_widening;
    case COLL_GPU_KERNEL_early_reduce:
        return COLL_GPU_KERNEL_early_widening;
    default:
        return COLL_GPU_KERNEL_direct_widening;
    }
}

/* Whether its threads take only one word of a tile. */
static inline int coll_gpu_kernel_is_shallow(int id)
{
    return COLL_GPU_KERNEL_small_copy <= id && id <= COLL_GPU_KERNEL_tiny_reduce;
}

/* Kernels are loaded in sets: the default ones, then each pair of the second module. */
enum {
    COLL_GPU_DEFAULT_SET,
    COLL_GPU_MAPPED_SET,
    COLL_GPU_KERNEL_SETS = COLL_GPU_NO_STRATEGY /* the others have their strategy's number */
};

static inline int coll_gpu_kernel_set(coll_gpu_policy_t policy)
{
    if (policy.strategy > COLL_GPU_ENGINE) {
        return policy.strategy;
    }
    return policy.mapping == COLL_GPU_STRIP_MINE ? COLL_GPU_DEFAULT_SET : COLL_GPU_MAPPED_SET;
}

/* A bit for each set that a policy needs. A launch may trade its strategy for the copy engine. */
static inline unsigned coll_gpu_kernel_sets(coll_gpu_policy_t policy)
{
    unsigned own = 1U << coll_gpu_kernel_set(policy);

    policy.strategy = COLL_GPU_ENGINE;
    return own | 1U << coll_gpu_kernel_set(policy);
}

static inline int coll_gpu_first_kernel(int set)
{
    return set == COLL_GPU_DEFAULT_SET
               ? 0
               : COLL_GPU_KERNEL_mapped_copy + 2 * (set - COLL_GPU_MAPPED_SET);
}

#endif
