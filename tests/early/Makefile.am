# Kernels that are launched while the last rank is awaited.
arrival_sources = tests/early/arrival.c tests/early/arrival.h

check_PROGRAMS += tests/early/early
tests_early_early_SOURCES = \
    tests/early/early.c tests/early/fate.c tests/early/fate.h tests/leaks/spy.c $(arrival_sources)
tests_early_early_LDFLAGS = -export-dynamic
tests_early_early_LDADD = $(trial_libs) $(MPI_LIBS) $(CUDA_LIBS) -ldl

TESTS += tests/early/calls.sh
EXTRA_DIST += tests/early/calls.sh
