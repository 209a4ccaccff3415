# The component, built for Open MPIs that differ from this one. -rpath makes Libtool build a shared
# object, though it is never installed.
mismatched_components = tests/mismatch/debug.la tests/mismatch/layout.la
check_LTLIBRARIES += $(mismatched_components)
mismatch_cflags = $(mca_mca_coll_gpu_la_CFLAGS) -include
mismatch_ldflags = $(mca_mca_coll_gpu_la_LDFLAGS) -rpath /nowhere

tests_mismatch_debug_la_SOURCES = $(mca_mca_coll_gpu_la_SOURCES) tests/mismatch/debug.h
tests_mismatch_debug_la_CPPFLAGS = $(mca_mca_coll_gpu_la_CPPFLAGS)
tests_mismatch_debug_la_CFLAGS = $(mismatch_cflags) $(srcdir)/tests/mismatch/debug.h
tests_mismatch_debug_la_LIBADD = $(mca_mca_coll_gpu_la_LIBADD)
tests_mismatch_debug_la_LDFLAGS = $(mismatch_ldflags)

tests_mismatch_layout_la_SOURCES = $(mca_mca_coll_gpu_la_SOURCES) tests/mismatch/layout.h
tests_mismatch_layout_la_CPPFLAGS = $(mca_mca_coll_gpu_la_CPPFLAGS)
tests_mismatch_layout_la_CFLAGS = $(mismatch_cflags) $(srcdir)/tests/mismatch/layout.h
tests_mismatch_layout_la_LIBADD = $(mca_mca_coll_gpu_la_LIBADD)
tests_mismatch_layout_la_LDFLAGS = $(mismatch_ldflags)
