/*
 * Lowers every algorithm's plans into rounds of seeded windows, through seeded banks, and holds the
 * result against the model. Then it spells out the moves of particular rounds.
 */
#include "coll_gpu/call/collective.h"
#include "coll_gpu/util.h"
#include "tests/mpi/random.h"
#include "tests/unit/planner.h"

#include <inttypes.h>
#include <string.h>

#define SEEDS 150

/* In place, a rank's two sides are one buffer, which peers can map or cannot. */
static void draw_banks(coll_gpu_rounds_t *rounds, uint64_t *random)
{
    int percent = algorithm->schedule == COLL_GPU_ON_HOST ? 100 : 20 + random_below(random, 100);

    for (int rank = 0; rank < model.size; rank++) {
        bool source = random_percent(random, percent);
        bool target = model.layout[rank]->in_place ? source : random_percent(random, percent);

        if (source) {
            bank_side(rounds, rank, COLL_GPU_SOURCE);
        }
        if (target) {
            bank_side(rounds, rank, COLL_GPU_TARGET);
        }
    }
}

/* Returns its number of rounds through banks. */
static uint64_t test_seeded(subject_t subject, int seed, bool pulling)
{
    uint64_t random = random_at(subject.collective->id, seed);
    bool all_execute = pulling || algorithm->schedule == COLL_GPU_ON_HOST;

    model_draw(&model, subject, &random);
    if (all_execute) {
        partition_by_rank();
    }
    model_describe(&model);

    int partitions = all_execute || algorithm->bin == COLL_GPU_LARGE ? model.partitions : 1;
    coll_gpu_rounds_t rounds = whole_window(partitions, 1 + random_below(&random, 2));
    rounds.window = coll_gpu_min(rounds.window, rounds.unit * (1 + random_below(&random, 5)));
    rounds.count = coll_gpu_divide_up(model.largest, rounds.window);
    rounds.overlap = seed % 2 == 1;
    bank_what_must_be(&rounds, pulling);
    if (!pulling) {
        draw_banks(&rounds, &random);
    }
    CASE("%s %s%s, by %s, seed %d, %d ranks, root %d, %d partitions, window %" PRIu64,
         algorithm->name, coll_gpu_collective_name(subject.collective->id),
         model.in_place ? " in place" : "", pulling ? "pull" : "relay", seed, model.size,
         model.root, partitions, rounds.window);
    run_rounds(&rounds, random_below(&random, model.partitions), pulling);
    interpreter_check_result(NULL, 1);
    interpreter_close();
    model_release(&model);
    return rounds.banked != NULL ? rounds.count : 0;
}

static void test_subject(subject_t subject, bool pulling)
{
    for (algorithm = subject.collective->algorithms; algorithm->name != NULL; algorithm++) {
        uint64_t most_rounds = 0;

        if (algorithm->plan == NULL || algorithm->schedule == COLL_GPU_PAIRWISE) {
            continue;
        }
        for (int seed = 0; seed < SEEDS; seed++) {
            most_rounds = coll_gpu_max(most_rounds, test_seeded(subject, seed, pulling));
        }
        EXPECT(most_rounds >= 4);
    }
}

/* The GPUs' sums use the same windows of their banks again and again. */
static void test_sums_in_banks(subject_t subject)
{
    uint64_t most_windows = 0;

    algorithm = &subject.collective->algorithms[COLL_GPU_LARGE];
    plan.by_gpu = true;
    for (int seed = 0; seed < SEEDS; seed++) {
        uint64_t random = random_at(subject.collective->id, seed);

        CASE("%s by GPU, seed %d", coll_gpu_collective_name(subject.collective->id), seed);
        model_draw(&model, subject, &random);
        model_describe(&model);
        if (may_go_by_gpu()) {
            coll_gpu_rounds_t rounds = whole_window(model.partitions, 2);

            rounds.window = rounds.unit * (1 + random_below(&random, 5));
            rounds.count *= coll_gpu_divide_up(model.largest, rounds.window);
            run_rounds(&rounds, random_below(&random, model.partitions), false);
            interpreter_check_result(model.partition_of, 1);
            interpreter_close();
            most_windows = coll_gpu_max(most_windows, rounds.count / rounds.stages);
        }
        model_release(&model);
    }
    plan.by_gpu = false;
    EXPECT(most_windows >= 4);
}

