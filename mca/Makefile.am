noinst_LTLIBRARIES += mca/mca_coll_gpu.la
mca_mca_coll_gpu_la_SOURCES = \
    mca/abi.c \
    mca/awareness.c \
    mca/coll_gpu.h \
    mca/collectives.h \
    mca/component.c \
    mca/counters.c \
    mca/datatype.c \
    mca/entry.c \
    mca/events.c \
    mca/inquiry.c \
    mca/inquiry.h \
    mca/module.c \
    mca/neighborhood.c \
    mca/parameters.c \
    mca/parsing.c \
    mca/parsing.h \
    mca/peers.c \
    mca/request.c \
    mca/services.c \
    mca/siblings.c \
    mca/spelling.c \
    mca/stand_in/ompi/mpi/fortran/base/fint_2_int.h \
    mca/stand_in/opal/mca/threads/pthreads/threads_pthreads_mutex.h \
    mca/stand_in/opal/mca/threads/pthreads/threads_pthreads_threads.h \
    mca/stand_in/opal/mca/threads/pthreads/threads_pthreads_tsd.h \
    mca/stock.c \
    mca/ucx.c \
    mca/versions.h
mca_mca_coll_gpu_la_CPPFLAGS = $(OMPI_CPPFLAGS) $(AM_CPPFLAGS) -idirafter $(srcdir)/mca/stand_in
mca_mca_coll_gpu_la_CFLAGS = $(AM_CFLAGS) -fvisibility=hidden
# libmpi is named because a program such as Python loads it privately. It brings Open MPI's other
# libraries, whose names differ between series: without them the wrong series can still load the
# component, and be told. It stays loaded because datatypes that outlive it still have its callbacks.
mca_mca_coll_gpu_la_LIBADD = coll_gpu/libengine.la $(OMPI_LIBS)
mca_mca_coll_gpu_la_LDFLAGS = -module -avoid-version -Wl,-z,nodelete -rpath /nowhere

# What is installed, and what ./run puts on Open MPI's path: the shared object without Libtool's
# files, which Open MPI would try to load too.
component_DATA = components/mca_coll_gpu.so
all-local: run
components/mca_coll_gpu.so: mca/mca_coll_gpu.la
	$(AM_V_GEN)$(MKDIR_P) components && ln -sf ../mca/.libs/mca_coll_gpu.so $@ && touch $@
CLEANFILES += components/mca_coll_gpu.so
