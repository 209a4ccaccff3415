/*
 * What the component tells coll-gpu-info, which looks the table up by name. It has the answers that
 * MPI_T cannot give, from the code that acts on them. This header needs none of Open MPI's own.
 */
#ifndef MCA_COLL_GPU_INQUIRY_H
#define MCA_COLL_GPU_INQUIRY_H

#include "coll_gpu/settings.h"
#include "mca/ucx.h"

#include <stddef.h>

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
} mca_coll_gpu_inquiry_t;

extern const mca_coll_gpu_inquiry_t mca_coll_gpu_inquiry __attribute__((visibility("default")));

#endif
