# Stopping. The component is linked once more, with a scheduler before each step of a request.
check_LTLIBRARIES += tests/stops/mca_coll_gpu.la
tests_stops_mca_coll_gpu_la_SOURCES = tests/stops/scheduler.c tests/stops/scheduler.h
tests_stops_mca_coll_gpu_la_CFLAGS = $(AM_CFLAGS)
tests_stops_mca_coll_gpu_la_LIBADD = $(mca_mca_coll_gpu_la_OBJECTS) $(mca_mca_coll_gpu_la_LIBADD)
tests_stops_mca_coll_gpu_la_DEPENDENCIES = mca/mca_coll_gpu.la
tests_stops_mca_coll_gpu_la_LDFLAGS = \
    $(mca_mca_coll_gpu_la_LDFLAGS) -rpath /nowhere -Wl,--wrap=coll_gpu_run_step

check_PROGRAMS += tests/stops/stops
tests_stops_stops_SOURCES = tests/stops/stops.c tests/faults/route.c
tests_stops_stops_LDFLAGS = -export-dynamic
tests_stops_stops_LDADD = $(trial_libs) $(MPI_LIBS) $(CUDA_LIBS)

stop_tests = tests/stops/steps.sh tests/stops/deaths.sh tests/stops/revocation.sh
TESTS += $(stop_tests)
EXTRA_DIST += $(stop_tests) tests/stops/scheduled.sh
