#include "tests/unit/planner.h"

#include "coll_gpu/util.h"

#include <string.h>

model_t model;
const coll_gpu_algorithm_t *algorithm;
coll_gpu_plan_t plan;

static const coll_gpu_buffer_layout_t *layouts[MAX_RANKS];
static uint8_t banked[MAX_RANKS][COLL_GPU_SIDES];
static coll_gpu_plan_t lowered[MAX_RANKS];

void build(int partition, bool pulling)
{
    for (int rank = 0; rank < model.size; rank++) {
        layouts[rank] = model.layout[rank];
    }
    plan.size = model.size;
    plan.root = model.root;
    plan.partition = partition;
    plan.alone = algorithm->bin == COLL_GPU_SMALL;
    plan.pulling = pulling;
    plan.reduces = model.subject.family >= ALLREDUCE;
    plan.partition_of = model.partition_of;
    plan.gpu_of = model.partition_of;
    plan.layout = layouts;
    coll_gpu_plan_clear(&plan);
    algorithm->plan(&plan);
    EXPECT(!plan.out_of_memory);
}

bool may_go_by_gpu(void)
{
    bool banks_target = false;

    for (int rank = 0; rank < model.size; rank++) {
        banks_target |= model_overwrites_input(&model, rank);
    }
    return algorithm->stages > 0 && model.partitions > 1 && model.partitions < model.size &&
           !banks_target;
}

void partition_by_rank(void)
{
    model.partitions = model.size;
    for (int rank = 0; rank < model.size; rank++) {
        model.partition_of[rank] = rank;
    }
}

coll_gpu_rounds_t whole_window(int partitions, uint64_t unit)
{
    memset(banked, 0, sizeof banked);
    return (coll_gpu_rounds_t){.count = plan.by_gpu ? algorithm->stages : 1,
                               .stages = algorithm->stages,
                               .window = coll_gpu_round_up(coll_gpu_max(model.largest, 1), unit),
                               .unit = unit,
                               .partitions = partitions,
                               .kept_block = -1};
}

void bank_side(coll_gpu_rounds_t *rounds, int rank, int side)
{
    const coll_gpu_buffer_layout_t *layout = model.layout[rank];

    for (int block = 0; block < layout->side[side].blocks; block++) {
        if (coll_gpu_buffer_layout_size(layout, side, block) > 0) {
            banked[rank][side] = (uint8_t)layout->side[side].blocks;
            rounds->banked = banked;
        }
    }
}

void bank_what_must_be(coll_gpu_rounds_t *rounds, bool pulling)
{
    for (int rank = 0; rank < model.size; rank++) {
        if (pulling) {
            bank_side(rounds, rank, COLL_GPU_SOURCE);
        } else if (model_overwrites_input(&model, rank)) {
            bank_side(rounds, rank, COLL_GPU_TARGET);
        }
    }
}

static coll_gpu_rounds_t as_seen_by(const coll_gpu_rounds_t *rounds, int rank, bool pulling)
{
    coll_gpu_rounds_t own = *rounds;

    own.rank = rank;
    own.kept_block = pulling && rank == model.root ? model_kept_block(&model) : -1;
    return own;
}

/* One launch on each rank takes an earlier round out of its bank, and puts this round in. */
static void run_bank_copies(const coll_gpu_rounds_t *rounds, uint64_t round, bool pulling)
{
    uint64_t lag = rounds->overlap ? 2 : 1;
    executor_t executors[MAX_RANKS];

    for (int rank = 0; rank < model.size; rank++) {
        coll_gpu_rounds_t own = as_seen_by(rounds, rank, pulling);

        coll_gpu_plan_clear(&lowered[rank]);
        if (round >= lag) {
            coll_gpu_lower_bank_copies(&plan, &own, COLL_GPU_TARGET, round - lag, &lowered[rank]);
        }
        coll_gpu_lower_bank_copies(&plan, &own, COLL_GPU_SOURCE, round, &lowered[rank]);
        for (size_t i = 0; i < lowered[rank].refs; i++) {
            EXPECT(lowered[rank].ref[i].rank == rank);
        }
        executors[rank] = (executor_t){&lowered[rank], .id = rank};
    }
    interpreter_run_stage(executors, model.size, 0);
}

/* The executor maps what the algorithm's plan names, before it lowers that. */
static void check_reach(const coll_gpu_rounds_t *own, const coll_gpu_plan_t *round)
{
    bool mapped[MAX_RANKS][COLL_GPU_SPACES] = {0};
    size_t refs = 0;

    for (size_t m = 0; m < plan.moves; m++) {
        refs += plan.move[m].sources + plan.move[m].targets;
    }
    EXPECT(refs == plan.refs && !plan.mismatched);
    for (size_t i = 0; i < plan.refs; i++) {
        mapped[plan.ref[i].rank][coll_gpu_lower_space(own, plan.ref[i])] = true;
    }
    for (size_t i = 0; i < round->refs; i++) {
        coll_gpu_ref_t ref = round->ref[i];

        EXPECT(mapped[ref.rank][ref.side] && ref.offset % own->unit == 0);
        EXPECT(ref.side == COLL_GPU_STAGING || banked[ref.rank][ref.side] == 0 ||
               (ref.rank == own->rank && ref.block == own->kept_block));
    }
}

static void run_round(const coll_gpu_rounds_t *rounds, uint64_t round, int first, bool pulling)
{
    executor_t executors[MAX_RANKS];

    for (int i = 0; i < rounds->partitions; i++) {
        int partition = (first + i) % model.partitions;
        int rank = 0;

        while (model.partition_of[rank] != partition) {
            rank++;
        }
        coll_gpu_rounds_t own = as_seen_by(rounds, rank, pulling);
        build(partition, pulling);
        coll_gpu_plan_clear(&lowered[i]);
        coll_gpu_lower_round(&plan, &own, round, &lowered[i]);
        check_reach(&own, &lowered[i]);
        executors[i] = (executor_t){&lowered[i], .id = partition};
    }
    interpreter_run_stage(executors, rounds->partitions, 0);
}

void run_rounds(const coll_gpu_rounds_t *rounds, int first, bool pulling)
{
    uint64_t windows = plan.by_gpu ? (uint64_t)model.size : 0;

    for (int rank = 0; rank < model.size; rank++) {
        windows =
            coll_gpu_max(windows, banked[rank][COLL_GPU_SOURCE] + banked[rank][COLL_GPU_TARGET]);
    }
    interpreter_open(&model, windows * rounds->window * (rounds->overlap ? 2 : 1));
    build(first, pulling);
    /* Copies that overlap a round may come before it or after it. */
    uint64_t copied = 0;
    for (uint64_t round = 0; round <= rounds->count; round++) {
        bool ahead = rounds->overlap && (round == rounds->count || (round + first) % 3 > 0);

        while (rounds->banked != NULL && copied <= round + ahead) {
            run_bank_copies(rounds, copied++, pulling);
        }
        if (round < rounds->count) {
            run_round(rounds, round, first, pulling);
        }
    }
    for (int i = 0; i < MAX_RANKS; i++) {
        coll_gpu_plan_release(&lowered[i]);
        lowered[i] = (coll_gpu_plan_t){0};
    }
}
