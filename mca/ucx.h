/*
 * What UCX, as Open MPI's transport, can do with device memory. This header needs none of Open
 * MPI's own. Callers hold the engine's lock, or have the only thread that calls MPI.
 */
#ifndef MCA_COLL_GPU_UCX_H
#define MCA_COLL_GPU_UCX_H

#include <dlfcn.h>
#include <stdbool.h>

/* UCX's functions are looked up, since a job that does not use it must not need it. */
/* NOLINTNEXTLINE(bugprone-macro-parentheses): a name */
#define FIND(library, name) ((__typeof__(name) *)dlsym(library, #name))

typedef enum mca_coll_gpu_ucx_support {
    MCA_COLL_GPU_UCX_NO_CUDA, /* or it is not the transport */
    /*
     * Before 1.19 a copy fails if the thread that drives progress has no context. Any MPI call of
     * any thread may drive it, so we cannot supply one.
     */
    MCA_COLL_GPU_UCX_NEEDS_CONTEXT,
    /*
     * It takes for host memory whatever its hooks did not see allocated. Hooks in relocation tables
     * do not see calls through dlsym, as ours are.
     */
    MCA_COLL_GPU_UCX_MISSES_ALLOCATIONS,
    MCA_COLL_GPU_UCX_TAKES_DEVICE_MEMORY
} mca_coll_gpu_ucx_support_t;

/* The first answer may take a while. */
mca_coll_gpu_ucx_support_t mca_coll_gpu_ucx_support(void);
bool mca_coll_gpu_ucx_takes_device_memory(void);

#endif
