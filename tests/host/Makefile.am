# Programs on host memory behave as they do without the component.
check_PROGRAMS += tests/host/habits
tests_host_habits_SOURCES = tests/host/habits.c tests/mpi/flags.c
tests_host_habits_LDADD = $(trial_libs) $(MPI_LIBS) $(CUDA_LIBS) -lrt

TESTS += tests/host/habits.sh
EXTRA_DIST += tests/host/habits.sh
