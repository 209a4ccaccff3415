/* A call that only moves data gives its device memory to an Open MPI that is safe with it. */
#include "staging.h"
#include "tests/mpi/neighbors.h"

enum {
    SHORT = 120,                  /* ints in a block */
    LONG = 12000,                 /* more than an eager message */
    LONG_MANAGED = (2 << 20) + 1, /* too long to be staged between groups */
    BANK_BYTES = 4 << 20
};

static path_t movement_path(memory_t memory)
{
    return passing >= (memory == MEMORY_DEVICE ? PASS_PLAIN : PASS_ALL) ? PATH_STOCK : PATH_STAGED;
}

/* Two groups, of which the first has the root alone. */
static scenario_t between_groups(collective_t collective, form_t form, size_t count,
                                 memory_t memory)
{
    scenario_t scenario = scenario_plain(collective, form, count, memory);
    scenario.topology = INTER;
    scenario.split = 1;
    scenario.full_blocks = true;
    return scenario;
}

static void set_shape(scenario_t *scenario, shape_t shape)
{
    scenario->granule = 12;
    for (int rank = 0; rank < scenario->ranks; rank++) {
        scenario->placements[rank][SEND].shape = scenario->placements[rank][RECEIVE].shape = shape;
    }
}

/* Buffers that pass need no work at all, even where coll/inter makes a call within each group. */
static void expect_plain(const scenario_t *scenario, path_t path)
{
    const work_t work = watch(scenario, PATH_SET(path));
    CHECK(work.kernels == 0 && (work.host_copies > 0) == (path == PATH_STAGED));
}

void test_plain_types(void)
{
    const path_t path = movement_path(MEMORY_DEVICE);
    for (form_t form = 0; form < FORMS; form++) {
        for (collective_t collective = 0; collective <= ALLTOALLW; collective++) {
            const size_t count = (form + collective) % 2 ? LONG : SHORT;
            const scenario_t scenario = between_groups(collective, form, count, MEMORY_DEVICE);
            expect_plain(&scenario, path);
        }
        for (int i = 0; i < 2; i++) {
            const collective_t rooted[] = {BCAST, GATHER};
            scenario_t scenario = scenario_plain(rooted[i], form, LONG, MEMORY_DEVICE);
            scenario_set_rank_memory(&scenario, scenario.root, MEMORY_PAGEABLE);
            expect_plain(&scenario, world_rank() == scenario.root ? PATH_HOST : path);
        }
    }
}

/* Whether a call with blocks of so many bytes is staged, in each form. Rank 0 has host buffers. */
static void expect_beside_host(collective_t collective, size_t bytes, bool blocking, bool others)
{
    for (form_t form = 0; form < FORMS; form++) {
        const bool staged = form == BLOCKING ? blocking : others;
        const path_t path = staged ? PATH_STAGED : movement_path(MEMORY_DEVICE);
        scenario_t scenario = scenario_plain(collective, form, bytes / sizeof(int), MEMORY_DEVICE);
        scenario_set_rank_memory(&scenario, 0, MEMORY_PAGEABLE);
        expect_plain(&scenario, world_rank() == 0 ? PATH_HOST : path);
    }
}

/* It must be the job's first test, as a rank learns from a direct call that it shares its GPU. */
void test_beside_host(void)
{
    const size_t pair = 12 << 10;
    const size_t scatter = 32 << 10;
    const size_t in_turns = 1152 << 10;
    const bool turns = site_of_world().takes_turns[1];

    expect_beside_host(BCAST, sizeof(int), false, false);
    expect_beside_host(ALLTOALL, pair, true, true);
    expect_beside_host(ALLTOALL, pair + sizeof(int), false, false);
    expect_beside_host(ALLGATHER, pair + sizeof(int), true, false);
    expect_beside_host(SCATTER, scatter, false, false);
    expect_beside_host(SCATTER, scatter + sizeof(int), true, true);

    const scenario_t direct = scenario_plain(ALLREDUCE, PERSISTENT, LONG, MEMORY_DEVICE);
    watch(&direct, PATH_SET(PATH_ZERO_COPY));
    expect_beside_host(GATHER, in_turns, turns, turns);
    expect_beside_host(BCAST, in_turns + sizeof(int), false, false);
    expect_beside_host(SCATTER, in_turns + sizeof(int), true, true);
    for (size_t count = in_turns / sizeof(int), past = 0; past <= 1; past++) {
        const scenario_t scenario = between_groups(ALLTOALL, BLOCKING, count + past, MEMORY_DEVICE);
        expect_plain(&scenario, turns && !past ? PATH_STAGED : movement_path(MEMORY_DEVICE));
    }
    const scenario_t managed = between_groups(ALLTOALL, BLOCKING, SHORT, MEMORY_MANAGED);
    watch(&managed, PATH_SET(movement_path(MEMORY_MANAGED)));
}

