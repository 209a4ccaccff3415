# The kernels, each set as a fatbin in an array.
nodist_coll_gpu_libengine_la_SOURCES = coll_gpu/kernels/policies.image.c coll_gpu/kernels/kernels.image.c

kernel_headers = \
    coll_gpu/kernels/access.cuh \
    coll_gpu/kernels/coalesce.cuh \
    coll_gpu/kernels/combine.cuh \
    coll_gpu/kernels/device.cuh \
    coll_gpu/kernels/kernels.h \
    coll_gpu/kernels/mappings.cuh \
    coll_gpu/kernels/policy.h \
    coll_gpu/kernels/tile.cuh \
    coll_gpu/plan/arithmetic.h \
    coll_gpu/plan/batch.h \
    coll_gpu/plan/channel.h \
    coll_gpu/plan/layout.h
waiting_headers = \
    coll_gpu/kernels/concurrent.cuh \
    coll_gpu/kernels/early.cuh \
    coll_gpu/kernels/flags.cuh \
    coll_gpu/kernels/packets.cuh \
    coll_gpu/kernels/shots.cuh \
    coll_gpu/plan/mailbox.h
coll_gpu/kernels/kernels.fatbin: $(kernel_headers) $(waiting_headers)
coll_gpu/kernels/policies.fatbin: $(kernel_headers) coll_gpu/kernels/strategies.cuh
EXTRA_DIST += \
    coll_gpu/kernels/kernels.cu coll_gpu/kernels/policies.cu coll_gpu/kernels/strategies.cuh \
    $(kernel_headers) $(waiting_headers)
CLEANFILES += \
    coll_gpu/kernels/kernels.fatbin coll_gpu/kernels/kernels.image.c \
    coll_gpu/kernels/policies.fatbin coll_gpu/kernels/policies.image.c
