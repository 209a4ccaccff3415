/*
 * Runs every executor's plan of every collective in an interpreter, and holds the result against
 * the model. Within a stage, executors and moves that no fence parts run in a seeded order.
 */
#include "tests/mpi/random.h"
#include "tests/unit/planner.h"

#define SEEDS 200
#define SLICE 2 /* bytes; the executors take slices in turn */

/* A byte of the toy machine. Its value is wide, so that no wrong one matches by chance. */
typedef struct cell {
    uint64_t value;
    int reads;
    int writes;
    int writer; /* a partition */
} cell_t;

static cell_t memory[MAX_RANKS][SPACE];

/* Neither commutative nor associative, so only a fold in rank order comes out right. */
static uint64_t fold(uint64_t left, uint64_t right)
{
    return random_at(left, right);
}

static cell_t *cell_of(coll_gpu_ref_t ref, uint64_t byte)
{
    EXPECT(ref.rank >= 0 && ref.rank < model.size && byte < coll_gpu_plan_size(&plan, ref));
    return &memory[ref.rank]
                  [coll_gpu_buffer_layout_address(layouts[ref.rank], ref.side, ref.block) + byte];
}

static uint64_t first_value(const cell_t *cell)
{
    return random_at(0, (uintptr_t)cell - (uintptr_t)memory);
}

/* A puller reads the banks, which hold the sources as they were before the call. */
static uint64_t load(coll_gpu_ref_t ref, uint64_t byte)
{
    cell_t *cell = cell_of(ref, byte);

    cell->reads++;
    return plan.pulling ? first_value(cell) : cell->value;
}

static void store(coll_gpu_ref_t ref, uint64_t byte, uint64_t value)
{
    cell_t *cell = cell_of(ref, byte);

    *cell = (cell_t){value, cell->reads, cell->writes + 1, plan.partition};
}

static void run_byte(const coll_gpu_move_t *move, uint64_t byte)
{
    const coll_gpu_ref_t *source = &plan.ref[move->first_ref];
    const coll_gpu_ref_t *target = source + move->sources;
    bool copying = model.subject.family < ALLREDUCE;
    uint64_t total = load(source[0], byte);
    int written = 0;

    for (int i = 1; i < move->sources; i++) {
        uint64_t next = load(source[i], byte);

        if (move->shape == COLL_GPU_CHAIN) {
            store(target[written++], byte, total);
        }
        total = copying ? next : fold(total, next);
    }
    while (written < move->targets) {
        store(target[written++], byte, total);
    }
}

static int slice_owner(uint64_t byte)
{
    return (int)(byte / SLICE) % model.partitions;
}

static void run_move(const coll_gpu_move_t *move)
{
    EXPECT(move->bytes > 0 && move->sources > 0 && move->targets > 0);
    EXPECT(move->first_ref + move->sources + move->targets <= plan.refs);
    EXPECT(move->shape == COLL_GPU_FAN || move->sources == move->targets);
    EXPECT(!plan.pulling ||
           ((move->sources == 1 || plan.reduces) && move->targets == 1 && !move->sliced));
    for (uint64_t byte = 0; byte < move->bytes; byte++) {
        if ((int)(byte / SLICE) % coll_gpu_plan_slices(move, model.partitions) ==
            coll_gpu_plan_slice(&plan, move, model.partitions)) {
            run_byte(move, byte);
        }
    }
}

static void run_stage(int stage, uint64_t *random)
{
    size_t refs = 0;

    EXPECT(!plan.mismatched);
    for (size_t first = 0, end = 1; first < plan.moves; first = end++) {
        bool backwards = random_percent(random, 50);

        while (end < plan.moves && !plan.move[end].fenced) {
            end++;
        }
        for (size_t i = first; i < end; i++) {
            const coll_gpu_move_t *move = &plan.move[backwards ? first + end - 1 - i : i];

            if (move->stage == stage) {
                run_move(move);
            }
            refs += move->sources + move->targets;
        }
    }
    EXPECT(refs == plan.refs); /* the executor maps the memory of every ref */
}

