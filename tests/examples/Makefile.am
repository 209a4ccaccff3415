check_LTLIBRARIES += tests/examples/kernels.la tests/examples/faults.la
tests_examples_kernels_la_SOURCES = tests/examples/twins.cpp
tests_examples_kernels_la_LDFLAGS = -module -avoid-version -rpath /nowhere
tests_examples_faults_la_SOURCES = tests/examples/faults.c
tests_examples_faults_la_LDFLAGS = -module -avoid-version -rpath /nowhere
tests_examples_faults_la_LIBADD = $(MPI_LIBS)

example_tests = \
    tests/examples/cg.sh tests/examples/cg-ordered.sh \
    tests/examples/fft.sh tests/examples/train.sh tests/examples/ddp.sh tests/examples/compare.sh
TESTS += $(example_tests)
EXTRA_DIST += $(example_tests) tests/examples/common.sh
