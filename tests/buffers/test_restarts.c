/*
 * A persistent request is bound to addresses. The memory behind them may change between its starts.
 * Each start has other data, so the use of memory that has gone shows as a wrong value or a fault.
 */
#include "buffers.h"
#include "pages.h"

/* The driver lets smaller allocations share a block, which outlives each of them. */
#define WHOLE_BLOCK ((size_t)2 << 20)

static scenario_t persistent_scenario(bin_t bin)
{
    return scenario_plain(setting == UNKNOWN_BCAST ? BCAST : ALLREDUCE, PERSISTENT, bin_count(bin),
                          MEMORY_DEVICE);
}

/* Lists those of the trial's arguments that are in that memory, and returns how many. */
static int arguments_in(trial_t *trial, memory_t memory, argument_t **arguments)
{
    int count = 0;
    for (direction_t direction = SEND; direction <= RECEIVE; direction++) {
        argument_t *argument = direction == SEND ? &trial->send : &trial->receive;
        if (argument->side.used && argument->buffers[0]->memory == memory) {
            arguments[count++] = argument;
        }
    }
    return count;
}

static void restart(trial_t *trial, path_set_t allowed)
{
    trial_load(trial);
    trial_complete(trial, allowed);
}

typedef struct host_case {
    bin_t bin;
    int rank;         /* which receives into host memory, or sends a bcast from it */
    bool only_host;   /* its send buffer is there too */
    bool init_pinned; /* the memory is registered when the request is made */
} host_case_t;

/* An init that falls back does so for all starts. */
static path_set_t host_paths(const host_case_t *host, registration_t registration)
{
    const bool is_host = world_rank() == host->rank && host->only_host;
    const scenario_t scenario = persistent_scenario(host->bin);
    const path_set_t stock = model_paths_for(&scenario, is_host ? PATH_HOST : PATH_STAGED);
    const bool pinned_counts = host->bin == LARGE || !host->only_host;

    if (!host->init_pinned || !pinned_counts) {
        return stock;
    }
    if (setting == UNKNOWN_BCAST) {
        return host->rank == 0 || world_rank() == 0 || is_host ? stock : PATH_SET(PATH_ZERO_COPY);
    }
    if (registration != REGISTERED) {
        return stock;
    }
    if (setting == TWO_NODES) {
        return host->rank == RANKS - 1 && !host->only_host ? PATH_SET(device_path(host->bin))
                                                           : stock;
    }
    return PATH_SET(PATH_BANKED);
}

static void run_reregistered(const host_case_t *host)
{
    static const registration_t starts[] = {REGISTERED, UNREGISTERED, REGISTERED, REGISTERED,
                                            TWO_RANGES, START_ONLY,   END_ONLY,   REGISTERED};
    scenario_t scenario = persistent_scenario(host->bin);
    scenario.placements[host->rank][RECEIVE].memory = MEMORY_PAGEABLE;
    if (host->only_host) {
        scenario.placements[host->rank][SEND].memory = MEMORY_PAGEABLE;
    }
    trial_t *trial = trial_draft(&scenario);
    argument_t *arguments[2];
    pages_t pages[2];
    const int count = arguments_in(trial, MEMORY_PAGEABLE, arguments);
    for (int i = 0; i < count; i++) {
        pages[i] = pages_create(arguments[i]->buffers[0]->bytes,
                                host->init_pinned ? REGISTERED : UNREGISTERED);
        argument_move(arguments[i], pages[i].data);
    }
    trial_settle(trial);

    for (int start = 0; start < LENGTH(starts); start++) {
        check_case("start %d, on host memory %s that was %s at the init, of a %s", start,
                   registration_names[starts[start]],
                   registration_names[host->init_pinned ? REGISTERED : UNREGISTERED],
                   scenario_describe(&scenario));
        for (int i = 0; i < count; i++) {
            pages_renew(&pages[i], starts[start]);
        }
        restart(trial, host_paths(host, starts[start]));
    }
    trial_destroy(trial);
    for (int i = 0; i < count; i++) {
        pages_destroy(&pages[i]);
    }
}

void test_reregistered(void)
{
    /* Across nodes, a rank that shares its node and one that is alone. Else the root and another.
     */
    const int first_rank = setting == TWO_NODES;

    for (bin_t bin = SMALL; bin < BINS; bin++) {
        for (int rank = first_rank; rank < first_rank + 2; rank++) {
            if (setting != UNKNOWN_BCAST) {
                run_reregistered(&(host_case_t){bin, rank, .init_pinned = true});
            }
            run_reregistered(&(host_case_t){bin, rank, .only_host = true, .init_pinned = true});
        }
        run_reregistered(&(host_case_t){bin, 1, .only_host = setting == UNKNOWN_BCAST});
    }
}

