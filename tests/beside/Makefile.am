# Calls beside the program's own GPU work. The simulator finds the kernel's twin in the program.
check_PROGRAMS += tests/beside/beside
tests_beside_beside_SOURCES = \
    tests/beside/beside.c tests/beside/beside.h tests/beside/call.c tests/beside/call.h \
    tests/beside/spin.h tests/beside/spinner.c tests/beside/spinner.h tests/beside/twin.c \
    tests/beside/test_banks.c tests/beside/test_capture.c tests/beside/test_cleanup.c \
    tests/beside/test_setup.c tests/beside/test_streams.c
nodist_tests_beside_beside_SOURCES = tests/beside/spin_kernel.image.c
tests_beside_beside_LDFLAGS = -export-dynamic
tests_beside_beside_LDADD = $(trial_libs) $(MPI_LIBS) $(CUDA_LIBS)

tests/beside/spin_kernel.fatbin: tests/beside/spin.h
CLEANFILES += tests/beside/spin_kernel.fatbin tests/beside/spin_kernel.image.c

beside_tests = tests/beside/streams.sh tests/beside/resources.sh tests/beside/capture.sh
TESTS += $(beside_tests)
EXTRA_DIST += $(beside_tests) tests/beside/spin_kernel.cu