/* A rank on each GPU, and the first large algorithm. `bytes` has the size of each block. */
static coll_gpu_rounds_t begin(subject_t subject, int size, bool in_place, const uint64_t *bytes,
                               uint64_t window)
{
    CASE("%s on %d ranks", coll_gpu_collective_name(subject.collective->id), size);
    for (algorithm = subject.collective->algorithms; algorithm->bin != COLL_GPU_LARGE;) {
        algorithm++;
    }
    model_release(&model);
    model = (model_t){.subject = subject, .size = size, .root = 1, .in_place = in_place};
    for (int i = 0; i < size * size; i++) {
        model.bytes[i / size][i % size] = bytes[subject.uneven ? i % size : 0];
    }
    partition_by_rank();
    model_describe(&model);

    coll_gpu_rounds_t rounds = whole_window(size, 2);
    rounds.window = window;
    rounds.count = coll_gpu_divide_up(model.largest, window);
    return rounds;
}

/*
 * Spells each move as BYTES:SOURCE>TARGET, with | for a fence, and releases the plan. Of several
 * operands it gives the first. One is RANK, then s or t and the block, or b for the bank, +OFFSET.
 */
static void expect_moves(coll_gpu_plan_t *lowered, const char *expected)
{
    char text[300] = "";
    char *end = text;

    for (size_t m = 0; m < lowered->moves; m++) {
        const coll_gpu_move_t *move = &lowered->move[m];

        end +=
            sprintf(end, "%s%s%" PRIu64, m > 0 ? " " : "", move->fenced ? "| " : "", move->bytes);
        for (int writes = 0; writes <= 1; writes++) {
            coll_gpu_ref_t ref = lowered->ref[move->first_ref + (writes ? move->sources : 0)];

            end += sprintf(end, "%c%d%c", ":>"[writes], ref.rank, "stb"[ref.side]);
            end += ref.side != COLL_GPU_STAGING ? sprintf(end, "%d", ref.block) : 0;
            end += sprintf(end, "+%" PRIu64, ref.offset);
        }
    }
    if (strcmp(text, expected) != 0) {
        fprintf(stderr, "The moves are \"%s\", and not \"%s\".\n", text, expected);
    }
    EXPECT(strcmp(text, expected) == 0);
    coll_gpu_plan_release(lowered);
}

static void expect_round(coll_gpu_rounds_t rounds, int rank, bool pulling, uint64_t round,
                         const char *expected)
{
    coll_gpu_plan_t lowered = {0};

    rounds.rank = rank;
    build(rank, pulling);
    coll_gpu_lower_round(&plan, &rounds, round, &lowered);
    expect_moves(&lowered, expected);
}

static void expect_copies(coll_gpu_rounds_t rounds, int rank, int side, uint64_t round,
                          const char *expected)
{
    coll_gpu_plan_t lowered = {0};

    rounds.rank = rank;
    build(rank, false);
    coll_gpu_lower_bank_copies(&plan, &rounds, side, round, &lowered);
    expect_moves(&lowered, expected);
}

/* A slice is whole units, so the last ones of a window are short or empty. */
static void test_slices(void)
{
    coll_gpu_rounds_t rounds =
        begin((subject_t){&coll_gpu_allreduce, ALLREDUCE, false}, 3, false, (uint64_t[]){15}, 10);

    expect_round(rounds, 0, false, 0, "4:0s0+0>0t0+0");
    expect_round(rounds, 1, false, 0, "4:0s0+4>0t0+4");
    expect_round(rounds, 2, false, 0, "2:0s0+8>0t0+8");
    expect_round(rounds, 0, false, 1, "4:0s0+10>0t0+10");
    expect_round(rounds, 1, false, 1, "1:0s0+14>0t0+14");
    expect_round(rounds, 2, false, 1, "");

    /* The root's GPU is spared. */
    rounds = begin((subject_t){&coll_gpu_bcast, BCAST, false}, 3, false, (uint64_t[]){12}, 12);
    expect_round(rounds, 0, false, 0, "6:1s0+0>0t0+0");
    expect_round(rounds, 1, false, 0, "");
    expect_round(rounds, 2, false, 0, "6:1s0+6>0t0+6");
}

