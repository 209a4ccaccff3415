/* The bound on staging, and what happens when memory runs out. */
#include "leaks.h"
#include "tests/mpi/trial.h"

/* Pool memory cannot be exported. The last size is beyond the bound itself. */
void test_bounded_staging(void)
{
    const size_t largest = 80 * MIB;
    const CUdeviceptr buffer = allocate_from_pool(largest);
    for (size_t bytes = largest >> 12; bytes <= largest; bytes <<= 4) {
        sum(buffer, bytes, MPI_COMM_WORLD, PATH_SET(PATH_BANKED));
    }
    say("staging took %ld MiB of device memory", spy.most_device_bytes / (long)MIB);
    CHECK(spy.most_device_bytes > 0 && spy.most_device_bytes <= 64 * (long)MIB);
    CHECK_CUDA(cuMemFreeAsync(buffer, NULL));
}

/* Two calls are staged while the resource is lacking on some ranks. */
static void go_without(resource_t resource, bool here, CUdeviceptr buffer, size_t bytes,
                       MPI_Comm comm)
{
    const long refusals = spy.refusals;
    spy.lacking = here ? resource : NO_RESOURCE;
    sum(buffer, bytes, comm, PATH_SET(PATH_STAGED));
    sum(buffer, bytes, comm, PATH_SET(PATH_STAGED));
    spy.lacking = NO_RESOURCE;
    CHECK(world_total(spy.refusals - refusals) > 0);
}

static MPI_Comm world_led_by(int first)
{
    MPI_Comm comm;
    CHECK_MPI(MPI_Comm_split(MPI_COMM_WORLD, 0, world_rank() != first, &comm));
    return comm;
}

/*
 * Each case needs the process not to have the resource yet, so their order matters. After each, the
 * same communicator is as quick as ever. What only an executor needs is lacking on every rank.
 */
void test_running_out(void)
{
    const bool last = world_rank() == world_size() - 1;
    const CUdeviceptr buffer = allocate(4 * MIB);
    const CUdeviceptr pooled = allocate_from_pool(4 * MIB);

    check_case("no device memory for the kernels");
    go_without(MEMORY_FOR_KERNELS, true, buffer, KIB, MPI_COMM_WORLD);
    share(buffer);

    check_case("no device memory for a bank");
    go_without(DEVICE_MEMORY, last, pooled, 4 * MIB, MPI_COMM_WORLD);
    sum(pooled, 4 * MIB, MPI_COMM_WORLD, PATH_SET(PATH_BANKED));

    check_case("no pinned memory for a control segment, or for staging");
    MPI_Comm comm = duplicate_world();
    go_without(PINNED_MEMORY, true, buffer, 4 * MIB, comm);
    sum(buffer, 4 * MIB, comm, PATH_SET(PATH_ZERO_COPY));
    CHECK_MPI(MPI_Comm_free(&comm));

    /*
     * A communicator is set up once, so only the next one recovers. Each case has a first rank that
     * has been first in none, and so has no shared memory to cut the segment from.
     */
    for (resource_t resource = NEW_SEGMENT; resource <= PEERS_SEGMENT; resource++) {
        check_case("no shared memory for a control segment, case %d", resource);
        const int first = resource == NEW_SEGMENT ? world_size() - 1 : 1;
        comm = world_led_by(first);
        go_without(resource, last, buffer, KIB, comm);
        CHECK_MPI(MPI_Comm_free(&comm));
        comm = world_led_by(first);
        sum(buffer, KIB, comm, PATH_SET(PATH_ZERO_COPY));
        CHECK_MPI(MPI_Comm_free(&comm));
    }
    CHECK_CUDA(cuMemFree(buffer));
    CHECK_CUDA(cuMemFreeAsync(pooled, NULL));
}

/* On shared GPUs a long reduce wants a bank, but needs none. One refusal is enough. */
void test_no_bank_for_sums(void)
{
    const scenario_t scenario = scenario_plain(REDUCE, BLOCKING, MIB, MEMORY_DEVICE);
    trial_t *trial = trial_create(&scenario, MPI_COMM_WORLD, world_rank());
    const CUdeviceptr buffer = allocate(MIB);

    sum(buffer, MIB, MPI_COMM_WORLD, PATH_SET(PATH_ZERO_COPY));
    for (int i = 0; i < 2; i++) {
        const long refusals = spy.refusals;

        trial_load(trial);
        spy.lacking = world_rank() == 0 ? DEVICE_MEMORY : NO_RESOURCE;
        trial_complete(trial, PATH_SET(PATH_ZERO_COPY));
        spy.lacking = NO_RESOURCE;
        CHECK((world_total(spy.refusals - refusals) > 0) == (i == 0));
    }
    trial_destroy(trial);
    CHECK_CUDA(cuMemFree(buffer));
}

