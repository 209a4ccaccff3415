# The component's kernels for the simulated driver. -rpath makes libtool build a shared object.
noinst_LTLIBRARIES += tests/twin/kernels.la
tests_twin_kernels_la_SOURCES = tests/twin/block.hpp tests/twin/kernels.cpp
tests_twin_kernels_la_CXXFLAGS = $(AM_CXXFLAGS) -fno-strict-aliasing
tests_twin_kernels_la_LDFLAGS = -module -avoid-version -rpath $(abs_builddir)/tests/twin
