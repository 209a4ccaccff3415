# The kernel policies, in one process and without MPI.
check_PROGRAMS += tests/kernels/matrix tests/kernels/policies
TESTS += \
    tests/kernels/policies tests/kernels/matrix.sh tests/kernels/early.sh tests/kernels/disassembly.sh
EXTRA_DIST += \
    tests/kernels/disassembly.sh tests/kernels/early.sh tests/kernels/matrix.sh \
    tests/kernels/sanitize.sh

tests_kernels_matrix_SOURCES = \
    tests/half.h tests/kernels/fates.c tests/kernels/fates.h tests/kernels/matrix.c \
    tests/kernels/reference.c tests/kernels/reference.h tests/kernels/rig.c tests/kernels/rig.h
tests_kernels_matrix_LDADD = coll_gpu/libengine.la $(CUDA_LIBS)

tests_kernels_policies_SOURCES = tests/kernels/policies.cpp
