# -rpath makes Libtool build a shared object, though it is never installed.
noinst_LTLIBRARIES += tests/bench/kernels.la
tests_bench_kernels_la_SOURCES = tests/bench/twins.c
tests_bench_kernels_la_LDFLAGS = -module -avoid-version -rpath $(abs_builddir)

check_LTLIBRARIES += tests/bench/idle_merge.la
tests_bench_idle_merge_la_SOURCES = tests/bench/idle_merge.c
tests_bench_idle_merge_la_LDFLAGS = $(tests_bench_kernels_la_LDFLAGS)

check_LTLIBRARIES += tests/bench/nccl.la
tests_bench_nccl_la_SOURCES = tests/bench/nccl.c
tests_bench_nccl_la_LDFLAGS = $(tests_bench_kernels_la_LDFLAGS)

check_PROGRAMS += tests/bench/faulty-bench
tests_bench_faulty_bench_SOURCES = $(tools_coll_gpu_bench_SOURCES) tests/bench/faults.c
tests_bench_faulty_bench_LDADD = $(tools_coll_gpu_bench_LDADD)

check_PROGRAMS += tests/bench/rigged-tune
tests_bench_rigged_tune_SOURCES = $(tools_coll_gpu_tune_SOURCES) tests/bench/rigged.c
tests_bench_rigged_tune_LDADD = $(tools_coll_gpu_tune_LDADD)
tests_bench_rigged_tune_LDFLAGS = -Wl,--wrap=bench_now

check_PROGRAMS += tests/bench/tuning
tests_bench_tuning_SOURCES = tests/bench/tuning.c
tests_bench_tuning_LDADD = tools/libtune.la tools/libbench.la -lm

bench_scripts = \
    tests/bench/compare.sh \
    tests/bench/drawn.sh \
    tests/bench/job.sh \
    tests/bench/stream.sh \
    tests/bench/tools.sh \
    tests/bench/tune.sh
TESTS += $(bench_scripts) tests/bench/tuning
EXTRA_DIST += $(bench_scripts) tests/bench/common.sh tests/bench/pretend-mpirun
