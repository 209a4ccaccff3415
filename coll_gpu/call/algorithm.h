/*
 * From a call's size to its algorithm, and to the policy of its launches. Only what all ranks know
 * alike has a say.
 */
#ifndef COLL_GPU_ALGORITHM_H
#define COLL_GPU_ALGORITHM_H

#include "coll_gpu/call/bins.h"
#include "coll_gpu/call/call.h"
#include "coll_gpu/kernels/kernels.h"
#include "coll_gpu/plan/encode.h"
#include "coll_gpu/reason.h"
#include "coll_gpu/settings.h"

/* What the kernels lack for the call's arithmetic, if anything. */
static inline coll_gpu_reason_t coll_gpu_kernels_lack(const coll_gpu_call_t *call)
{
    if (call->arithmetic.op == COLL_GPU_USER_OP) {
        return COLL_GPU_USER_OP_REASON;
    }
    return call->arithmetic.element == COLL_GPU_UNSUPPORTED_ELEMENT ? COLL_GPU_UNSUPPORTED_TYPE
                                                                    : COLL_GPU_NO_REASON;
}

static inline coll_gpu_bin_t coll_gpu_bin_for(const coll_gpu_settings_t *settings,
                                              const coll_gpu_call_t *call, coll_gpu_span_t span,
                                              uint64_t largest_block)
{
    uint64_t small_max = settings->small_max[call->collective->id];

    if (small_max == COLL_GPU_AUTOMATIC && span != COLL_GPU_NODES &&
        coll_gpu_kernels_lack(call) != COLL_GPU_NO_REASON) {
        small_max = 0; /* the CPUs reduce in the host banks more quickly than stock code does */
    } else if (small_max == COLL_GPU_AUTOMATIC) {
        small_max = coll_gpu_default_small_max(call->collective->all_pairs,
                                               call->op != NULL && coll_gpu_kernels_lack(call) ==
                                                                       COLL_GPU_NO_REASON,
                                               call->members->size, span);
    }
    return largest_block <= small_max ? COLL_GPU_SMALL : COLL_GPU_LARGE;
}

static inline const coll_gpu_algorithm_t *
coll_gpu_algorithm_for(const coll_gpu_settings_t *settings, const coll_gpu_call_t *call,
                       coll_gpu_span_t span, uint64_t largest_block)
{
    coll_gpu_bin_t bin = coll_gpu_bin_for(settings, call, span, largest_block);

    return &call->collective->algorithms[settings->algorithm[call->collective->id][bin]];
}

/* The collective's first algorithm with this schedule, or NULL. */
static inline const coll_gpu_algorithm_t *
coll_gpu_algorithm_with(const coll_gpu_collective_t *collective, coll_gpu_schedule_t schedule)
{
    const coll_gpu_algorithm_t *algorithm = collective->algorithms;

    while (algorithm != NULL && algorithm->schedule != schedule) {
        algorithm = algorithm[1].name != NULL ? algorithm + 1 : NULL;
    }
    return algorithm;
}

static inline coll_gpu_policy_t coll_gpu_policy_for(const coll_gpu_settings_t *settings,
                                                    coll_gpu_bin_t bin)
{
    return (coll_gpu_policy_t){settings->strategy[bin], settings->mapping[bin],
                               settings->coalesce[bin]};
}

/* All that a call with these settings may need. */
static inline unsigned coll_gpu_settings_kernel_sets(const coll_gpu_settings_t *settings)
{
    return coll_gpu_kernel_sets((coll_gpu_policy_t){0}) |
           coll_gpu_kernel_sets(coll_gpu_policy_for(settings, COLL_GPU_SMALL)) |
           coll_gpu_kernel_sets(coll_gpu_policy_for(settings, COLL_GPU_LARGE));
}

/* Whether the order of the call's arithmetic matters, and the user has asked for a fixed one. */
static inline bool coll_gpu_must_reproduce(const coll_gpu_settings_t *settings,
                                           const coll_gpu_call_t *call)
{
    coll_gpu_element_t element = call->arithmetic.element;

    return settings->reproducible &&
           (call->arithmetic.op == COLL_GPU_SUM || call->arithmetic.op == COLL_GPU_PROD) &&
           (coll_gpu_element_is_floating(element) || element == COLL_GPU_UNSUPPORTED_ELEMENT);
}

/* For a call whose algorithm leaves the arithmetic to the CPU. */
static inline coll_gpu_reason_t coll_gpu_why_on_host(const coll_gpu_call_t *call)
{
    coll_gpu_reason_t lack = coll_gpu_kernels_lack(call);

    return lack != COLL_GPU_NO_REASON ? lack : COLL_GPU_BY_REQUEST;
}

#endif
