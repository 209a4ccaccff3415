/* However many calls cross nodes at once, a context holds one set of fragments on the device. */
#include "coll_gpu/network/scratch.h"
#include "coll_gpu/util.h"
#include "tests/unit/expect.h"

#define CU(call) EXPECT((call) == CUDA_SUCCESS)

int main(void)
{
    coll_gpu_context_t *context = NULL;
    CUcontext handle;
    CU(cuInit(0));
    CU(cuDevicePrimaryCtxRetain(&handle, 0));
    CU(cuCtxSetCurrent(handle));
    EXPECT(coll_gpu_driver_open() == NULL);
    CU(coll_gpu_context_find(handle, 0, &context));

    coll_gpu_scratch_t first;
    coll_gpu_scratch_t second;
    EXPECT(coll_gpu_scratch_take(context, true, COLL_GPU_MIB, &first) && first.device == context);
    EXPECT(coll_gpu_scratch_take(context, true, COLL_GPU_MIB, &second) && second.device == NULL);
    CU(cuMemsetD8(second.for_tasks, 1, COLL_GPU_MIB));
    CU(cuCtxSynchronize());
    coll_gpu_scratch_give_back(&second);
    const uint64_t id = coll_gpu_driver_buffer_id(first.for_tasks);
    const uint64_t address = first.for_tasks;
    coll_gpu_scratch_give_back(&first);

    /* The set is used again if it is large enough, and otherwise makes way. */
    EXPECT(coll_gpu_scratch_take(context, true, COLL_GPU_MIB / 2, &first));
    EXPECT(coll_gpu_driver_buffer_id(first.for_tasks) == id);
    coll_gpu_scratch_give_back(&first);
    EXPECT(coll_gpu_scratch_take(context, true, 4 * COLL_GPU_MIB, &first));
    EXPECT(first.device == context && coll_gpu_driver_buffer_id(address) != id);
    CU(cuMemsetD8(first.for_tasks, 1, 4 * COLL_GPU_MIB));
    CU(cuCtxSynchronize());
    coll_gpu_scratch_give_back(&first);
    return EXIT_SUCCESS;
}