/* A kernel packs into pinned or into device memory. So the job must have pinned nothing so far. */
static void expect_packed(const scenario_t *scenario)
{
    const path_t path = movement_path(MEMORY_DEVICE);
    const work_t work = watch(scenario, PATH_SET(path));
    if (path == PATH_STOCK) {
        CHECK(work.host_copies == 0 && spy.pinned_regions == 0);
        CHECK(world_total(work.kernels) > 0 && world_total(spy.device_bytes) > 0);
    } else {
        CHECK(spy.pinned_regions > 0);
    }
}

void test_derived_types(void)
{
    static const shape_t shapes[] = {SHAPE_VECTOR, SHAPE_SUBARRAY, SHAPE_INDEXED};
    static const collective_t collectives[] = {ALLTOALL, ALLTOALLV, ALLTOALLW};
    for (int i = 0; i < LENGTH(collectives) * FORMS; i++) {
        scenario_t scenario =
            between_groups(collectives[i / FORMS], i % FORMS, i % 2 ? LONG : SHORT, MEMORY_DEVICE);
        set_shape(&scenario, shapes[(i + i / FORMS) % LENGTH(shapes)]);
        expect_packed(&scenario);
    }
}

/* Across nodes, on a line whose buffers have no room for the blocks of MPI_PROC_NULL. */
void test_faces(void)
{
    CHECK(site_of_world().nodes > 1);
    for (collective_t collective = ALLGATHER; collective <= ALLTOALLW; collective++) {
        for (form_t form = 0; form < FORMS; form++) {
            scenario_t scenario =
                scenario_plain(collective, form, form % 2 ? SHORT : LONG, MEMORY_DEVICE);
            scenario.topology = CARTESIAN;
            scenario.grid = (grid_t){.dimensions = 1, .sizes = {world_size()}, .tight = true};
            scenario.full_blocks = true;
            expect_plain(&scenario, movement_path(MEMORY_DEVICE));
            set_shape(&scenario, SHAPE_SUBARRAY);
            expect_packed(&scenario);
        }
    }
}

/* With a coll_gpu_bank_size of BANK_BYTES, which holds one packed buffer, and no longer one. */
void test_past_the_bank(void)
{
    const bool root = world_rank() == 0;
    for (form_t form = 0; form < FORMS; form++) {
        scenario_t scenario = scenario_plain(BCAST, form, BANK_BYTES / sizeof(int), MEMORY_DEVICE);
        /* Unlike a vector, no such type is drawn as one run of bytes. */
        scenario.placements[1][SEND].shape = SHAPE_NEGATIVE_EXTENT;
        scenario.placements[1][RECEIVE].shape = SHAPE_NEGATIVE_EXTENT;
        scenario_set_rank_memory(&scenario, 0, MEMORY_PAGEABLE);
        /* A shorter one before it leaves its room behind. */
        scenario.count /= 2;
        watch(&scenario, PATH_SET(root ? PATH_HOST : PATH_STOCK));
        scenario.count *= 2;
        watch(&scenario, PATH_SET(root ? PATH_HOST : PATH_STOCK));
        scenario.count++;
        watch(&scenario, PATH_SET(root ? PATH_HOST : PATH_STAGED));
        CHECK(root || (spy.most_device_bytes == BANK_BYTES && spy.pinned_regions > 0));
    }
}

void test_kinds_of_memory(void)
{
    for (memory_t memory = 0; memory <= MEMORY_MANAGED; memory++) {
        const scenario_t scenario = between_groups(ALLTOALL, memory % FORMS, LONG, memory);
        const path_t path = movement_path(memory);

        /* Which other kinds Open MPI's datatype engine knows for device memory depends on its
         * release. */
        watch(&scenario, memory != MEMORY_DEVICE && path == PATH_STOCK
                             ? paths_for_movement(PATH_STAGED)
                             : PATH_SET(path));
    }
}

