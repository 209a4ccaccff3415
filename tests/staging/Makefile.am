# What the driver is asked to do for a call that has no fast path.
check_PROGRAMS += tests/staging/staging
tests_staging_staging_SOURCES = \
    tests/staging/staging.c tests/staging/staging.h tests/staging/test_stock.c \
    tests/staging/test_messages.c tests/staging/test_overlap.c tests/staging/test_turns.c \
    tests/staging/test_zero_copy.c tests/leaks/spy.c
tests_staging_staging_LDFLAGS = -export-dynamic
tests_staging_staging_LDADD = $(trial_libs) $(MPI_LIBS) $(CUDA_LIBS) -ldl

staging_tests = tests/staging/overlap.sh tests/staging/stock.sh tests/staging/turns.sh
TESTS += $(staging_tests)
EXTRA_DIST += $(staging_tests)
