/* What may be freed while its work is queued or captured, and that all comes back in the end. */
#include "coll_gpu/plan/channel.h"
#include "queued.h"
#include "tests/leaks/spy.h"

#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    CYCLES = 24,
    LINGERING = 4 /* communicators, whose peers or graphs may not yet have let go */
};

/* Each seed gives other types, which the GPU needs a table for. */
static queued_t create_irregular(uint64_t seed, MPI_Comm comm, CUstream stream)
{
    scenario_t scenario = scenario_plain(ALLTOALL, BLOCKING, SHORT_COUNT, MEMORY_DEVICE);
    const site_t site = site_of_world();
    scenario_locate(&scenario, &site);
    scenario.seed = seed;
    scenario.granule = 12;
    for (int rank = 0; rank < scenario.ranks; rank++) {
        scenario.placements[rank][RECEIVE].shape = SHAPE_INDEXED;
    }
    return queued_create(&scenario, comm, world_rank(), stream);
}

/* The second call gives the same result, and must find the table there. */
static void submit_and_free_type(queued_t *queued)
{
    MPI_Datatype *type = &queued->trial->receive.type;
    MPI_Datatype kept = *type;
    CHECK_MPI(MPI_Type_create_struct(1, (int[]){1}, (MPI_Aint[]){0}, &kept, type));
    CHECK_MPI(MPI_Type_commit(type));
    queued_submit(queued);
    queued_submit(queued);
    CHECK_MPI(MPI_Type_free(type));
    *type = kept;
}

