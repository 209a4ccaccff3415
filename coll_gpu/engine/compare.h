/*
 * Compares the GPU's result of a call with the host's, allowing for another order of arithmetic.
 * It touches neither MPI nor CUDA.
 */
#ifndef COLL_GPU_COMPARE_H
#define COLL_GPU_COMPARE_H

#include "coll_gpu/plan/arithmetic.h"

typedef struct coll_gpu_results {
    coll_gpu_arithmetic_t arithmetic;
    int ranks;
    void *seen;
    const void *host;
    uint64_t bytes;
} coll_gpu_results_t;

/*
 * These return how many bytes agree, from the first on. A floating-point sum takes both: the first
 * only leaves the differences in `seen`, and for the second `host` is the sum of the magnitudes.
 */
uint64_t coll_gpu_compare_results(const coll_gpu_results_t *results);
uint64_t coll_gpu_bound_differences(const coll_gpu_results_t *results);

void coll_gpu_take_magnitudes(coll_gpu_element_t element, const void *from, void *to,
                              uint64_t bytes);

#endif
