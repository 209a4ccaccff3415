/*
 * What the component tells coll-gpu-info, which looks the table up by name. It has the answers that
 * MPI_T cannot give, from the code that acts on them. This header needs none of Open MPI's own.
 */
#ifndef MCA_COLL_GPU_INQUIRY_H
#define MCA_COLL_GPU_INQUIRY_H

#include "coll_gpu/settings.h"

/* What UCX, as Open MPI's transport, can do with device memory. */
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

typedef struct mca_coll_gpu_inquiry {
    int version[3];   /* of coll/gpu. Only a tool of that version may read further. */
    int built_for[3]; /* Open MPI's version */
    const coll_gpu_collective_t *collectives[COLL_GPU_COLLECTIVE_COUNT];

    /* For a process that only registers the component. They say what is wrong on stderr. */
    bool (*check_abi)(void);
    bool (*read_parameters)(int world_rank);

    /* After an MPI_Init that has started the component, and before any other thread calls MPI. */
    const int *priority;
    void (*current_settings)(coll_gpu_settings_t *settings);
    const char *(*settings_differ)(const coll_gpu_settings_t *a, const coll_gpu_settings_t *b);
    /* The components that get some collective in its place, with commas between. */
    void (*list_rivals)(char *list, size_t size);
    const char *(*pml)(void);
    mca_coll_gpu_ucx_support_t (*ucx_support)(void);
    /* Whether Open MPI's own calls cannot take device buffers. The text has cause and remedy. */
    bool (*point_to_point_warning)(char *text, size_t size);
} mca_coll_gpu_inquiry_t;

extern const mca_coll_gpu_inquiry_t mca_coll_gpu_inquiry __attribute__((visibility("default")));

#endif
