/*
 * MPI allows only the bitwise ops on MPI_BYTE, and Open MPI takes any. Device memory that comes as
 * bytes holds a type that MPI lacks, so arithmetic on it is refused. bytes.sh looks for the
 * message.
 */
#include "buffers.h"

enum {
    NOBODY = -1
};

static scenario_t byte_scenario(collective_t collective, form_t form, bin_t bin, op_t op,
                                memory_t memory)
{
    scenario_t scenario = scenario_plain(collective, form, bin == SMALL ? 100 : 270000, memory);
    scenario.element = element_of(MPI_BYTE);
    scenario.op = op;
    return scenario;
}

static void run_on_path(const scenario_t *scenario, path_t path)
{
    check_case("%s", scenario_describe(scenario));
    trial_t *trial = trial_create(scenario, MPI_COMM_WORLD, scenario->ranks > 1 ? world_rank() : 0);
    trial_load(trial);
    trial_complete(trial, PATH_SET(path));
    trial_destroy(trial);
}

static void expect_untouched(argument_t *argument)
{
    for (int i = 0; i < argument->side.block_count; i++) {
        argument->side.blocks[i].after.count = 0;
        argument->side.blocks[i].scratch = false;
    }
}

static bool needs_peers(const argument_t *receive)
{
    const content_t *result = &receive->side.blocks[0].after;
    return receive->side.used && result->count > 0 &&
           (result->ranks > 1 || result->first_rank != world_rank());
}

/* A rank on the host runs the stock collective, and can learn only that its result is void. */
static void run_refused(scenario_t scenario, int host_rank)
{
    if (host_rank != NOBODY) {
        scenario_set_rank_memory(&scenario, host_rank, MEMORY_PAGEABLE);
        scenario.root = RANKS - 1;
    }
    check_case("%s", scenario_describe(&scenario));
    trial_t *trial =
        scenario.ranks > 1 ? trial_draft(&scenario) : trial_create(&scenario, MPI_COMM_SELF, 0);
    trial_load(trial);

    const int class = error_class(trial_try(trial));
    if (world_rank() == host_rank) {
        CHECK(class != MPI_SUCCESS || !needs_peers(&trial->receive));
        argument_forget_result(&trial->receive);
    } else {
        CHECK(class == MPI_ERR_OP);
        expect_untouched(&trial->receive);
    }
    trial_verify(trial);
    trial_destroy(trial);
}

static void expect_usable(form_t form, bin_t bin)
{
    const scenario_t sum = scenario_plain(ALLREDUCE, form, bin_count(bin), MEMORY_DEVICE);
    run_on_path(&sum, device_path(bin));
}

/* Every collective meets every form and bin, while the ops take turns. */
static void refuse_everywhere(int host_rank)
{
    static int cases;
    for (collective_t collective = REDUCE; collective <= EXSCAN; collective++) {
        for (form_t form = BLOCKING; form < FORMS; form++) {
            const bin_t bin = (collective + form + (host_rank == 0)) % BINS;
            const op_t op = cases++ % OP_BAND;
            run_refused(byte_scenario(collective, form, bin, op, MEMORY_DEVICE), host_rank);
            expect_usable(form, SMALL);
        }
    }
    for (form_t form = BLOCKING; form < FORMS; form++) {
        expect_usable(form, LARGE);
    }
}

void test_byte_arithmetic(void)
{
    refuse_everywhere(NOBODY);
    run_refused(byte_scenario(ALLREDUCE, BLOCKING, SMALL, OP_SUM, MEMORY_POOL), NOBODY);
    run_refused(byte_scenario(ALLREDUCE, BLOCKING, SMALL, OP_SUM, MEMORY_MANAGED), NOBODY);

    CHECK_MPI(MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN));
    run_refused(byte_scenario(REDUCE_LOCAL, BLOCKING, SMALL, OP_SUM, MEMORY_DEVICE), NOBODY);
}

void test_byte_arithmetic_beside_host(void)
{
    refuse_everywhere(0);
    refuse_everywhere(RANKS - 1);
}

void test_bitwise_bytes(void)
{
    for (collective_t collective = REDUCE; collective <= EXSCAN; collective++) {
        for (form_t form = BLOCKING; form < FORMS; form++) {
            const op_t op = OP_BAND + (collective + form) % 3;
            const scenario_t scenario = byte_scenario(collective, form, SMALL, op, MEMORY_DEVICE);
            run_on_path(&scenario, PATH_ZERO_COPY);
        }
    }
    const scenario_t large = byte_scenario(ALLREDUCE, BLOCKING, LARGE, OP_BXOR, MEMORY_DEVICE);
    run_on_path(&large, PATH_ZERO_COPY);
}

void test_host_bytes(void)
{
    for (memory_t memory = MEMORY_PINNED; memory <= MEMORY_PAGEABLE; memory++) {
        for (form_t form = BLOCKING; form < FORMS; form++) {
            for (collective_t collective = REDUCE; collective <= EXSCAN; collective++) {
                const op_t op = (collective + form) % 2 ? OP_SUM : OP_MAX;
                const scenario_t scenario = byte_scenario(collective, form, SMALL, op, memory);
                run_on_path(&scenario, PATH_HOST);
            }
            const scenario_t large = byte_scenario(ALLREDUCE, form, LARGE, OP_SUM, memory);
            run_on_path(&large, PATH_HOST);
        }
    }
}
