# Programs on host memory behave as they do without the component, which some ranks may lack.
check_PROGRAMS += tests/host/habits tests/host/mixed tests/host/teams
tests_host_habits_SOURCES = tests/host/habits.c
tests_host_habits_LDADD = $(trial_libs) $(MPI_LIBS) $(CUDA_LIBS)
tests_host_mixed_SOURCES = tests/host/mixed.c
tests_host_mixed_LDADD = $(trial_libs) $(MPI_LIBS) $(CUDA_LIBS)
tests_host_teams_SOURCES = \
    tests/host/teams.c tests/host/teams.h tests/host/test_directory.c tests/host/test_segments.c \
    tests/host/test_waiting.c
tests_host_teams_LDADD = $(trial_libs) $(MPI_LIBS) $(CUDA_LIBS)

host_tests = tests/host/habits.sh tests/host/mixed.sh tests/host/teams.sh
TESTS += $(host_tests)
EXTRA_DIST += $(host_tests)
