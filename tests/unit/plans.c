/*
 * Runs every executor's plan of every collective in the interpreter, and holds the result against
 * the model. It also checks which executor writes each byte, and that none is read twice.
 */
#include "coll_gpu/util.h"
#include "tests/mpi/random.h"
#include "tests/unit/planner.h"

#define SEEDS 200
#define UNIT 2 /* bytes */

static coll_gpu_rounds_t rounds;

static int slice_owner(uint64_t byte)
{
    uint64_t units = coll_gpu_divide_up(rounds.window / UNIT, rounds.partitions);

    return (int)(byte / (units * UNIT));
}

/* How the large algorithms divide their work. */
static bool may_write(int partition, coll_gpu_ref_t target, uint64_t byte)
{
    bool pulled = partition == model.partition_of[target.rank];
    bool pushed = partition == model.partition_of[target.block];

    if (algorithm->schedule == COLL_GPU_FRUGAL ||
        (plan.by_gpu && !model.subject.collective->sums_in_banks &&
         !coll_gpu_plan_leads(&plan, target.rank))) {
        return pulled;
    }
    switch (model.subject.family) {
    case BCAST:
        return model.partitions == 1 || partition != model.partition_of[model.root] ||
               (plan.by_gpu && pulled);
    case REDUCE:
        return model.partitions == 1 || !pulled;
    case SCATTER:
        return pulled;
    case GATHER:
    case ALLGATHER:
        return pushed;
    case ALLTOALL:
        return pulled || (model.in_place && pushed);
    case REDUCE_SCATTER:
        return model.in_place ? partition == slice_owner(byte) : pulled;
    default:
        return partition == slice_owner(byte) || (plan.by_gpu && pulled);
    }
}

static void check_writers(coll_gpu_bin_t bin, int rank)
{
    coll_gpu_ref_t target = {rank, COLL_GPU_TARGET, 0, 0};
    bool banked = !plan.pulling && model_overwrites_input(&model, rank);

    for (; target.block < model.layout[rank]->side[COLL_GPU_TARGET].blocks; target.block++) {
        uint64_t bytes = coll_gpu_plan_size(&plan, target);
        const cell_t *cell = interpreter_cells(
            banked ? (coll_gpu_ref_t){rank, COLL_GPU_STAGING, 0, 0} : target, bytes);

        for (uint64_t byte = 0; byte < bytes; byte++) {
            EXPECT(plan.pulling
                       ? cell[byte].writer == rank
                       : bin == COLL_GPU_SMALL || may_write(cell[byte].writer, target, byte));
        }
    }
}

static void check_single_reads(int rank, int side)
{
    coll_gpu_ref_t ref = {rank, side, 0, 0};

    for (; ref.block < model.layout[rank]->side[side].blocks; ref.block++) {
        uint64_t bytes = coll_gpu_plan_size(&plan, ref);
        const cell_t *cell = interpreter_cells(ref, bytes);

        for (uint64_t byte = 0; byte < bytes; byte++) {
            EXPECT(cell[byte].reads <= 1);
        }
    }
}

static void check_moves(coll_gpu_bin_t bin)
{
    for (size_t m = 0; m < plan.moves; m++) {
        const coll_gpu_move_t *move = &plan.move[m];

        EXPECT(move->bytes > 0 && move->sources > 0 && move->targets > 0);
        EXPECT(move->stage < rounds.count);
        EXPECT(bin == COLL_GPU_LARGE || !move->sliced);
        EXPECT(!move->fenced || algorithm->schedule == COLL_GPU_FRUGAL ||
               (model.subject.family == REDUCE_SCATTER && model.in_place));
        EXPECT(!plan.pulling || (move->targets == 1 && !move->sliced));
    }
}

/* Whichever GPU runs a small plan runs it alone, and must do everything. */
static void test_result(coll_gpu_bin_t bin, bool pulling, uint64_t *random)
{
    rounds = whole_window(bin == COLL_GPU_SMALL && !pulling ? 1 : model.partitions, UNIT);
    bank_what_must_be(&rounds, pulling);
    for (int partition = 0; partition < model.partitions; partition++) {
        build(partition, pulling);
        check_moves(bin);
    }
    run_rounds(&rounds, random_below(random, model.partitions), pulling);
    /* In an allreduce, a GPU's own sum waits in its leader's target. */
    interpreter_check_result(plan.by_gpu ? model.partition_of : NULL,
                             plan.by_gpu && model.subject.family == ALLREDUCE ? 2 : 1);
    for (int rank = 0; rank < model.size; rank++) {
        check_writers(bin, rank);
        if (!plan.by_gpu && algorithm->schedule != COLL_GPU_FRUGAL) {
            check_single_reads(rank, COLL_GPU_SOURCE);
            check_single_reads(rank, COLL_GPU_TARGET);
        }
    }
    interpreter_close();
}

/* One rank expects a byte too many. Every executor must say so, whether the move is its or not. */
static void test_mismatch(bool pulling, uint64_t *random)
{
    int rank = random_below(random, model.size);
    const coll_gpu_side_t *side = &model.layout[rank]->side[COLL_GPU_TARGET];

    if (side->blocks == 0) {
        return;
    }
    int row = side->uniform ? 0 : random_below(random, side->blocks);
    uint64_t sent = model.layout[rank]->block[row][COLL_GPU_TARGET].bytes++;

    for (int partition = 0; partition < model.partitions; partition++) {
        build(partition, pulling);

        coll_gpu_ref_t from = plan.mismatch[0];
        coll_gpu_ref_t to = plan.mismatch[1];
        EXPECT(plan.mismatched);
        EXPECT((from.side == COLL_GPU_SOURCE || algorithm->schedule == COLL_GPU_FRUGAL) &&
               coll_gpu_plan_size(&plan, from) == sent);
        EXPECT(to.side == COLL_GPU_TARGET && to.rank == rank && (side->uniform || to.block == row));
    }
    model.layout[rank]->block[row][COLL_GPU_TARGET].bytes = sent;
}

static void test_seeded(subject_t subject, int seed, coll_gpu_bin_t bin, bool pulling)
{
    uint64_t random = random_at(subject.collective->id, seed);

    model_draw(&model, subject, &random);
    if (pulling) {
        partition_by_rank();
    }
    CASE("%s %s%s%s, seed %d, %d ranks, root %d, %d partitions", algorithm->name,
         coll_gpu_collective_name(subject.collective->id), model.in_place ? " in place" : "",
         pulling ? ", pulling" : "", seed, model.size, model.root, model.partitions);
    model_describe(&model);
    test_result(bin, pulling, &random);
    test_mismatch(pulling, &random);
    if (may_go_by_gpu()) {
        plan.by_gpu = true;
        test_result(bin, pulling, &random);
        if (subject.collective->sums_in_banks) {
            test_mismatch(pulling, &random);
        }
        plan.by_gpu = false;
    }
    model_release(&model);
}

static void test_subject(subject_t subject)
{
    for (algorithm = subject.collective->algorithms; algorithm->name != NULL; algorithm++) {
        bool whole = algorithm->plan != NULL && algorithm->schedule != COLL_GPU_PAIRWISE;

        for (int seed = 0; whole && seed < SEEDS; seed++) {
            test_seeded(subject, seed, algorithm->bin, false);
            if (subject.family != REDUCE_LOCAL) {
                test_seeded(subject, seed, algorithm->bin, true);
            }
        }
    }
}

int main(void)
{
    for (const subject_t *subject = subjects; subject->collective != NULL; subject++) {
        test_subject(*subject);
    }
    coll_gpu_plan_release(&plan);
    return EXIT_SUCCESS;
}
