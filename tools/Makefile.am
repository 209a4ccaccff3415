bin_PROGRAMS += tools/coll-gpu-bench tools/coll-gpu-limit tools/coll-gpu-tune
noinst_LTLIBRARIES += tools/libbench.la tools/libbench_mpi.la tools/libtune.la

# What all tools use. It makes no MPI call.
tools_libbench_la_SOURCES = \
    tools/bench/buffer.c \
    tools/bench/buffer.h \
    tools/bench/clock.c \
    tools/bench/clock.h \
    tools/bench/collective.c \
    tools/bench/collective.h \
    tools/bench/data.c \
    tools/bench/data.h \
    tools/bench/fail.c \
    tools/bench/fail.h \
    tools/bench/geometry.c \
    tools/bench/geometry.h \
    tools/bench/gpu.c \
    tools/bench/gpu.h \
    tools/bench/options.c \
    tools/bench/options.h \
    tools/bench/pair.c \
    tools/bench/pair.h \
    tools/bench/partner.c \
    tools/bench/partner.h \
    tools/bench/pattern.h \
    tools/bench/point.c \
    tools/bench/point.h \
    tools/bench/points.c \
    tools/bench/points.h
nodist_tools_libbench_la_SOURCES = tools/bench/bench_kernels.image.c

# What the tools that run under mpirun add to it.
tools_libbench_mpi_la_SOURCES = \
    tools/bench/call.c \
    tools/bench/call.h \
    tools/bench/communicator.c \
    tools/bench/communicator.h \
    tools/bench/datatype.c \
    tools/bench/datatype.h \
    tools/bench/gate.c \
    tools/bench/gate.h \
    tools/bench/loop.c \
    tools/bench/loop.h \
    tools/bench/measure.c \
    tools/bench/measure.h \
    tools/bench/nccl.c \
    tools/bench/nccl.h \
    tools/bench/nccl_abi.h \
    tools/bench/nccl_library.c \
    tools/bench/nccl_library.h \
    tools/bench/parameter.c \
    tools/bench/parameter.h \
    tools/bench/train.c \
    tools/bench/train.h

tools_coll_gpu_bench_SOURCES = tools/bench/main.c
tools_coll_gpu_bench_LDADD = tools/libbench_mpi.la tools/libbench.la $(MPI_LIBS) $(CUDA_LIBS) -ldl

tools_libtune_la_SOURCES = \
    tools/tune/contest.c \
    tools/tune/contest.h \
    tools/tune/decide.c \
    tools/tune/decide.h \
    tools/tune/options.c \
    tools/tune/options.h \
    tools/tune/output.c \
    tools/tune/output.h \
    tools/tune/setting.c \
    tools/tune/setting.h \
    tools/tune/sweep.c \
    tools/tune/sweep.h

tools_coll_gpu_tune_SOURCES = tools/tune/main.c
tools_coll_gpu_tune_LDADD = tools/libtune.la coll_gpu/libengine.la $(tools_coll_gpu_bench_LDADD) -lm

tools_coll_gpu_limit_SOURCES = tools/limit/job.h tools/limit/main.c
nodist_tools_coll_gpu_limit_SOURCES = tools/limit/limit_kernels.image.c
tools_coll_gpu_limit_LDADD = tools/libbench.la $(CUDA_LIBS)

tools/bench/bench_kernels.fatbin: tools/bench/pattern.h
tools/limit/limit_kernels.fatbin: tools/limit/job.h

# The benchmark for another MPI: make peer-bench PEER_MPICC=PREFIX/bin/mpicc
.PHONY: peer-bench
peer-bench: tools/bench/bench_kernels.image.c
	$(AM_V_GEN)OMPI_CC='$(CC)' $(PEER_MPICC) -O2 -D_GNU_SOURCE $(DEFS) $(CUDA_CPPFLAGS) -o tools/peer-bench \
	    `ls $(srcdir)/tools/bench/*.c | grep -v '\.image\.c$$'` \
	    tools/bench/bench_kernels.image.c $(CUDA_LIBS) -ldl

CLEANFILES += \
    tools/bench/bench_kernels.fatbin \
    tools/bench/bench_kernels.image.c \
    tools/limit/limit_kernels.fatbin \
    tools/limit/limit_kernels.image.c \
    tools/peer-bench

EXTRA_DIST += \
    scripts/compare \
    scripts/compare_lib/__init__.py \
    scripts/compare_lib/bandwidth.py \
    scripts/compare_lib/cases.py \
    scripts/compare_lib/draws.py \
    scripts/compare_lib/launch.py \
    scripts/compare_lib/page.py \
    scripts/compare_lib/plots.py \
    scripts/compare_lib/process.py \
    scripts/compare_lib/report.py \
    scripts/compare_lib/results.py \
    scripts/compare_lib/suites.py \
    scripts/compare_lib/summary.py \
    scripts/compare_lib/targets.py \
    scripts/performance-page \
    tools/bench/bench_kernels.cu \
    tools/limit/limit_kernels.cu

include tools/info/Makefile.am
include tests/bench/Makefile.am
include tests/info/Makefile.am
