/* The driver, and this rank's GPU. The driver is opened at run time, as the component opens it. */
#ifndef INFO_GPU_H
#define INFO_GPU_H

#include "coll_gpu/device/driver.h"

typedef struct info_gpu {
    CUcontext context; /* current; NULL if the rank has no GPU that works */
    CUdevice device;
    CUuuid uuid;
    int under_mps;
    CUdeviceptr buffer; /* 0 without a GPU */
} info_gpu_t;

/* Before MPI_Init, as a program would. A negative `ordinal` takes a node's GPUs in turn. */
void info_gpu_open(int ordinal, info_gpu_t *gpu);
void info_gpu_allocate(size_t bytes, info_gpu_t *gpu);
void info_gpu_close(info_gpu_t *gpu);

/* Between any two kinds of memory. It is complete on return. */
CUresult info_gpu_copy(CUdeviceptr target, CUdeviceptr source, size_t bytes);

#endif
