# The driver table, launches and kernels.
coll_gpu_libengine_la_SOURCES += \
    coll_gpu/cuda/context.c \
    coll_gpu/cuda/context.h \
    coll_gpu/cuda/copier.c \
    coll_gpu/cuda/copier.h \
    coll_gpu/cuda/driver.c \
    coll_gpu/cuda/driver.h \
    coll_gpu/cuda/kernel.c \
    coll_gpu/cuda/kernel.h \
    coll_gpu/cuda/kernels.h \
    coll_gpu/cuda/launch.c \
    coll_gpu/cuda/launch.h \
    coll_gpu/cuda/policy.h \
    coll_gpu/cuda/table.c \
    coll_gpu/cuda/table.h
nodist_coll_gpu_libengine_la_SOURCES = coll_gpu/cuda/policies.image.c coll_gpu/cuda/kernels.image.c

kernel_headers = \
    coll_gpu/cuda/access.cuh \
    coll_gpu/cuda/coalesce.cuh \
    coll_gpu/cuda/combine.cuh \
    coll_gpu/cuda/device.cuh \
    coll_gpu/cuda/kernels.h \
    coll_gpu/cuda/mappings.cuh \
    coll_gpu/cuda/policy.h \
    coll_gpu/cuda/tile.cuh \
    coll_gpu/plan/arithmetic.h \
    coll_gpu/plan/batch.h \
    coll_gpu/plan/layout.h
coll_gpu/cuda/kernels.fatbin: $(kernel_headers)
coll_gpu/cuda/policies.fatbin: $(kernel_headers) coll_gpu/cuda/strategies.cuh
EXTRA_DIST += \
    coll_gpu/cuda/kernels.cu coll_gpu/cuda/policies.cu coll_gpu/cuda/strategies.cuh \
    $(kernel_headers)
CLEANFILES += \
    coll_gpu/cuda/kernels.fatbin coll_gpu/cuda/kernels.image.c \
    coll_gpu/cuda/policies.fatbin coll_gpu/cuda/policies.image.c
