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
    EXPECT(coll_gpu_scratch_take(context, true, COLL_GPU_MIB, COLL_GPU_MIB, &first) &&
           first.device == context);
    EXPECT(coll_gpu_scratch_take(context, true, COLL_GPU_MIB, COLL_GPU_MIB, &second) &&
           second.device == NULL);
    CU(cuMemsetD8(second.for_tasks, 1, COLL_GPU_MIB));
    CU(cuCtxSynchronize());
    coll_gpu_scratch_give_back(&second);
    const uint64_t id = coll_gpu_driver_buffer_id(first.for_tasks);
    const size_t room = context->scratch_bytes;
    coll_gpu_scratch_give_back(&first);

    /* The set is never freed. A call that wants more makes do with it, or takes pinned memory. */
    EXPECT(coll_gpu_scratch_take(context, true, 2 * room, room, &first) && first.bytes == room);
    EXPECT(coll_gpu_driver_buffer_id(first.for_tasks) == id);
    CU(cuMemsetD8(first.for_tasks, 1, room));
    CU(cuCtxSynchronize());
    coll_gpu_scratch_give_back(&first);
    EXPECT(coll_gpu_scratch_take(context, true, 2 * room, room + 1, &first));
    EXPECT(first.device == NULL && first.bytes == 2 * room);
    EXPECT(coll_gpu_driver_buffer_id(context->scratch) == id);
    coll_gpu_scratch_give_back(&first);
    return EXIT_SUCCESS;
}
