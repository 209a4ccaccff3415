/* However many calls cross nodes at once, a context holds one set of fragments on the device. */
#include "coll_gpu/exec/pipeline.h"
#include "coll_gpu/memory/pool.h"
#include "coll_gpu/plan/schedules.h"
#include "coll_gpu/util.h"
#include "tests/unit/expect.h"

#define CU(call) EXPECT((call) == CUDA_SUCCESS)
#define FRAGMENT COLL_GPU_MIB

static coll_gpu_context_t *context;

/* A schedule's window has at least 8 KiB for each node, so many nodes make a slot large. */
static coll_gpu_pipeline_t prepare(int nodes, bool on_device)
{
    static coll_gpu_topology_t topology;
    coll_gpu_pipeline_t pipeline = {
        .route = {.schedule = &coll_gpu_network_allreduce, .topology = &topology},
        .context = context,
        .fragment_bytes = FRAGMENT,
        .depth = COLL_GPU_PIPELINE_DEPTH};

    topology = (coll_gpu_topology_t){.nodes = nodes, .most_members = 1, .most_leaders = 1};
    EXPECT(coll_gpu_pipeline_prepare(&pipeline, on_device));

    const uint64_t bytes = pipeline.depth * pipeline.scratch_per_slot;
    EXPECT(bytes > 0 && bytes <= pipeline.scratch->bytes);
    CU(cuMemsetD8(pipeline.scratch->address, 1, bytes));
    CU(cuCtxSynchronize());
    return pipeline;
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
    coll_gpu_pipeline_t first = prepare(2, true);
    coll_gpu_pipeline_t second = prepare(2, true);
    coll_gpu_pipeline_t third = prepare(2, true);
    const uint64_t id = id_of(&first);
    const uint64_t pinned_id = id_of(&second);

    EXPECT(!is_pinned(&first) && first.depth == COLL_GPU_PIPELINE_DEPTH);
    EXPECT(is_pinned(&second) && is_pinned(&third) && id_of(&third) != pinned_id);
    coll_gpu_pipeline_finish(&third);
    coll_gpu_pipeline_finish(&second);
    coll_gpu_pipeline_finish(&first);

    CASE("a call that asks for pinned memory, while the set is free");
    first = prepare(2, false);
    EXPECT(is_pinned(&first) && id_of(&first) == pinned_id);
    coll_gpu_pipeline_finish(&first);
    return id;
}

/* The set is never freed. A call that wants more makes do with it, if one slot fits. */
static void test_larger_calls(uint64_t id)
{
    CASE("a call whose slots are twice as large");
    coll_gpu_pipeline_t pipeline = prepare(256, true);
    EXPECT(id_of(&pipeline) == id && pipeline.depth == COLL_GPU_PIPELINE_DEPTH / 2);
    const uint64_t address = pipeline.scratch->address;
    const uint64_t room = pipeline.scratch->bytes;
    coll_gpu_pipeline_finish(&pipeline);

    CASE("a call with a slot that outgrows the set");
    pipeline = prepare(513, true);
    EXPECT(pipeline.scratch_per_slot > room && pipeline.scratch->bytes == 2 * room);
    EXPECT(!is_pinned(&pipeline) && pipeline.depth == 1);
    const uint64_t larger_id = id_of(&pipeline);
    coll_gpu_pipeline_finish(&pipeline);
    EXPECT(coll_gpu_pointer_buffer_id(address) == id);

    CASE("another size of slot, which shares the larger set");
    pipeline = prepare(1024, true);
    EXPECT(id_of(&pipeline) == larger_id);
    coll_gpu_pipeline_finish(&pipeline);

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

    test_larger_calls(test_calls_at_once());
    return EXIT_SUCCESS;
}
