/*
 * The list of kernels: one for each arithmetic policy in each family. Copies and the commonest sums
 * are specialized; the rest choose their arithmetic at run time. A family is a copy strategy, the
 * slots of a batch that its kernels take as their argument, and how deep their tiles may be.
 */
#ifndef COLL_GPU_KERNELS_H
#define COLL_GPU_KERNELS_H

/* X(name, Strategy policy, slots, Arithmetic policy) is the kernel coll_gpu_NAME. */
/* NOLINTBEGIN(bugprone-macro-parentheses): Depth is a template */
#define COLL_GPU_FAMILY(X, family, Strategy, slots, Depth)                                         \
    X(family##_copy, Strategy, slots, Depth<Copy>)                                                 \
    X(family##_sum_float, Strategy, slots, Depth<Sum<float>>)                                      \
    X(family##_sum_double, Strategy, slots, Depth<Sum<double>>)                                    \
    X(family##_reduce, Strategy, slots, Depth<AnyReduction>)
/* NOLINTEND(bugprone-macro-parentheses) */

#define COLL_GPU_KERNELS(X)                                                                        \
    COLL_GPU_FAMILY(X, direct, Direct, COLL_GPU_BATCH_SLOTS, Deep)                                 \
    COLL_GPU_FAMILY(X, brief, Direct, COLL_GPU_BRIEF_SLOTS, Deep)                                  \
    COLL_GPU_FAMILY(X, small, Direct, COLL_GPU_BRIEF_SLOTS, Shallow)                               \
    COLL_GPU_FAMILY(X, single_elected, SingleElected, COLL_GPU_BATCH_SLOTS, Deep)

typedef enum coll_gpu_kernel_id {
#define X(name, Strategy, slots, Arithmetic) COLL_GPU_KERNEL_##name,
    COLL_GPU_KERNELS(X)
#undef X
    COLL_GPU_KERNEL_COUNT
} coll_gpu_kernel_id_t;

#endif
