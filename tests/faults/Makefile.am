# Failing driver calls, and the life cycle of CUDA and MPI.
fault_routes = tests/faults/route.c tests/faults/route.h

# It is linked as the simulator's own tests are, so it never loads a real driver.
check_PROGRAMS += tests/faults/sweep
tests_faults_sweep_SOURCES = \
    tests/faults/attempt.c tests/faults/attempt.h tests/faults/sweep.c $(fault_routes) \
    $(arrival_sources)
tests_faults_sweep_LDFLAGS = $(sim_check_ldflags)
tests_faults_sweep_LDADD = $(trial_libs) $(MPI_LIBS) tests/sim/libcuda.la -ldl

check_PROGRAMS += tests/faults/streams
tests_faults_streams_SOURCES = \
    tests/faults/attempt.c tests/faults/streams.c $(fault_routes) $(arrival_sources)
tests_faults_streams_LDFLAGS = $(sim_check_ldflags)
tests_faults_streams_LDADD = $(tests_faults_sweep_LDADD)

check_PROGRAMS += tests/faults/life tests/faults/strangers
tests_faults_life_SOURCES = \
    tests/faults/life.c tests/faults/life.h tests/faults/test_cycle.c tests/faults/test_order.c \
    $(fault_routes)
tests_faults_life_LDADD = $(trial_libs) $(MPI_LIBS) $(CUDA_LIBS)
tests_faults_strangers_SOURCES = tests/faults/strangers.c
tests_faults_strangers_LDADD = tests/mpi/libcheck.la $(MPI_LIBS) -ldl

fault_tests = \
    tests/faults/once-cold.sh tests/faults/sticky-cold.sh tests/faults/once.sh \
    tests/faults/once-uncached.sh tests/faults/sticky.sh tests/faults/kernels.sh \
    tests/faults/early.sh tests/faults/streams.sh \
    tests/faults/resets.sh tests/faults/life.sh tests/faults/order.sh tests/faults/strangers.sh
TESTS += $(fault_tests)
EXTRA_DIST += $(fault_tests) tests/faults/routes.sh
