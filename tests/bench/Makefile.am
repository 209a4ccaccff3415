# -rpath makes Libtool build a shared object, though it is never installed.
noinst_LTLIBRARIES += tests/bench/kernels.la
tests_bench_kernels_la_SOURCES = tests/bench/twins.c
tests_bench_kernels_la_LDFLAGS = -module -avoid-version -rpath $(abs_builddir)

check_PROGRAMS += tests/bench/faulty-bench
tests_bench_faulty_bench_SOURCES = $(tools_coll_gpu_bench_SOURCES) tests/bench/faults.c
tests_bench_faulty_bench_LDADD = $(tools_coll_gpu_bench_LDADD)

TESTS += tests/bench/tools.sh tests/bench/compare.sh
EXTRA_DIST += tests/bench/tools.sh tests/bench/compare.sh
