# Stream-ordered communicators, and mpix_stream.h. The simulator finds the twins in the program.
check_PROGRAMS += tests/stream/stream tests/stream/mpix
tests_stream_stream_SOURCES = \
    tests/stream/kernels.h tests/stream/queued.c tests/stream/queued.h tests/stream/stream.c \
    tests/stream/stream.h tests/stream/test_lifetime.c tests/stream/test_mistakes.c \
    tests/stream/test_order.c tests/stream/test_property.c tests/stream/test_soak.c \
    tests/stream/twins.c tests/beside/spinner.c tests/beside/twin.c tests/leaks/spy.c
nodist_tests_stream_stream_SOURCES = \
    tests/stream/stream_kernels.image.c tests/beside/spin_kernel.image.c
tests_stream_stream_LDFLAGS = -export-dynamic
tests_stream_stream_LDADD = $(trial_libs) $(MPI_LIBS) $(CUDA_LIBS) -ldl -lm
tests_stream_mpix_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/include
tests_stream_mpix_LDADD = $(MPI_LIBS)

tests/stream/stream_kernels.fatbin: tests/stream/kernels.h
CLEANFILES += tests/stream/stream_kernels.fatbin tests/stream/stream_kernels.image.c

stream_tests = \
    tests/stream/absent.sh tests/stream/enqueued.sh tests/stream/mistakes.sh \
    tests/stream/synchronous.sh
TESTS += $(stream_tests)
EXTRA_DIST += $(stream_tests) tests/stream/stream_kernels.cu
