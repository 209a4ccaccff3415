/* Calls that a draw seldom makes, or only by chance. */
#include "concurrent.h"

#include "tests/mpi/model.h"

static void set_shapes(scenario_t *scenario, shape_t send, shape_t receive)
{
    for (int rank = 0; rank < scenario->ranks; rank++) {
        scenario->placements[rank][SEND].shape = send;
        scenario->placements[rank][RECEIVE].shape = receive;
    }
}

/* Each half of a channel is filled several times. A real GPU uses more of it than the simulator. */
void test_windows(void)
{
    int multiprocessors;

    CHECK_CUDA(cuDeviceGetAttribute(&multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 0));
    for (collective_t collective = BCAST; collective <= EXSCAN; collective++) {
        scenario_t scenario = pooled_call(collective, multiprocessors > 16 ? 4 * LONG : LONG);

        scenario.root = (int)collective % world_size();
        while (model_paths(&scenario, 0) & PATH_SET(PATH_UNCOUNTED)) {
            scenario.seed++; /* it drew only empty blocks */
        }
        scenario.placements[1][SEND].offset = scenario.placements[2][RECEIVE].offset = 4;
        run_concurrently(&scenario, MPI_COMM_WORLD);
        scenario.in_place = true;
        if (collective != BCAST && collective != REDUCE_SCATTER) {
            run_concurrently(&scenario, MPI_COMM_WORLD);
        }
    }
}

/* On 9 ranks. The first call has moves for several batches, and the others have a fence. */
void test_rounds(void)
{
    scenario_t scenario = pooled_call(ALLTOALLV, 1200);

    scenario.granule = 12;
    scenario.in_place = scenario.full_blocks = true;
    set_shapes(&scenario, SHAPE_SUBARRAY, SHAPE_VECTOR);
    run_concurrently(&scenario, MPI_COMM_WORLD);
    CHECK(spy.kernels > 1);

    for (collective_t collective = REDUCE_SCATTER; collective <= REDUCE_SCATTER_BLOCK;
         collective++) {
        scenario = pooled_call(collective, LONG / 8);
        scenario.in_place = scenario.full_blocks = true;
        run_concurrently(&scenario, MPI_COMM_WORLD);
        CHECK(spy.kernels > 1);
    }
}

static bool has_bytes(const scenario_t *scenario, int rank)
{
    const direction_t direction = scenario->collective == GATHERV ? SEND : RECEIVE;

    return rank == scenario->root || model_side(scenario, rank, direction).blocks[0].count > 0;
}

static bool is_only_empty_rank(const scenario_t *scenario, int empty)
{
    bool only = true;
    for (int rank = 0; rank < scenario->ranks; rank++) {
        only &= has_bytes(scenario, rank) == (rank != empty);
    }
    return only;
}

/* Such a rank has no kernel, so the others' places in the channels differ from their ranks. */
void test_empty_ranks(void)
{
    for (int i = 0; i < 2 * world_size(); i++) {
        scenario_t scenario = pooled_call(i % 2 ? GATHERV : SCATTERV, i % 3 ? SHORT : LONG);
        const int empty = i / 2;

        scenario.root = (empty + 1) % world_size();
        while (!is_only_empty_rank(&scenario, empty)) {
            scenario.seed++;
        }
        run_concurrently(&scenario, MPI_COMM_WORLD);
        CHECK((spy.kernels == 0) == (world_rank() == empty));
    }
}

/* Each kernel in one shot and in two, with padded elements among them; and each derived type. */
void test_types(void)
{
    for (const element_t *element = elements; element < elements + element_count; element++) {
        for (op_t op = 0; op < OP_USER && !element_is_long_double(element); op++) {
            scenario_t scenario = pooled_call(ALLREDUCE, 0);

            scenario.element = element;
            scenario.op = op;
            for (size_t bytes = 500; bytes <= 5000 && element_allows(element, op); bytes *= 10) {
                scenario.count = bytes / element->extent | 1;
                run_concurrently(&scenario, MPI_COMM_WORLD);
            }
        }
    }
    for (shape_t shape = 0; shape < SHAPE_BOTTOM; shape++) {
        scenario_t scenario = pooled_call(shape % 2 ? ALLGATHER : ALLTOALL, 60000);

        scenario.granule = 12;
        set_shapes(&scenario, shape, SHAPE_STRUCT - shape);
        run_concurrently(&scenario, MPI_COMM_WORLD);
    }
}

/* The last rank's blocks are shorter. All get an error, and the communicator stays on the path. */
void test_mismatches(void)
{
    static const collective_t collectives[] = {ALLREDUCE, BCAST, ALLTOALL, GATHER};
    const bool odd = world_rank() == world_size() - 1;

    for (int i = 0; i < 2 * LENGTH(collectives); i++) {
        const scenario_t usual = pooled_call(collectives[i / 2], i % 2 ? LONG : SHORT);
        scenario_t own = usual;

        /* A receive may be longer than what is sent. */
        own.count -= own.collective == GATHER ? !odd : odd;
        check_case("ranks that disagree on the size of a %s", scenario_describe(&own));
        trial_t *trial = trial_create(&own, MPI_COMM_WORLD, world_rank());
        trial_load(trial);
        CHECK(trial_try(trial) != MPI_SUCCESS);
        argument_forget_result(&trial->receive);
        trial_verify(trial);
        trial_destroy(trial);
        run_concurrently(&usual, MPI_COMM_WORLD);
    }
}
