/*
 * The one status of everything that can be polled or can fail.
 */
#ifndef COLL_GPU_STATUS_H
#define COLL_GPU_STATUS_H

#include <stdbool.h>

typedef enum coll_gpu_status {
    COLL_GPU_IN_PROGRESS, /* call again */
    COLL_GPU_DONE,
    COLL_GPU_FALLBACK, /* another way may work. From the device, this says that memory ran out. */
    COLL_GPU_FAILED
} coll_gpu_status_t;

static inline bool coll_gpu_went_wrong(coll_gpu_status_t status)
{
    return status >= COLL_GPU_FALLBACK;
}

/* Returns from the calling function, unless the status is COLL_GPU_DONE. */
#define COLL_GPU_TRY(expression)                                                                   \
    do {                                                                                           \
        coll_gpu_status_t tried = (expression);                                                    \
        if (tried != COLL_GPU_DONE) {                                                              \
            return tried;                                                                          \
        }                                                                                          \
    } while (0)

#endif
