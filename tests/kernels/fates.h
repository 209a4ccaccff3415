/* The ways in which a kernel that is launched early may end without its batch. */
#ifndef TESTS_KERNELS_FATES_H
#define TESTS_KERNELS_FATES_H

#include "tests/kernels/rig.h"

/* `setting` is that of a copy with an early kernel. */
void test_early_fates(rig_case_t setting);

#endif
