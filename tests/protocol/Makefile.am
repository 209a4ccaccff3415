# The protocols of a node, without MPI; and the soak.

protocol_cppflags = $(AM_CPPFLAGS) -include $(srcdir)/tests/protocol/probe.h
protocol_cflags = $(AM_CFLAGS) -fvisibility=hidden -ffunction-sections -fdata-sections
# The sanitizer does not see a memset that the compiler has expanded.
protocol_tsan_cflags = $(protocol_cflags) $(TSAN_FLAGS) -fno-builtin -U_FORTIFY_SOURCE

# The whole engine, with its atomic operations probed. A build that is only for clang-tidy can leave
# both out, by making these variables empty.
probed_engine = tests/protocol/libengine.la
probed_engine_tsan = tests/protocol/libengine-tsan.la
check_LTLIBRARIES += $(probed_engine) $(probed_engine_tsan)
tests_protocol_libengine_la_SOURCES = $(coll_gpu_libengine_la_SOURCES)
tests_protocol_libengine_la_CPPFLAGS = $(protocol_cppflags)
tests_protocol_libengine_la_CFLAGS = $(protocol_cflags)
tests_protocol_libengine_tsan_la_SOURCES = $(coll_gpu_libengine_la_SOURCES)
tests_protocol_libengine_tsan_la_CPPFLAGS = $(protocol_cppflags)
tests_protocol_libengine_tsan_la_CFLAGS = $(protocol_tsan_cflags)

# A rank is that engine behind some fakes. The linker takes the first function of each name, and
# drops what cannot be reached.
protocol_rank_sources = \
    tests/protocol/probe.h tests/protocol/rank/application.c tests/protocol/rank/device.c \
    tests/protocol/rank/libc.c tests/protocol/rank/memory.c tests/protocol/rank/rank.h \
    tests/protocol/rank/services.c
protocol_rank_ldflags = \
    -module -avoid-version -rpath /nowhere -Wl,--allow-multiple-definition,--gc-sections

check_LTLIBRARIES += tests/protocol/rank.la tests/protocol/rank-tsan.la
tests_protocol_rank_la_SOURCES = $(protocol_rank_sources)
tests_protocol_rank_la_CPPFLAGS = $(protocol_cppflags)
tests_protocol_rank_la_CFLAGS = $(protocol_cflags)
tests_protocol_rank_la_LDFLAGS = $(protocol_rank_ldflags)
tests_protocol_rank_la_LIBADD = $(probed_engine)
tests_protocol_rank_tsan_la_SOURCES = $(protocol_rank_sources)
tests_protocol_rank_tsan_la_CPPFLAGS = $(protocol_cppflags)
tests_protocol_rank_tsan_la_CFLAGS = $(protocol_tsan_cflags)
tests_protocol_rank_tsan_la_LDFLAGS = $(protocol_rank_ldflags)
tests_protocol_rank_tsan_la_LIBADD = $(probed_engine_tsan)

protocol_world_sources = \
    tests/protocol/atomic.c tests/protocol/atomic.h tests/protocol/gpu.c tests/protocol/gpu.h \
    tests/protocol/scenario.h tests/protocol/scenarios.c tests/protocol/world.c \
    tests/protocol/world.h

check_PROGRAMS += tests/protocol/explore tests/protocol/threads
tests_protocol_explore_SOURCES = \
    tests/protocol/explore.c tests/protocol/move.c tests/protocol/move.h tests/protocol/snapshot.c \
    tests/protocol/snapshot.h tests/protocol/table.c tests/protocol/table.h \
    $(protocol_world_sources)
tests_protocol_explore_LDFLAGS = -export-dynamic
tests_protocol_explore_LDADD = -ldl
EXTRA_tests_protocol_explore_DEPENDENCIES = tests/protocol/rank.la
tests_protocol_threads_SOURCES = tests/protocol/threads.c $(protocol_world_sources)
tests_protocol_threads_CFLAGS = $(AM_CFLAGS) $(TSAN_FLAGS)
tests_protocol_threads_LDFLAGS = -export-dynamic
tests_protocol_threads_LDADD = -ldl
EXTRA_tests_protocol_threads_DEPENDENCIES = tests/protocol/rank-tsan.la

protocol_kernel_sources = \
    tests/protocol/block.cpp tests/protocol/block.h tests/protocol/calls.c tests/protocol/calls.h \
    tests/protocol/search.c tests/protocol/search.h tests/protocol/table.c tests/protocol/table.h

check_PROGRAMS += tests/protocol/enqueued tests/protocol/flags
TESTS += tests/protocol/enqueued tests/protocol/flags
tests_protocol_enqueued_SOURCES = tests/protocol/enqueued.c $(protocol_kernel_sources)
tests_protocol_enqueued_LDADD = $(model_libs)
tests_protocol_flags_SOURCES = tests/protocol/flags.c $(protocol_kernel_sources)
tests_protocol_flags_LDADD = $(model_libs)

check_PROGRAMS += tests/protocol/soak tests/protocol/yield
tests_protocol_soak_SOURCES = \
    tests/protocol/batch.c tests/protocol/batch.h tests/protocol/draw.c tests/protocol/soak.c
tests_protocol_soak_LDADD = $(trial_libs) $(MPI_LIBS) $(CUDA_LIBS)
tests_protocol_yield_SOURCES = tests/protocol/yield.c
tests_protocol_yield_LDADD = $(trial_libs) $(MPI_LIBS) $(CUDA_LIBS)

protocol_scripts = \
    tests/protocol/explore.sh tests/protocol/soak.sh tests/protocol/threads.sh \
    tests/protocol/yield.sh
TESTS += $(protocol_scripts)
AM_TESTS_ENVIRONMENT += export TSAN_FLAGS='$(TSAN_FLAGS)';
EXTRA_DIST += $(protocol_scripts)
