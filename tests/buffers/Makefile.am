# Buffers that are partly registered, replaced, kept, too long, too short or of the wrong type.
check_PROGRAMS += tests/buffers/buffers
tests_buffers_buffers_SOURCES = \
    tests/buffers/buffers.c tests/buffers/buffers.h tests/buffers/forms.h \
    tests/buffers/pages.c tests/buffers/pages.h tests/buffers/test_bytes.c \
    tests/buffers/test_failures.c tests/buffers/test_kept.c tests/buffers/test_receives.c \
    tests/buffers/test_registrations.c tests/buffers/test_restarts.c
tests_buffers_buffers_LDADD = $(trial_libs) $(MPI_LIBS) $(CUDA_LIBS)

buffer_tests = \
    tests/buffers/registrations.sh tests/buffers/banks.sh tests/buffers/receives.sh \
    tests/buffers/bytes.sh
TESTS += $(buffer_tests)
EXTRA_DIST += $(buffer_tests)
