# The simulated driver. -rpath makes Libtool build a shared library that is never installed, and
# nodelete keeps it loaded under its threads.
noinst_LTLIBRARIES += tests/sim/libcuda.la
tests_sim_libcuda_la_SOURCES = \
    tests/sim/alloc.c tests/sim/backing.c tests/sim/backing.h tests/sim/context.c \
    tests/sim/copy.c tests/sim/cuda_sim.h tests/sim/device.c tests/sim/driver.c \
    tests/sim/driver.h tests/sim/errors.c tests/sim/event.c tests/sim/ipc.c tests/sim/kernel.h \
    tests/sim/launch.c tests/sim/module.c tests/sim/pointer.c tests/sim/queue.c \
    tests/sim/queue.h tests/sim/settings.c tests/sim/space.c tests/sim/space.h \
    tests/sim/stream.c tests/sim/virtual.c
tests_sim_libcuda_la_LDFLAGS = -rpath /nowhere -version-info 1 -export-symbols-regex '^cu[A-Z]' \
    -Wl,-z,nodelete
tests_sim_libcuda_la_LIBADD = -ldl
