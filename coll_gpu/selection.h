/*
 * From a call's size to its algorithm, and to the policy of its launches. Only what all ranks know
 * alike has a say.
 */
#ifndef COLL_GPU_SELECTION_H
#define COLL_GPU_SELECTION_H

#include "coll_gpu/settings.h"

#include <stddef.h>

static inline const coll_gpu_algorithm_t *coll_gpu_select(const coll_gpu_settings_t *settings,
                                                          const coll_gpu_collective_t *collective,
                                                          uint64_t largest_block)
{
    coll_gpu_bin_t bin =
        largest_block <= settings->small_max[collective->id] ? COLL_GPU_SMALL : COLL_GPU_LARGE;

    return &collective->algorithms[settings->algorithm[collective->id][bin]];
}

/* The collective's first algorithm with this schedule, or NULL. */
static inline const coll_gpu_algorithm_t *
coll_gpu_select_schedule(const coll_gpu_collective_t *collective, coll_gpu_schedule_t schedule)
{
    const coll_gpu_algorithm_t *algorithm = collective->algorithms;

    while (algorithm != NULL && algorithm->schedule != schedule) {
        algorithm = algorithm[1].name != NULL ? algorithm + 1 : NULL;
    }
    return algorithm;
}

static inline coll_gpu_policy_t coll_gpu_select_policy(const coll_gpu_settings_t *settings,
                                                       coll_gpu_bin_t bin)
{
    return (coll_gpu_policy_t){settings->strategy[bin], settings->mapping[bin],
                               settings->coalesce[bin]};
}

#endif
