# What the component assumes of the software around it: stock components, UCX, drivers and mpirun.
check_PROGRAMS += tests/interop/contextless tests/interop/first-calls
tests_interop_contextless_SOURCES = tests/interop/contextless.c
tests_interop_contextless_LDADD = $(trial_libs) $(MPI_LIBS) $(CUDA_LIBS)
tests_interop_first_calls_SOURCES = tests/interop/first_calls.c
tests_interop_first_calls_LDADD = $(trial_libs) $(MPI_LIBS) $(CUDA_LIBS)

check_LTLIBRARIES += tests/interop/old-driver.la tests/interop/cuda-ucx.la
tests_interop_old_driver_la_SOURCES = tests/interop/old_driver.c tests/interop/preload.h
tests_interop_old_driver_la_LDFLAGS = -module -avoid-version -rpath /nowhere
tests_interop_old_driver_la_LIBADD = -ldl
tests_interop_cuda_ucx_la_SOURCES = tests/interop/cuda_ucx.c tests/interop/preload.h
tests_interop_cuda_ucx_la_CPPFLAGS = $(OMPI_CPPFLAGS) $(AM_CPPFLAGS)
tests_interop_cuda_ucx_la_LDFLAGS = -module -avoid-version -rpath /nowhere
tests_interop_cuda_ucx_la_LIBADD = -ldl

interop_tests = \
    tests/interop/drivers.sh tests/interop/han.sh tests/interop/spelling.sh tests/interop/ucx.sh
TESTS += $(interop_tests)
EXTRA_DIST += $(interop_tests) tests/interop/tuned-by-0.1.0.conf
