# The black-box tests: programs that use only public MPI and CUDA calls, and scripts that run them.
noinst_PROGRAMS += tests/find-gpu
tests_find_gpu_SOURCES = tests/find_gpu.c
tests_find_gpu_LDADD = $(CUDA_LIBS)

check_LTLIBRARIES += tests/mpi/libcheck.la tests/mpi/libtrial.la
tests_mpi_libcheck_la_SOURCES = \
    tests/mpi/check.c tests/mpi/check.h tests/mpi/job.c tests/mpi/job.h \
    tests/mpi/menu.c tests/mpi/menu.h tests/mpi/paths.c tests/mpi/paths.h \
    tests/mpi/segments.c tests/mpi/segments.h
tests_mpi_libtrial_la_SOURCES = \
    tests/mpi/argument.c tests/mpi/argument.h tests/mpi/buffer.c tests/mpi/buffer.h \
    tests/mpi/draw.c tests/mpi/element.c tests/mpi/element.h tests/mpi/invoke.c \
    tests/mpi/flags.c tests/mpi/flags.h \
    tests/mpi/layout.c tests/mpi/layout.h tests/mpi/model.c tests/mpi/model.h \
    tests/mpi/model_paths.c tests/mpi/neighbors.c tests/mpi/neighbors.h \
    tests/mpi/random.h tests/mpi/scenario.c tests/mpi/scenario.h \
    tests/mpi/site.c tests/mpi/site.h tests/mpi/trial.c tests/mpi/trial.h
tests_mpi_libtrial_la_LIBADD = -lrt
trial_libs = tests/mpi/libtrial.la tests/mpi/libcheck.la

check_PROGRAMS += tests/mpi/property tests/mpi/directed tests/mpi/host-only
tests_mpi_property_SOURCES = tests/mpi/churn.c tests/mpi/churn.h tests/mpi/property.c
tests_mpi_property_LDADD = $(trial_libs) $(MPI_LIBS) $(CUDA_LIBS)
tests_mpi_directed_SOURCES = \
    tests/mpi/directed.c tests/mpi/directed.h \
    tests/mpi/test_algorithms.c tests/mpi/test_components.c tests/mpi/test_halo.c \
    tests/mpi/test_halves.c tests/mpi/test_irregular.c tests/mpi/test_links.c \
    tests/mpi/test_network.c \
    tests/mpi/test_coverage.c tests/mpi/test_memory.c tests/mpi/test_progress.c \
    tests/mpi/test_mistakes.c tests/mpi/test_report.c tests/mpi/test_sums.c tests/mpi/test_threads.c
tests_mpi_directed_LDADD = $(trial_libs) $(MPI_LIBS) $(CUDA_LIBS) -lm
tests_mpi_host_only_SOURCES = tests/mpi/host_only.c
tests_mpi_host_only_LDADD = tests/mpi/libcheck.la $(MPI_LIBS) -ldl

check_PROGRAMS += tests/mpi/sessions tests/mpi/large-counts
tests_mpi_sessions_SOURCES = tests/mpi/sessions.c
tests_mpi_sessions_LDADD = $(trial_libs) $(MPI_LIBS) $(CUDA_LIBS)
tests_mpi_large_counts_SOURCES = tests/mpi/large_counts.c
tests_mpi_large_counts_LDADD = $(trial_libs) $(MPI_LIBS) $(CUDA_LIBS)

check_LTLIBRARIES += tests/profiler.la
tests_profiler_la_LDFLAGS = -module -avoid-version -rpath /nowhere

# The longest come first, for make -j.
mpi_tests = \
    tests/property.sh tests/property-strategies.sh tests/property-scarce.sh tests/devices.sh \
    tests/property-algorithms.sh tests/algorithms.sh tests/nodes.sh tests/topologies.sh \
    tests/huge.sh tests/cupy.sh tests/coverage.sh tests/progress.sh tests/threads.sh \
    tests/links.sh tests/report.sh tests/loading.sh tests/parameters.sh tests/fortran.sh \
    tests/reference.sh tests/mismatch.sh tests/sessions.sh tests/large-counts.sh \
    tests/ompi-source.sh tests/checks.sh tests/observing.sh tests/neighbors.sh tests/bins.sh \
    tests/halves.sh tests/frameworks.sh
TESTS += $(mpi_tests)
AM_TESTS_ENVIRONMENT = export MPIRUN='$(MPIRUN)' OMPI_INFO='$(OMPI_INFO)' CUDA_LIBS='$(CUDA_LIBS)';

# Makes `make check` say which driver it uses before it begins.
check_SCRIPTS = name-driver
.PHONY: name-driver
name-driver: tests/find-gpu$(EXEEXT)
	@$(srcdir)/scripts/driver

EXTRA_DIST += \
    $(mpi_tests) tests/common.sh tests/memcheck.sh tests/mpi4py-suite.sh tests/node-agent \
    tests/scratch.sh \
    tests/mpi/collectives.f90 tests/python/cupy_collectives.py tests/python/run_suite.py \
    tests/python/check_report.py tests/python/check_package.py tests/python-package.sh \
    scripts/demo scripts/driver scripts/ompi-releases.sha256 scripts/ompi-source scripts/setup \
    scripts/test

include tests/staging/Makefile.am