/* Each rank's memory changes in turn, so the executor's does too, and then that of all. */
enum {
    TURNS = RANKS + 1
};

static bool has_turn(int turn)
{
    return turn == world_rank() || turn == RANKS;
}

/* The driver may fill other gaps first, so those stay taken until the freed one has come. */
static bool reallocate(CUdeviceptr *allocation)
{
    const CUdeviceptr before = *allocation;
    CUdeviceptr fillers[64];
    size_t count = 0;

    CHECK_CUDA(cuMemFree(before));
    CHECK_CUDA(cuMemAlloc(allocation, WHOLE_BLOCK));
    while (*allocation != before && count < sizeof fillers / sizeof *fillers) {
        fillers[count++] = *allocation;
        CHECK_CUDA(cuMemAlloc(allocation, WHOLE_BLOCK));
    }
    while (count > 0) {
        CHECK_CUDA(cuMemFree(fillers[--count]));
    }
    return *allocation == before;
}

static bool try_reallocated(bin_t bin)
{
    const scenario_t scenario = persistent_scenario(bin);
    trial_t *trial = trial_draft(&scenario);
    argument_t *arguments[2];
    CUdeviceptr allocations[2];
    const int count = arguments_in(trial, MEMORY_DEVICE, arguments);
    bool stayed = true;

    check_case("the first start of a %s", scenario_describe(&scenario));
    for (int i = 0; i < count; i++) {
        CHECK_CUDA(cuMemAlloc(&allocations[i], WHOLE_BLOCK));
        argument_move(arguments[i], (void *)allocations[i]);
    }
    trial_settle(trial);
    restart(trial, PATH_SET(device_path(bin)));
    for (int turn = 0; turn < TURNS && stayed; turn++) {
        check_case("turn %d to allocate again for a %s", turn, scenario_describe(&scenario));
        for (int i = 0; i < count && has_turn(turn); i++) {
            stayed &= reallocate(&allocations[i]);
        }
        stayed = world_total(!stayed) == 0;
        if (stayed) {
            restart(trial, PATH_SET(device_path(bin)));
        }
    }
    trial_destroy(trial);
    for (int i = 0; i < count; i++) {
        CHECK_CUDA(cuMemFree(allocations[i]));
    }
    return stayed;
}

void test_reallocated(void)
{
    for (bin_t bin = SMALL; bin < BINS; bin++) {
        for (int attempt = 1; !try_reallocated(bin); attempt++) {
            if (attempt == 20) {
                FAIL("the driver does not give a freed address out again");
            }
        }
    }
}

static void remap(const buffer_t *buffer)
{
    const CUdeviceptr address = (CUdeviceptr)buffer->allocation;
    CUmemLocation location = {.type = CU_MEM_LOCATION_TYPE_DEVICE};
    CHECK_CUDA(cuCtxGetDevice(&location.id));
    const CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                            .location = location};
    const CUmemAccessDesc access = {location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemGenericAllocationHandle handle;

    /* Made first, so that it cannot be the old memory again. */
    CHECK_CUDA(cuMemCreate(&handle, buffer->capacity, &properties, 0));
    CHECK_CUDA(cuMemUnmap(address, buffer->capacity));
    CHECK_CUDA(cuMemMap(address, buffer->capacity, 0, handle, 0));
    CHECK_CUDA(cuMemRelease(handle));
    CHECK_CUDA(cuMemSetAccess(address, buffer->capacity, &access, 1));
}

static void run_remapped(bin_t bin, int virtual_rank)
{
    scenario_t scenario = persistent_scenario(bin);
    scenario_set_rank_memory(&scenario, virtual_rank, MEMORY_VIRTUAL);
    trial_t *trial = trial_create(&scenario, MPI_COMM_WORLD, world_rank());
    argument_t *arguments[2];
    const int count = arguments_in(trial, MEMORY_VIRTUAL, arguments);

    for (int start = 0; start < 3; start++) {
        check_case("start %d, on new mappings, of a %s", start, scenario_describe(&scenario));
        for (int i = 0; i < count; i++) {
            remap(arguments[i]->buffers[0]);
        }
        restart(trial, PATH_SET(setting == DEFAULTS ? PATH_BANKED : device_path(bin)));
    }
    trial_destroy(trial);
}

/* Across nodes only a rank that is alone on its node takes virtual memory to the network. */
void test_remapped(void)
{
    for (bin_t bin = SMALL; bin < BINS; bin++) {
        for (int rank = setting == TWO_NODES ? RANKS - 1 : 0; rank < RANKS; rank++) {
            run_remapped(bin, rank);
        }
    }
}