/* A bank has the windows of the sources and then those of the targets, in every round alike. */
static void test_relay(void)
{
    coll_gpu_rounds_t rounds =
        begin((subject_t){&coll_gpu_gather, GATHER, false}, 2, false, (uint64_t[]){7}, 4);

    bank_side(&rounds, 1, COLL_GPU_SOURCE);
    bank_side(&rounds, 1, COLL_GPU_TARGET);
    expect_copies(rounds, 0, COLL_GPU_SOURCE, 1, "");
    expect_copies(rounds, 1, COLL_GPU_SOURCE, 1, "3:1s0+4>1b+0");
    expect_round(rounds, 0, false, 1, "3:0s0+4>1b+4");
    expect_round(rounds, 1, false, 1, "3:1b+0>1b+8");
    expect_copies(rounds, 1, COLL_GPU_TARGET, 1, "3:1b+4>1t0+4 3:1b+8>1t1+4");
    expect_copies(rounds, 1, COLL_GPU_SOURCE, 2, "");
}

/* The root's own block skips its bank, and keeps its window there. */
static void test_kept_block(void)
{
    coll_gpu_rounds_t rounds =
        begin((subject_t){&coll_gpu_scatter, SCATTER, false}, 3, false, (uint64_t[]){7}, 4);

    bank_what_must_be(&rounds, true);
    expect_round(rounds, 2, true, 1, "3:1b+8>2t0+4");
    expect_round(rounds, 1, true, 1, "3:1b+4>1t0+4");
    rounds.kept_block = 1;
    expect_round(rounds, 1, true, 1, "3:1s1+4>1t0+4");
    expect_copies(rounds, 1, COLL_GPU_SOURCE, 1, "3:1s0+4>1b+0 3:1s2+4>1b+8");
}

/* Block 1's move has the fence. Where its slice or its window is empty, the next move must. */
static void test_fence(void)
{
    coll_gpu_rounds_t rounds = begin((subject_t){&coll_gpu_reduce_scatter, REDUCE_SCATTER, true}, 3,
                                     true, (uint64_t[]){12, 2, 10}, 6);

    expect_round(rounds, 0, false, 0, "2:0s0+0>0t0+0 | 2:0s1+0>1t0+0 2:0s2+0>2t0+0");
    expect_round(rounds, 1, false, 0, "2:0s0+2>0t0+2 | 2:0s2+2>2t0+2");
    expect_round(rounds, 0, false, 1, "2:0s0+6>0t0+6 | 2:0s2+6>2t0+6");
    expect_round(rounds, 2, false, 1, "2:0s0+10>0t0+10");
}

static void test_needless(void)
{
    coll_gpu_rounds_t rounds =
        begin((subject_t){&coll_gpu_allreduce, ALLREDUCE, false}, 2, false, (uint64_t[]){5}, 6);

    EXPECT(!coll_gpu_lower_is_needless(&rounds));
    rounds.partitions = 1;
    EXPECT(coll_gpu_lower_is_needless(&rounds));
    expect_round(rounds, 0, false, 0, "5:0s0+0>0t0+0");
    rounds.count = 2;
    EXPECT(!coll_gpu_lower_is_needless(&rounds));
    rounds.count = 1;
    bank_side(&rounds, 1, COLL_GPU_TARGET);
    EXPECT(!coll_gpu_lower_is_needless(&rounds));
}

int main(void)
{
    for (const subject_t *subject = subjects; subject->collective != NULL; subject++) {
        if (subject->family != REDUCE_LOCAL) {
            test_subject(*subject, false);
            test_subject(*subject, true);
        }
        if (subject->collective->sums_in_banks) {
            test_sums_in_banks(*subject);
        }
    }
    model = (model_t){0};
    test_slices();
    test_relay();
    test_kept_block();
    test_fence();
    test_needless();
    model_release(&model);
    coll_gpu_plan_release(&plan);
    return EXIT_SUCCESS;
}
