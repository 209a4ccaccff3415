/*
 * The list of kernels: one for each copy strategy that uses a kernel and each arithmetic policy.
 * Copies and the commonest sums are specialized; the rest choose their arithmetic at run time.
 */
#ifndef COLL_GPU_KERNELS_H
#define COLL_GPU_KERNELS_H

/* X(strategy, Strategy policy, name, Arithmetic policy) is the kernel coll_gpu_STRATEGY_NAME. */
#define COLL_GPU_KERNELS_OF(X, strategy, Strategy)                                                 \
    X(strategy, Strategy, copy, Copy)                                                              \
    X(strategy, Strategy, sum_float, Sum<float>)                                                   \
    X(strategy, Strategy, sum_double, Sum<double>)                                                 \
    X(strategy, Strategy, reduce, AnyReduction)

#define COLL_GPU_KERNELS(X)                                                                        \
    COLL_GPU_KERNELS_OF(X, direct, Direct)                                                         \
    COLL_GPU_KERNELS_OF(X, single_elected, SingleElected)

typedef enum coll_gpu_kernel_id {
#define X(strategy, Strategy, name, Arithmetic) COLL_GPU_KERNEL_##strategy##_##name,
    COLL_GPU_KERNELS(X)
#undef X
    COLL_GPU_KERNEL_COUNT
} coll_gpu_kernel_id_t;

#endif