/* A short call on pool memory takes a host bank where ranks share a GPU without MPS. */
void test_no_host_bank(void)
{
    const bool last = world_rank() == world_size() - 1;
    const CUdeviceptr pooled = allocate_from_pool(MIB);
    const CUdeviceptr buffer = allocate(KIB);

    check_case("no shared memory for the export table, and so no export");
    go_without(NEW_SEGMENT, last, buffer, KIB, MPI_COMM_WORLD);
    share(buffer);

    for (resource_t resource = NEW_SEGMENT; resource >= PINNED_MEMORY; resource--) {
        check_case("no host bank, case %d", resource);
        go_without(resource, last, pooled, KIB, MPI_COMM_WORLD);
    }
    check_case("no peer's host bank");
    go_without(PEERS_SEGMENT, true, pooled, KIB, MPI_COMM_WORLD);
    sum(pooled, KIB, MPI_COMM_WORLD, PATH_SET(PATH_BANKED));
    CHECK(spy.device_bytes == 0);
    CHECK_CUDA(cuMemFree(buffer));
    CHECK_CUDA(cuMemFreeAsync(pooled, NULL));
}

static void start_staged(collective_t collective, int starts)
{
    const scenario_t scenario = scenario_plain(collective, PERSISTENT, 1000, MEMORY_DEVICE);
    check_case("%s, %d starts", scenario_describe(&scenario), starts);

    const long refusals = spy.refusals;
    trial_t *trial = trial_create(&scenario, MPI_COMM_WORLD, world_rank());
    for (int start = 0; start < starts; start++) {
        trial_load(trial);
        trial_complete(trial, model_paths_for(&scenario, PATH_STAGED));
    }
    trial_destroy(trial);
    CHECK(world_total(spy.refusals - refusals) > 0);
}

/*
 * Requests use up the shared memory that the last rank has attached, and it can attach no more.
 * Only the requests whose control segments lie beyond are staged.
 */
void test_no_persistent_segment(void)
{
    static MPI_Request requests[4096];
    const scenario_t scenario = scenario_plain(ALLREDUCE, PERSISTENT, 1, MEMORY_DEVICE);
    trial_t *trial = trial_create(&scenario, MPI_COMM_WORLD, world_rank());
    int count = 0;

    trial_load(trial);
    trial_complete(trial, PATH_SET(PATH_ZERO_COPY));
    spy.lacking = world_rank() == world_size() - 1 ? PEERS_SEGMENT : NO_RESOURCE;
    for (const int created = spy.created; world_total(spy.created - created) == 0;) {
        CHECK(count < LENGTH(requests));
        requests[count++] = trial->request;
        CHECK_MPI(trial_invoke(trial));
    }
    for (int starts = 0; starts <= 2; starts += 2) {
        start_staged(ALLREDUCE, starts);
        start_staged(BCAST, starts);
    }
    spy.lacking = NO_RESOURCE;
    CHECK(trial_run(&scenario, MPI_COMM_WORLD, world_rank()) == PATH_ZERO_COPY);

    trial_free_request(trial);
    trial->request = requests[0];
    trial_load(trial);
    trial_complete(trial, PATH_SET(PATH_ZERO_COPY));
    while (--count > 0) {
        CHECK_MPI(MPI_Request_free(&requests[count]));
    }
    trial_destroy(trial);
}

/* Device memory runs out without the spy's help: rank 0 takes all that is left of the device. */
void test_full_device(void)
{
    const CUdeviceptr pooled = allocate_from_pool(8 * MIB);
    CUdeviceptr ballast[256];
    int pieces = 0;
    CHECK(gpu_is_ours);

    CHECK_MPI(MPI_Barrier(MPI_COMM_WORLD));
    for (size_t bytes = free_device_bytes(); world_rank() == 0 && bytes >= MIB; bytes /= 2) {
        while (pieces < LENGTH(ballast) && cuMemAlloc(&ballast[pieces], bytes) == CUDA_SUCCESS) {
            pieces++;
        }
    }
    CHECK_MPI(MPI_Barrier(MPI_COMM_WORLD));
    sum(pooled, 8 * MIB, MPI_COMM_WORLD, PATH_SET(PATH_STAGED));
    while (pieces > 0) {
        CHECK_CUDA(cuMemFree(ballast[--pieces]));
    }
    CHECK_MPI(MPI_Barrier(MPI_COMM_WORLD));
    sum(pooled, 8 * MIB, MPI_COMM_WORLD, PATH_SET(PATH_BANKED));
    CHECK_CUDA(cuMemFreeAsync(pooled, NULL));
}
