# Stream-ordered communicators, and mpix_stream.h.
check_PROGRAMS += tests/stream/mpix
tests_stream_mpix_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/include
tests_stream_mpix_LDADD = $(MPI_LIBS)

stream_tests = tests/stream/absent.sh
TESTS += $(stream_tests)
EXTRA_DIST += $(stream_tests)
