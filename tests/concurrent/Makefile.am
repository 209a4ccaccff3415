# The concurrent protocol.
check_PROGRAMS += tests/concurrent/concurrent
tests_concurrent_concurrent_SOURCES = \
    tests/concurrent/concurrent.c tests/concurrent/concurrent.h tests/concurrent/test_calls.c \
    tests/concurrent/test_channel.c tests/concurrent/test_pauses.c tests/leaks/spy.c
tests_concurrent_concurrent_LDFLAGS = -export-dynamic
tests_concurrent_concurrent_LDADD = $(trial_libs) $(MPI_LIBS) $(CUDA_LIBS) -ldl

concurrent_tests = \
    tests/concurrent/calls.sh tests/concurrent/pauses.sh tests/concurrent/property.sh
TESTS += $(concurrent_tests)
EXTRA_DIST += $(concurrent_tests)
