/* However many calls cross nodes at once, a context has one set of fragments, and the bank. */
#include "coll_gpu/exec/pipeline.h"
#include "coll_gpu/memory/pool.h"
#include "coll_gpu/plan/schedules.h"
#include "coll_gpu/util.h"
#include "tests/unit/expect.h"

#define CU(call) EXPECT((call) == CUDA_SUCCESS)
#define FRAGMENT COLL_GPU_MIB
#define BANK (44 * COLL_GPU_MIB)
#define SHORT (4 * COLL_GPU_MIB)
#define LONG (256 * COLL_GPU_MIB)

static coll_gpu_context_t *context;

/* For an allreduce of so many bytes, on nodes that are all in one group. */
static coll_gpu_pipeline_t *begin(int nodes, bool on_device, uint64_t bytes)
{
    static const coll_gpu_call_t blocking = {.form = COLL_GPU_BLOCKING};
    coll_gpu_pipeline_t *pipeline = calloc(1, sizeof *pipeline);
    coll_gpu_topology_t topology;

    EXPECT(pipeline != NULL && coll_gpu_topology_build(&topology, NULL, nodes));
    *pipeline = (coll_gpu_pipeline_t){.route = {.schedule = &coll_gpu_network_allreduce,
                                                .topology = &topology,
                                                .size = FRAGMENT,
                                                .grows = true},
                                      .call = &blocking,
                                      .context = context,
                                      .bank_bytes = BANK,
                                      .holder = pipeline,
                                      .depth = COLL_GPU_PIPELINE_DEPTH};
    EXPECT(coll_gpu_pipeline_prepare(pipeline, on_device, false) == COLL_GPU_DONE);
    coll_gpu_pipeline_begin(pipeline, bytes);
    coll_gpu_topology_release(&topology);

    const uint64_t used = coll_gpu_pipeline_depth(pipeline) * pipeline->route.scratch;
    EXPECT(used > 0 && used <= pipeline->scratch->bytes);
    CU(cuMemsetD8(pipeline->scratch->address, 1, used));
    CU(cuCtxSynchronize());
    return pipeline;
}

static void end(coll_gpu_pipeline_t *pipeline)
{
    coll_gpu_pipeline_finish(pipeline);
    coll_gpu_pipeline_release(pipeline);
    free(pipeline);
}

static uint64_t id_of(const coll_gpu_pipeline_t *pipeline)
{
    return coll_gpu_pointer_buffer_id(pipeline->scratch->address);
}

static bool is_pinned(const coll_gpu_pipeline_t *pipeline)
{
    coll_gpu_pointer_t pointer;

    EXPECT(coll_gpu_pointer_query(pipeline->scratch->address, &pointer) == COLL_GPU_DONE);
    EXPECT(pointer.known && pointer.pinned == (pipeline->scratch->context == NULL));
    return pointer.pinned;
}

/* Returns the id of the set. */
static uint64_t test_calls_at_once(void)
{
    CASE("three calls at once");
    coll_gpu_pipeline_t *first = begin(2, true, SHORT);
    coll_gpu_pipeline_t *second = begin(2, true, SHORT);
    coll_gpu_pipeline_t *third = begin(2, true, SHORT);
    const uint64_t id = id_of(first);
    const uint64_t pinned_id = id_of(second);

    EXPECT(!is_pinned(first) && first->scratch->purpose == COLL_GPU_DEVICE_SCRATCH);
    EXPECT(is_pinned(second) && is_pinned(third) && id_of(third) != pinned_id);
    end(third);
    end(second);
    end(first);

    CASE("a call that asks for pinned memory, while the set is free");
    first = begin(2, false, SHORT);
    EXPECT(is_pinned(first) && id_of(first) == pinned_id);
    end(first);
    return id;
}

static void test_long_calls(uint64_t id)
{
    CASE("a long call takes the bank, and the next makes do with the set");
    coll_gpu_pipeline_t *first = begin(4, true, LONG);
    coll_gpu_pipeline_t *second = begin(4, true, LONG);
    coll_gpu_pipeline_t *third = begin(4, true, LONG);
    coll_gpu_staging_t *bank = NULL;

    coll_gpu_pool_find(COLL_GPU_DEVICE_BANK, context, BANK, &bank);
    EXPECT(first->scratch == bank && bank->holder == first);
    EXPECT(coll_gpu_pipeline_depth(first) >= 4);
    EXPECT(id_of(second) == id && coll_gpu_pipeline_depth(second) == 1);
    EXPECT(is_pinned(third) && coll_gpu_pipeline_depth(third) >= 4);
    const uint64_t address = second->scratch->address;
    const uint64_t room = second->scratch->bytes;
    end(third);
    end(second);
    end(first);
    EXPECT(bank->holder == NULL);

    CASE("a call with a slot that outgrows the set");
    first = begin(1024, true, SHORT);
    EXPECT(!is_pinned(first) && first->scratch->bytes == 2 * room);
    end(first);
    EXPECT(coll_gpu_pointer_buffer_id(address) == id);

    CASE("the engine stops");
    coll_gpu_pool_free_all();
    EXPECT(coll_gpu_pointer_buffer_id(address) == 0);
}

int main(void)
{
    CUcontext handle;
    CU(cuInit(0));
    CU(cuDevicePrimaryCtxRetain(&handle, 0));
    CU(cuCtxSetCurrent(handle));
    EXPECT(coll_gpu_driver_open() == NULL);
    EXPECT(coll_gpu_context_find(handle, 0, &context) == COLL_GPU_DONE);

    test_long_calls(test_calls_at_once());
    return EXIT_SUCCESS;
}