/* Each call's type is made after the last one's was freed, and could take its place. */
void test_freed_while_queued(void)
{
    CUstream held = spinner_stream(STREAM_NON_BLOCKING);
    CUstream stream;
    CUevent released;
    queued_t calls[12];
    CHECK_CUDA(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    CHECK_CUDA(cuEventCreate(&released, CU_EVENT_DISABLE_TIMING));
    MPI_Comm comm = comm_on(MPI_COMM_WORLD, stream);
    for (int i = 0; i < LENGTH(calls); i++) {
        calls[i] = create_irregular(i, comm, stream);
    }
    spinner_start(STREAM_NON_BLOCKING);
    CHECK_CUDA(cuEventRecord(released, held));
    CHECK_CUDA(cuStreamWaitEvent(stream, released, 0));
    for (int i = 0; i < LENGTH(calls); i++) {
        submit_and_free_type(&calls[i]);
    }
    CHECK_CUDA(cuStreamDestroy(stream));
    CHECK_MPI(MPI_Comm_free(&comm));
    spinner_stop();

    for (int i = 0; i < LENGTH(calls); i++) {
        calls[i].stream = held;
        queued_verify(&calls[i]);
        queued_destroy(&calls[i]);
    }
    CHECK_CUDA(cuEventDestroy(released));
}

static CUgraphExec capture_and_free(queued_t *queued, uint64_t seed, CUstream stream)
{
    MPI_Comm comm = comm_on(MPI_COMM_WORLD, stream);
    *queued = create_irregular(seed, comm, stream);
    capture_begin(stream);
    submit_and_free_type(queued);
    CUgraphExec graph = capture_end(stream);
    CHECK_MPI(MPI_Comm_free(&comm));
    return graph;
}

/* Later communicators must leave its channel alone. The last launch outlasts the graph itself. */
void test_remaining_graph(void)
{
    CUstream stream = spinner_stream(STREAM_NON_BLOCKING);
    CUstream other = spinner_stream(STREAM_ORDINARY);
    queued_t captured;
    CUgraphExec graph = capture_and_free(&captured, 0, stream);
    for (int left = 3; left > 0; left--) {
        MPI_Comm comm = comm_on(MPI_COMM_WORLD, other);
        queued_t later = create_irregular(left, comm, other);
        queued_load(&captured);
        spinner_delay(world_rank() % 2 ? STREAM_ORDINARY : STREAM_NON_BLOCKING, 20);
        CHECK_CUDA(cuGraphLaunch(graph, stream));
        if (left == 1) {
            CHECK_CUDA(cuGraphExecDestroy(graph));
        }
        submit_and_free_type(&later);
        CHECK_MPI(MPI_Comm_free(&comm));
        queued_verify(&later);
        queued_verify(&captured);
        queued_destroy(&later);
    }
    queued_destroy(&captured);
}

/* What cuMemAllocAsync gives during a capture is, like this, no memory until the graph runs. */
void test_memory_of_graph(void)
{
    const CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                            .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
    const CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    const size_t bytes = 2 << 20;
    CUstream stream = spinner_stream(STREAM_NON_BLOCKING);
    MPI_Comm comm = comm_on(MPI_COMM_WORLD, stream);
    CUmemGenericAllocationHandle handle;
    CUdeviceptr address;
    int sum = 0;

    CHECK_CUDA(cuMemAddressReserve(&address, bytes, 0, 0, 0));
    capture_begin(stream);
    CHECK_MPI(MPI_Allreduce(MPI_IN_PLACE, (void *)address, LONG_COUNT, MPI_INT, MPI_SUM, comm));
    CUgraphExec graph = capture_end(stream);
    CHECK_CUDA(cuMemCreate(&handle, bytes, &properties, 0));
    CHECK_CUDA(cuMemMap(address, bytes, 0, handle, 0));
    CHECK_CUDA(cuMemSetAccess(address, bytes, &access, 1));
    CHECK_CUDA(cuMemsetD32Async(address, 7, LONG_COUNT, stream));
    CHECK_CUDA(cuGraphLaunch(graph, stream));
    CHECK_CUDA(cuStreamSynchronize(stream));
    CHECK_CUDA(cuMemcpyDtoH(&sum, address + (LONG_COUNT - 1) * sizeof sum, sizeof sum));
    CHECK(sum == 7 * world_size());
    CHECK_CUDA(cuGraphExecDestroy(graph));
    CHECK_CUDA(cuMemUnmap(address, bytes));
    CHECK_CUDA(cuMemRelease(handle));
    CHECK_CUDA(cuMemAddressFree(address, bytes));
    CHECK_MPI(MPI_Comm_free(&comm));
}

/* A long call of one rank takes all the room that it may. A destroyed graph must not keep that. */
void test_room_after_graphs(void)
{
    const scenario_t alone = scenario_among(1, ALLGATHER, BLOCKING, LONG_COUNT, MEMORY_DEVICE);
    for (int i = 0; i < 8; i++) {
        CUstream stream = spinner_stream(i % 2 ? STREAM_ORDINARY : STREAM_NON_BLOCKING);
        MPI_Comm comm = comm_on(MPI_COMM_SELF, stream);
        queued_t queued = queued_create(&alone, comm, 0, stream);
        capture_begin(stream);
        queued_submit(&queued);
        CUgraphExec graph = capture_end(stream);
        CHECK_CUDA(cuGraphLaunch(graph, stream));
        queued_verify(&queued);
        queued_destroy(&queued);
        CHECK_MPI(MPI_Comm_free(&comm));
        CHECK_CUDA(cuGraphExecDestroy(graph));
    }
}

/*
 * A queued call has all the room. It may be waiting for a rank that is making a communicator, so
 * one on another stream must not wait for ever. One on the same stream need not wait at all.
 */
void test_room_while_queued(void)
{
    CUstream held = spinner_stream(STREAM_NON_BLOCKING);
    char other[32];
    snprintf(other, sizeof other, "%" PRIuPTR, (uintptr_t)spinner_stream(STREAM_ORDINARY));
    MPI_Comm comm = comm_on(MPI_COMM_WORLD, held);
    queued_t queued = queued_plain(ALLREDUCE, LONG_COUNT, comm, held);
    spinner_start(STREAM_NON_BLOCKING);
    queued_submit(&queued);
    CHECK_MPI(MPI_Comm_free(&comm));

    comm = comm_on(MPI_COMM_WORLD, held);
    char *before = parameter_exchange("timeout", "200ms");
    MPI_Comm second = comm_with_key(MPI_COMM_WORLD, other);
    free(parameter_exchange("timeout", before));
    free(before);
    CHECK(strcmp(comm_mode(second), "synchronous") == 0);
    spinner_stop();

    queued_verify(&queued);
    queued_destroy(&queued);
    CHECK_MPI(MPI_Comm_free(&second));
    queued_finish(queued_plain(ALLREDUCE, LONG_COUNT, comm, held), STREAM_NON_BLOCKING);
    CHECK_MPI(MPI_Comm_free(&comm));
}

/*
 * The executor of a zero-copy call enqueues the next, while its peer frees a buffer that is due to
 * be closed. The peer makes that call only after the executor has used CUDA again.
 */
void test_freed_while_awaited(void)
{
    CUstream stream = spinner_stream(STREAM_NON_BLOCKING);
    MPI_Comm comm = comm_on(MPI_COMM_WORLD, stream);
    queued_t queued = queued_plain(ALLREDUCE, SHORT_COUNT, comm, stream);
    const long channels = spy.mappings;
    CUdeviceptr buffer;

    CHECK_CUDA(cuMemAlloc(&buffer, 80 << 20));
    CHECK_MPI(MPI_Bcast((void *)buffer, 1, MPI_INT, 0, MPI_COMM_WORLD));

    const bool executed = spy.mappings > channels;
    CHECK(world_most(executed) == 1);
    if (executed) {
        queued_submit(&queued);
    } else { /* a call that never runs must not count */
        capture_begin(stream);
        queued_submit(&queued);
        CHECK_CUDA(cuGraphExecDestroy(capture_end(stream)));
    }
    CHECK_MPI(MPI_Barrier(MPI_COMM_WORLD));
    if (executed) {
        usleep(500000); /* a few of the reaper's rounds */
        CHECK(spy.mappings > channels);
        CHECK_CUDA(cuMemsetD32Async(buffer, 0, 1, spinner_stream(STREAM_ORDINARY)));
    } else {
        CHECK_CUDA(cuMemFree(buffer));
    }
    CHECK_MPI(MPI_Barrier(MPI_COMM_WORLD));
    if (!executed) {
        queued_submit(&queued);
    }
    queued_verify(&queued);
    while (spy.mappings > channels) {
        usleep(1000);
    }
    if (executed) {
        CHECK_CUDA(cuMemFree(buffer));
    }
    queued_destroy(&queued);
    CHECK_MPI(MPI_Comm_free(&comm));
}

/* With no cache, a freed one's mappings are due to be closed. That would wait for the stream. */
void test_uncached_channels(void)
{
    CUstream stream = spinner_stream(STREAM_NON_BLOCKING);
    MPI_Comm freed = comm_on(MPI_COMM_WORLD, stream);
    MPI_Comm comm = comm_on(MPI_COMM_WORLD, stream);
    CHECK_MPI(MPI_Comm_free(&freed));
    queued_finish(queued_plain(ALLREDUCE, SHORT_COUNT, comm, stream), STREAM_NON_BLOCKING);
    CHECK_MPI(MPI_Comm_free(&comm));
}

static long count_files(const char *pattern)
{
    glob_t files;
    CHECK(glob(pattern, 0, NULL, &files) == 0);
    const long count = (long)files.gl_pathc;
    globfree(&files);
    return count;
}

static void cycle(int number)
{
    CUstream stream = spinner_stream(STREAM_NON_BLOCKING);
    queued_t queued;
    if (options.enqueued && number % 2) {
        CUgraphExec graph = capture_and_free(&queued, number, stream);
        CHECK_CUDA(cuGraphLaunch(graph, stream));
        CHECK_CUDA(cuGraphExecDestroy(graph));
    } else {
        MPI_Comm comm = comm_on(MPI_COMM_WORLD, stream);
        queued = queued_plain(ALLREDUCE, SHORT_COUNT, comm, stream);
        queued_submit(&queued);
        CHECK_MPI(MPI_Comm_free(&comm));
    }
    queued_verify(&queued);
    queued_destroy(&queued);
    CHECK_MPI(MPI_Barrier(MPI_COMM_WORLD));
}

static void expect_flat(const char *what, long growth, long of_one)
{
    say("%s grew by %ld", what, growth);
    if (growth > LINGERING * of_one) {
        FAIL("%s grew by %ld over %d communicators", what, growth, CYCLES);
    }
}

void test_no_leaks(void)
{
    for (int i = 0; i < LINGERING; i++) {
        cycle(i);
    }
    const long device_bytes = spy.device_bytes;
    const long mappings = spy.mappings;
    const long pinned = spy.pinned_regions;
    const long segments = spy.segments;
    const long threads = count_files("/proc/self/task/*");
    const long descriptors = count_files("/proc/self/fd/*");
    for (int i = 0; i < CYCLES; i++) {
        cycle(i);
    }
    expect_flat("device bytes", spy.device_bytes - device_bytes, COLL_GPU_CHANNEL_BYTES);
    expect_flat("mappings", spy.mappings - mappings, world_size() - 1);
    expect_flat("pinned regions", spy.pinned_regions - pinned, 1);
    expect_flat("segments", spy.segments - segments, 1);
    expect_flat("threads", count_files("/proc/self/task/*") - threads, 1);
    expect_flat("descriptors", count_files("/proc/self/fd/*") - descriptors, world_size());
}
