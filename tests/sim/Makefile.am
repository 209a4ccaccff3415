# The simulated driver. -rpath makes Libtool build a shared library that is never installed, and
# nodelete keeps it loaded under its threads.
noinst_LTLIBRARIES += tests/sim/libcuda.la
tests_sim_libcuda_la_SOURCES = \
    tests/sim/alloc.c tests/sim/backing.c tests/sim/backing.h tests/sim/context.c \
    tests/sim/copy.c tests/sim/cuda_sim.h tests/sim/device.c tests/sim/driver.c \
    tests/sim/driver.h tests/sim/errors.c tests/sim/event.c tests/sim/ipc.c tests/sim/kernel.h \
    tests/sim/cuda_sim_faults.h tests/sim/fault.c tests/sim/graph.c tests/sim/capture.c \
    tests/sim/launch.c tests/sim/module.c tests/sim/pointer.c tests/sim/queue.c \
    tests/sim/queue.h tests/sim/settings.c tests/sim/space.c tests/sim/space.h \
    tests/sim/stream.c tests/sim/virtual.c tests/sim/graph.h tests/sim/user_object.c \
    tests/sim/link.c tests/sim/link.h
tests_sim_libcuda_la_LDFLAGS = -rpath /nowhere -version-info 1 -export-symbols-regex '^cu[A-Z]' \
    -Wl,-z,nodelete
tests_sim_libcuda_la_LIBADD = -ldl

# What NVML would say of its links.
noinst_LTLIBRARIES += tests/sim/libnvidia-ml.la
tests_sim_libnvidia_ml_la_SOURCES = tests/sim/link.c tests/sim/link.h tests/sim/nvml.c
tests_sim_libnvidia_ml_la_LDFLAGS = -rpath /nowhere -version-info 1 -export-symbols-regex '^nvml'

# Its own tests. DT_RPATH outranks LD_LIBRARY_PATH, so they never load a real driver.
sim_checks = tests/sim/check/contexts tests/sim/check/ipc tests/sim/check/kernels \
    tests/sim/check/faults tests/sim/check/memory tests/sim/check/streams \
    tests/sim/check/capture tests/sim/check/waits tests/sim/check/graphs
sim_check_harness = tests/sim/check/harness.c tests/sim/check/harness.h
sim_check_ldflags = -no-install -Wl,--disable-new-dtags
check_PROGRAMS += $(sim_checks)
TESTS += $(sim_checks)

tests_sim_check_capture_SOURCES = tests/sim/check/capture.c $(sim_check_harness)
tests_sim_check_capture_LDFLAGS = $(sim_check_ldflags) -export-dynamic
tests_sim_check_capture_LDADD = tests/sim/libcuda.la

tests_sim_check_contexts_SOURCES = tests/sim/check/contexts.c $(sim_check_harness)
tests_sim_check_contexts_LDFLAGS = $(sim_check_ldflags)
tests_sim_check_contexts_LDADD = tests/sim/libcuda.la

tests_sim_check_faults_SOURCES = tests/sim/check/faults.c $(sim_check_harness)
tests_sim_check_faults_LDFLAGS = $(sim_check_ldflags) -export-dynamic
tests_sim_check_faults_LDADD = tests/sim/libcuda.la

tests_sim_check_graphs_SOURCES = tests/sim/check/graphs.c $(sim_check_harness)
tests_sim_check_graphs_LDFLAGS = $(sim_check_ldflags) -export-dynamic
tests_sim_check_graphs_LDADD = tests/sim/libcuda.la

tests_sim_check_ipc_SOURCES = tests/sim/check/ipc.c $(sim_check_harness)
tests_sim_check_ipc_LDFLAGS = $(sim_check_ldflags)
tests_sim_check_ipc_LDADD = tests/sim/libcuda.la

tests_sim_check_kernels_SOURCES = tests/sim/check/kernels.c $(sim_check_harness)
tests_sim_check_kernels_LDFLAGS = $(sim_check_ldflags) -export-dynamic
tests_sim_check_kernels_LDADD = tests/sim/libcuda.la
EXTRA_tests_sim_check_kernels_DEPENDENCIES = tests/sim/check/twin.la

tests_sim_check_memory_SOURCES = tests/sim/check/memory.c $(sim_check_harness)
tests_sim_check_memory_LDFLAGS = $(sim_check_ldflags)
tests_sim_check_memory_LDADD = tests/sim/libcuda.la

tests_sim_check_streams_SOURCES = tests/sim/check/streams.c $(sim_check_harness)
tests_sim_check_streams_LDFLAGS = $(sim_check_ldflags)
tests_sim_check_streams_LDADD = tests/sim/libcuda.la

tests_sim_check_waits_SOURCES = tests/sim/check/waits.c $(sim_check_harness)
tests_sim_check_waits_LDFLAGS = $(sim_check_ldflags) -export-dynamic
tests_sim_check_waits_LDADD = tests/sim/libcuda.la

check_LTLIBRARIES += tests/sim/check/twin.la
tests_sim_check_twin_la_SOURCES = tests/sim/check/twin.c
tests_sim_check_twin_la_LDFLAGS = -module -avoid-version -rpath /nowhere