/* The ranks of each GPU in order, then the GPUs in the order of their lowest ranks. */
static uint64_t sum_by_gpu(uint64_t byte)
{
    uint64_t total = 0;

    for (int partition = 0; partition < model.partitions; partition++) {
        uint64_t sum = 0;

        for (int rank = 0, terms = 0; rank < model.size; rank++) {
            if (model.partition_of[rank] == partition) {
                uint64_t term = first_value(cell_of((coll_gpu_ref_t){.rank = rank}, byte));

                sum = terms++ > 0 ? fold(sum, term) : term;
            }
        }
        total = partition > 0 ? fold(total, sum) : sum;
    }
    return total;
}

static uint64_t right_value(coll_gpu_ref_t target, uint64_t byte)
{
    if (plan.by_gpu && plan.reduces) {
        return sum_by_gpu(byte);
    }
    origin_t origin = model_origin(&model, target.rank, target.block);
    coll_gpu_ref_t source = {origin.first, COLL_GPU_SOURCE, origin.block, 0};
    uint64_t total = first_value(cell_of(source, byte));

    while (++source.rank < origin.end) {
        total = fold(total, first_value(cell_of(source, byte)));
    }
    return model.subject.family == REDUCE_LOCAL ? fold(total, first_value(cell_of(target, byte)))
                                                : total;
}

/* How the large algorithms divide their work. */
static bool may_write(int partition, coll_gpu_ref_t target, uint64_t byte)
{
    bool pulled = partition == model.partition_of[target.rank];
    bool pushed = partition == model.partition_of[target.block];

    if (algorithm->schedule == COLL_GPU_FRUGAL ||
        (plan.by_gpu && coll_gpu_plan_leader(&plan, target.rank) != target.rank)) {
        return pulled;
    }
    switch (model.subject.family) {
    case BCAST:
        return model.partitions == 1 || partition != model.partition_of[model.root] ||
               (plan.by_gpu && pulled);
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

static void check_rank(coll_gpu_bin_t bin, int rank)
{
    coll_gpu_ref_t target = {rank, COLL_GPU_TARGET, 0, 0};

    for (; target.block < layouts[rank]->side[COLL_GPU_TARGET].blocks; target.block++) {
        for (uint64_t byte = 0; byte < coll_gpu_plan_size(&plan, target); byte++) {
            cell_t *cell = cell_of(target, byte);

            /* A GPU's own sum waits in its leader's target. */
            EXPECT(cell->writes == 1 || (cell->writes == 2 && plan.by_gpu && plan.reduces));
            EXPECT(cell->value == right_value(target, byte));
            EXPECT(plan.pulling ? cell->writer == rank
                                : bin == COLL_GPU_SMALL || may_write(cell->writer, target, byte));
            cell->writes = 0;
        }
    }
    for (int address = 0; address < SPACE; address++) {
        EXPECT(memory[rank][address].writes == 0);
        EXPECT(plan.pulling || plan.by_gpu || algorithm->schedule == COLL_GPU_FRUGAL ||
               memory[rank][address].reads <= 1);
    }
}

/* Whichever GPU runs a small plan runs it alone, and must do everything. */
static void test_result(coll_gpu_bin_t bin, bool pulling, uint64_t *random)
{
    int executors = bin == COLL_GPU_SMALL && !pulling ? 1 : model.partitions;
    int stages = plan.by_gpu ? algorithm->stages : 1;
    int first = random_below(random, model.partitions);

    for (int rank = 0; rank < model.size; rank++) {
        for (int address = 0; address < SPACE; address++) {
            memory[rank][address] = (cell_t){.value = first_value(&memory[rank][address])};
        }
    }
    for (int i = 0; i < stages * executors; i++) {
        build((first + i) % model.partitions, pulling);
        for (size_t m = 0; m < plan.moves; m++) {
            EXPECT(plan.move[m].stage < stages);
            EXPECT(bin == COLL_GPU_LARGE || !plan.move[m].sliced);
            EXPECT(!plan.move[m].fenced || algorithm->schedule == COLL_GPU_FRUGAL ||
                   (model.subject.family == REDUCE_SCATTER && model.in_place));
        }
        run_stage(i / executors, random);
    }
    for (int rank = 0; rank < model.size; rank++) {
        check_rank(bin, rank);
    }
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
    if (algorithm->stages > 0 && model.partitions > 1 && model.partitions < model.size) {
        plan.by_gpu = true;
        test_result(bin, pulling, &random);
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