/* On three ranks. ob1 copies a long message from the host to its own rank with the CPU. */
void test_self_edges(void)
{
    for (int i = 0; i < 2 * FORMS; i++) {
        scenario_t scenario = scenario_plain(ALLTOALL, i / 2, LONG, MEMORY_DEVICE);
        neighbors_connect(&scenario, DIST_GRAPH, "00 11 22 01 12 20");
        for (int rank = 0; rank < scenario.ranks; rank++) {
            scenario.placements[rank][i % 2].memory = rank == 0 ? MEMORY_PAGEABLE : MEMORY_PINNED;
        }
        /* A pinned buffer lets the other pass only if it is the one that receives. */
        watch(&scenario,
              PATH_SET(i % 2 == RECEIVE && world_rank() > 0 ? movement_path(MEMORY_DEVICE)
                                                            : PATH_STAGED));
    }
}

/* Open MPI reads such a buffer with the CPU when it copies a rank's own block. */
void test_packed_type(void)
{
    int value = world_rank() == 0 ? 7 : 0;
    CUdeviceptr device;

    check_case("a bcast of MPI_PACKED from the host");
    CHECK_CUDA(cuMemAlloc(&device, sizeof value));

    const path_counts_t before = paths_read();
    CHECK_MPI(MPI_Bcast(world_rank() == 0 ? &value : (void *)device, sizeof value, MPI_PACKED, 0,
                        MPI_COMM_WORLD));
    paths_expect_one(&before, PATH_SET(world_rank() == 0 ? PATH_HOST : PATH_STAGED));
    if (world_rank() > 0) {
        CHECK_CUDA(cuMemcpyDtoH(&value, device, sizeof value));
    }
    CHECK(value == 7);
    CHECK_CUDA(cuMemFree(device));
}

/* Stock code would read device memory with the CPU. */
void test_reductions(void)
{
    for (form_t form = 0; form < FORMS; form++) {
        scenario_t scenario = between_groups(ALLREDUCE, form, SHORT, MEMORY_DEVICE);
        expect_plain(&scenario, PATH_STAGED);
        scenario = scenario_plain(REDUCE, form, LONG, MEMORY_DEVICE);
        scenario_set_rank_memory(&scenario, 1, MEMORY_PAGEABLE);
        expect_plain(&scenario, world_rank() == 1 ? PATH_HOST : PATH_STAGED);
        scenario = between_groups(ALLREDUCE, form, LONG_MANAGED, MEMORY_MANAGED);
        watch(&scenario, PATH_SET(form == BLOCKING ? PATH_STAGED : movement_path(MEMORY_MANAGED)));
    }
}

enum {
    GAP = 2 << 20 /* bytes from a buffer's base to its one int */
};

static CUdeviceptr start_of_pinned(const void *address)
{
    CUdeviceptr start = 0;
    CHECK_CUDA(
        cuPointerGetAttribute(&start, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, (CUdeviceptr)address));
    return start;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): MPI_User_function */
static void add_past_gap(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)count, (void)type;
    CHECK(start_of_pinned(in) == start_of_pinned((char *)in + GAP));
    ((int *)inout)[GAP / sizeof(int)] += ((const int *)in)[GAP / sizeof(int)];
}

/* A base outside the host copy may lie in device memory, and Open MPI then copies from there. */
void test_base_inside(void)
{
    MPI_Datatype type;
    MPI_Op op;
    CUdeviceptr device;
    int sum = 0;

    check_case("a user op on data that lies far from its base");
    CHECK_MPI(MPI_Type_create_hindexed_block(1, 1, &(MPI_Aint){GAP}, MPI_INT, &type));
    CHECK_MPI(MPI_Type_commit(&type));
    CHECK_MPI(MPI_Op_create(add_past_gap, 1, &op));
    CHECK_CUDA(cuMemAlloc(&device, GAP + 2 * sizeof(int)));
    CHECK_CUDA(cuMemsetD32(device + GAP, 21, 2));

    const path_counts_t before = paths_read();
    CHECK_MPI(MPI_Reduce_local((void *)device, (int *)device + 1, 1, type, op));
    paths_expect_one(&before, PATH_SET(PATH_STAGED));
    CHECK_CUDA(cuMemcpyDtoH(&sum, device + GAP + sizeof(int), sizeof sum));
    CHECK(sum == 42);
    CHECK_CUDA(cuMemFree(device));
    CHECK_MPI(MPI_Op_free(&op));
    CHECK_MPI(MPI_Type_free(&type));
}
