# Memory, descriptors and shared segments come back.
check_PROGRAMS += tests/leaks/reaper tests/leaks/leaks tests/leaks/scratch
tests_leaks_reaper_SOURCES = tests/leaks/reaper.c
tests_leaks_reaper_LDADD = coll_gpu/libengine.la $(CUDA_LIBS)
tests_leaks_scratch_SOURCES = tests/leaks/scratch.c
tests_leaks_scratch_LDADD = coll_gpu/libengine.la $(CUDA_LIBS)
tests_leaks_leaks_SOURCES = \
    tests/leaks/leaks.c tests/leaks/leaks.h tests/leaks/sharing.c tests/leaks/spy.c \
    tests/leaks/spy.h tests/leaks/test_budget.c tests/leaks/test_cache.c \
    tests/leaks/test_communicators.c tests/leaks/test_datatypes.c tests/leaks/test_scarcity.c \
    tests/leaks/test_virtual.c
tests_leaks_leaks_LDFLAGS = -export-dynamic
tests_leaks_leaks_LDADD = $(trial_libs) $(MPI_LIBS) $(CUDA_LIBS) -ldl

leak_tests = \
    tests/leaks/cache.sh tests/leaks/communicators.sh tests/leaks/events.sh tests/leaks/reaper.sh \
    tests/leaks/scarcity.sh tests/leaks/segments.sh tests/leaks/virtual.sh \
    tests/leaks/whole-device.sh
TESTS += $(leak_tests)
EXTRA_DIST += $(leak_tests)
