#include "coll_gpu/network/scratch.h"

#include "coll_gpu/util.h"

/* Enough for every collective with the default fragments. It cannot grow, as freeing would wait. */
#define LEAST_DEVICE_BYTES (12 * COLL_GPU_MIB)

static bool take_on_device(coll_gpu_context_t *context, coll_gpu_scratch_t *scratch)
{
    if (context->scratch == 0) {
        size_t bytes = coll_gpu_max(scratch->bytes, LEAST_DEVICE_BYTES);

        if (coll_gpu_cuda.cuMemAlloc(&context->scratch, bytes) != CUDA_SUCCESS) {
            context->scratch = 0;
            return false;
        }
        context->scratch_bytes = bytes;
    }
    context->scratch_is_lent = true;
    scratch->device = context;
    scratch->bytes = coll_gpu_min(scratch->bytes, context->scratch_bytes);
    scratch->for_tasks = scratch->for_messages = context->scratch;
    return true;
}

bool coll_gpu_scratch_take(coll_gpu_context_t *context, bool on_device, size_t bytes, size_t least,
                           coll_gpu_scratch_t *scratch)
{
    *scratch = (coll_gpu_scratch_t){.bytes = bytes};
    if (on_device && !context->scratch_is_lent &&
        (context->scratch == 0 || least <= context->scratch_bytes)) {
        return take_on_device(context, scratch);
    }
    if (coll_gpu_region_take(bytes, &scratch->region)) {
        scratch->for_messages = (uintptr_t)scratch->region.base;
        scratch->for_tasks = context != NULL ? coll_gpu_region_keep_pinned(&scratch->region, true)
                                             : scratch->for_messages;
    }
    return scratch->for_tasks != 0;
}

void coll_gpu_scratch_give_back(coll_gpu_scratch_t *scratch)
{
    if (scratch->device != NULL) {
        scratch->device->scratch_is_lent = false;
    } else if (scratch->region.base != NULL) {
        coll_gpu_region_give_back(&scratch->region);
    }
    *scratch = (coll_gpu_scratch_t){0};
}
