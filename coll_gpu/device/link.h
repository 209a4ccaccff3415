/*
 * What joins two GPUs of a node, as NVML sees it. Unlike CUDA, it also sees the GPUs that
 * CUDA_VISIBLE_DEVICES hides. It is opened at the first question about two different GPUs.
 */
#ifndef COLL_GPU_DEVICE_LINK_H
#define COLL_GPU_DEVICE_LINK_H

#include "coll_gpu/device/context.h"

/* X(constant, name, why buffers are not mapped across it) */
#define COLL_GPU_LINKS(X)                                                                          \
    X(SAME_GPU, "same", NO_REASON)                                                                 \
    X(NVLINK, "NVLink", NO_REASON)                                                                 \
    X(PCIE, "PCIe", OVER_PCIE)                                                                     \
    X(HOST_BRIDGE, "bridge", OVER_HOST_BRIDGE)                                                     \
    X(UNLINKED, "none", NO_IPC)                                                                    \
    X(FAULTY, "faulty", FAULTY_LINK)

typedef enum coll_gpu_link {
#define X(constant, name, reason) COLL_GPU_##constant,
    COLL_GPU_LINKS(X)
#undef X
} coll_gpu_link_t;

/* Plain data, such as "0000:3b:00.0". */
typedef struct coll_gpu_bus_id {
    char text[32];
} coll_gpu_bus_id_t;

/* Any thread may ask. */
coll_gpu_status_t coll_gpu_bus_id_of(const coll_gpu_context_t *context, coll_gpu_bus_id_t *id);

/* Callers hold the engine's lock. Where neither NVML nor CUDA can say, it is COLL_GPU_PCIE. */
coll_gpu_link_t coll_gpu_link_between(const coll_gpu_bus_id_t *from, const coll_gpu_bus_id_t *to);

#endif
