#include "coll_gpu/network/scratch.h"

static bool take_on_device(coll_gpu_context_t *context, coll_gpu_scratch_t *scratch)
{
    CUdeviceptr address = context->scratch;

    if (address != 0 && context->scratch_bytes < scratch->bytes) {
        coll_gpu_cuda.cuMemFree(address);
        address = context->scratch = 0;
    }
    if (address == 0) {
        if (coll_gpu_cuda.cuMemAlloc(&address, scratch->bytes) != CUDA_SUCCESS) {
            return false;
        }
        context->scratch = address;
        context->scratch_bytes = scratch->bytes;
    }
    context->scratch_is_lent = true;
    scratch->device = context;
    scratch->for_tasks = scratch->for_messages = address;
    return true;
}

bool coll_gpu_scratch_take(coll_gpu_context_t *context, bool on_device, size_t bytes,
                           coll_gpu_scratch_t *scratch)
{
    *scratch = (coll_gpu_scratch_t){.bytes = bytes};
    if (on_device && !context->scratch_is_lent) {
        return take_on_device(context, scratch);
    }
    if (coll_gpu_region_take(bytes, &scratch->region)) {
        scratch->for_messages = (uintptr_t)scratch->region.base;
        scratch->for_tasks =
            context != NULL ? coll_gpu_region_pin(&scratch->region) : scratch->for_messages;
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
