ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir) $(CUDA_CPPFLAGS) $(MPI_CPPFLAGS)
AM_CFLAGS = -std=c11 -pthread $(WARNINGS)
AM_CXXFLAGS = -std=c++17 -pthread $(WARNINGS)

bin_PROGRAMS =
noinst_PROGRAMS =
noinst_LTLIBRARIES =
check_PROGRAMS =
check_LTLIBRARIES =
TESTS =
CLEANFILES =
# All of docs, with manual/ and internals/, so that a new page needs no entry.
EXTRA_DIST = CHANGELOG.md CONTRIBUTING.md LICENSE README.md docs

# DIR/NAME.cu becomes DIR/NAME.image.c, which defines the fatbin as
# `const unsigned long long NAME_image[]`, for cuModuleLoadData.
SUFFIXES = .cu .fatbin .image.c
.cu.fatbin:
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(NVCC) -std=c++17 -fatbin -Xfatbin -compress-all --threads 0 \
	    -I$(srcdir) $(NVCC_ARCHS) $(NVCC_WARNINGS) $(NVCCFLAGS) -o $@ $<
.fatbin.image.c:
	$(AM_V_GEN)$(BIN2C) --const --type longlong --name "`basename $*`_image" $< >$@.tmp && mv $@.tmp $@

include mca/Makefile.am
include coll_gpu/Makefile.am
include tools/Makefile.am
include examples/Makefile.am
include man/Makefile.am
include packaging/Makefile.am
include python/Makefile.am
include tests/sim/Makefile.am
include tests/twin/Makefile.am
include tests/unit/Makefile.am
include tests/kernels/Makefile.am
include tests/mismatch/Makefile.am
include tests/Makefile.am
include tests/buffers/Makefile.am
include tests/beside/Makefile.am
include tests/concurrent/Makefile.am
include tests/early/Makefile.am
include tests/faults/Makefile.am
include tests/host/Makefile.am
include tests/install/Makefile.am
include tests/interop/Makefile.am
include tests/leaks/Makefile.am
include tests/protocol/Makefile.am
include tests/stops/Makefile.am
include tests/stream/Makefile.am
