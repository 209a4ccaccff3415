# The shared-memory protocol, without MPI; and the soak.
protocol_cppflags = $(AM_CPPFLAGS) -include $(srcdir)/tests/protocol/probe.h
protocol_sources = \
    coll_gpu/team/abort.c coll_gpu/team/ring.c \
    tests/protocol/banks.c tests/protocol/doors.c tests/protocol/exchange.c \
    tests/protocol/loans.c tests/protocol/meet.c tests/protocol/plots.c tests/protocol/probe.h \
    tests/protocol/shares.c tests/protocol/world.c tests/protocol/world.h

check_PROGRAMS += tests/protocol/explore tests/protocol/threads
tests_protocol_explore_SOURCES = tests/protocol/explore.c $(protocol_sources)
tests_protocol_explore_CPPFLAGS = $(protocol_cppflags)
tests_protocol_threads_SOURCES = tests/protocol/threads.c $(protocol_sources)
tests_protocol_threads_CPPFLAGS = $(protocol_cppflags)
tests_protocol_threads_CFLAGS = $(AM_CFLAGS) $(TSAN_FLAGS)

check_PROGRAMS += tests/protocol/soak tests/protocol/yield
tests_protocol_soak_SOURCES = \
    tests/protocol/batch.c tests/protocol/batch.h tests/protocol/draw.c tests/protocol/soak.c
tests_protocol_soak_LDADD = $(trial_libs) $(MPI_LIBS) $(CUDA_LIBS)
tests_protocol_yield_SOURCES = tests/protocol/yield.c tests/mpi/flags.c
tests_protocol_yield_LDADD = $(trial_libs) $(MPI_LIBS) $(CUDA_LIBS) -lrt

protocol_scripts = tests/protocol/soak.sh tests/protocol/threads.sh tests/protocol/yield.sh
TESTS += tests/protocol/explore $(protocol_scripts)
AM_TESTS_ENVIRONMENT += export TSAN_FLAGS='$(TSAN_FLAGS)';
EXTRA_DIST += $(protocol_scripts)
