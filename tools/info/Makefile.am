# It must start without a driver, so it links no CUDA library. The engine lends its driver table.
bin_PROGRAMS += tools/coll-gpu-info
tools_coll_gpu_info_SOURCES = \
    tools/info/component.c \
    tools/info/component.h \
    tools/info/gpu.c \
    tools/info/gpu.h \
    tools/info/links.c \
    tools/info/links.h \
    tools/info/main.c \
    tools/info/node.c \
    tools/info/node.h \
    tools/info/notes.c \
    tools/info/notes.h \
    tools/info/preflight.c \
    tools/info/preflight.h \
    tools/info/ranks.c \
    tools/info/ranks.h \
    tools/info/self_test.c \
    tools/info/self_test.h
tools_coll_gpu_info_LDADD = tools/libbench.la coll_gpu/libengine.la $(MPI_LIBS)
