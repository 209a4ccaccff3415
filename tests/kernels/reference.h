/* What a transfer must write, computed on the host by code that shares nothing with the kernels. */
#ifndef TESTS_KERNELS_REFERENCE_H
#define TESTS_KERNELS_REFERENCE_H

#include "coll_gpu/device/launch.h"

/* The sources' addresses count from `before`, and the targets' from `expected`. */
void reference_predict(const coll_gpu_transfer_t *move, coll_gpu_arithmetic_t arithmetic,
                       const unsigned char *before, unsigned char *expected);

#endif
