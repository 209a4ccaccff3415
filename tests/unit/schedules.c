/*
 * The moves of particular plans: fences, swaps, transpositions, and what sets each schedule apart.
 */
#include "coll_gpu/call/collective.h"
#include "tests/unit/planner.h"

#include <string.h>

/* The move that would have carried the fence is empty, so the next one must. */
static void test_fence(coll_gpu_bin_t bin)
{
    algorithm = &coll_gpu_reduce_scatter.algorithms[bin];
    CASE("reduce_scatter in place, with counts 4, 0, 3, 2, in bin %d", bin);
    model = (model_t){.subject = {&coll_gpu_reduce_scatter, REDUCE_SCATTER, true},
                      .size = 4,
                      .in_place = true,
                      .bytes = {{4, 0, 3, 2}}};
    partition_by_rank();
    model_describe(&model);
    for (int partition = 0; partition < model.partitions; partition++) {
        build(partition, false);
        EXPECT(plan.moves == 3 && plan.move[0].bytes == 4);
        EXPECT(!plan.move[0].fenced && plan.move[1].fenced && !plan.move[2].fenced);
    }
    model_release(&model);
}

static void test_swaps_are_shared(int size)
{
    algorithm = &coll_gpu_alltoall.algorithms[COLL_GPU_LARGE];
    CASE("alltoall in place on %d GPUs", size);
    model =
        (model_t){.subject = {&coll_gpu_alltoall, ALLTOALL, false}, .size = size, .in_place = true};
    for (int i = 0; i < size * size; i++) {
        model.bytes[i / size][i % size] = 1;
    }
    partition_by_rank();
    model_describe(&model);
    for (int partition = 0; partition < size; partition++) {
        int swaps = 0;

        build(partition, false);
        for (size_t m = 0; m < plan.moves; m++) {
            swaps += plan.move[m].shape == COLL_GPU_CHAIN;
        }
        EXPECT(abs(2 * swaps - (size - 1)) <= 1);
    }
    model_release(&model);
}

/* Whether the plan of an alltoall of whole words is one transposition, after `spoil` on a rank. */
static bool transposes(int spoil, int rank)
{
    enum {
        SIZE = 3
    };

    algorithm = &coll_gpu_alltoall.algorithms[COLL_GPU_SMALL];
    CASE("alltoall with flaw %d on rank %d", spoil, rank);
    model = (model_t){.subject = {&coll_gpu_alltoall, ALLTOALL, false}, .size = SIZE};
    for (int i = 0; i < SIZE * SIZE; i++) {
        model.bytes[i / SIZE][i % SIZE] = COLL_GPU_WIDEST;
    }
    model_describe(&model);
    for (int i = 0; i < SIZE * COLL_GPU_SIDES; i++) {
        model.layout[i % SIZE]->block[0][i / SIZE].address = (uint64_t)i * SIZE * COLL_GPU_WIDEST;
    }
    coll_gpu_buffer_layout_t *layout = model.layout[rank];
    plan.may_transpose = spoil != 1;
    layout->in_place = spoil == 2;
    layout->block[0][COLL_GPU_TARGET].address += spoil == 3 ? 8 : 0;
    layout->block[0][COLL_GPU_SOURCE].pattern.levels = spoil == 4;
    layout->side[COLL_GPU_TARGET].step *= spoil == 5 ? 2 : 1;
    layout->block[0][COLL_GPU_TARGET].bytes *= spoil == 6 ? 2 : 1;
    build(0, false);
    plan.may_transpose = false;
    EXPECT(plan.mismatched == (spoil == 6));
    model_release(&model);
    return plan.moves == 1 && plan.move[0].shape == COLL_GPU_TRANSPOSE &&
           plan.refs == 2 * (size_t)SIZE;
}

static void test_transposition(void)
{
    algorithm = &coll_gpu_alltoall.algorithms[COLL_GPU_SMALL];
    CASE("the result of a transposition");
    model = (model_t){.subject = {&coll_gpu_alltoall, ALLTOALL, false}, .size = 3, .partitions = 1};
    for (int i = 0; i < model.size * model.size; i++) {
        model.bytes[i / model.size][i % model.size] = COLL_GPU_WIDEST;
    }
    model_describe(&model);
    plan.may_transpose = true;
    build(0, false);
    plan.may_transpose = false;
    EXPECT(plan.moves == 1 && plan.move[0].shape == COLL_GPU_TRANSPOSE);
    interpreter_open(&model, 0);
    interpreter_run_stage(&(executor_t){.plan = &plan}, 1, 0);
    interpreter_check_result(NULL, 1);
    interpreter_close();
    model_release(&model);
}

static void test_mismatched_sources(coll_gpu_bin_t bin)
{
    algorithm = &coll_gpu_allreduce.algorithms[bin];
    CASE("allreduce with counts 4, 4, 0, 5, in bin %d", bin);
    model = (model_t){.subject = {&coll_gpu_allreduce, ALLREDUCE, false},
                      .size = 4,
                      .bytes = {{4}, {4}, {0}, {5}}};
    model_describe(&model);
    build(0, false);
    EXPECT(plan.mismatched);
    EXPECT(plan.mismatch[0].rank == 0 && plan.mismatch[0].side == COLL_GPU_SOURCE);
    EXPECT(plan.mismatch[1].rank == 2 && plan.mismatch[1].side == COLL_GPU_SOURCE);
    model_release(&model);
}

/* Builds a rooted plan for 6 ranks, on the GPUs 0, 0, 1, 1, 1, 0, with root 1. */
static void build_for_six(subject_t subject, const char *name, int partition)
{
    for (algorithm = subject.collective->algorithms; strcmp(algorithm->name, name) != 0;) {
        algorithm++;
    }
    CASE("%s %s, partition %d", name, coll_gpu_collective_name(subject.collective->id), partition);
    model_release(&model);
    model = (model_t){.subject = subject,
                      .size = 6,
                      .root = 1,
                      .partitions = 2,
                      .partition_of = {0, 0, 1, 1, 1, 0}};
    for (int i = 0; i < model.size * model.size; i++) {
        model.bytes[i / model.size][i % model.size] = 4;
    }
    model_describe(&model);
    build(partition, false);
}

/* Spells each move as SOURCE>TARGETS in ranks, with | for a fence. */
static void expect_moves(const char *expected)
{
    char text[200] = "";
    char *end = text;

    for (size_t m = 0; m < plan.moves; m++) {
        const coll_gpu_move_t *move = &plan.move[m];
        const coll_gpu_ref_t *ref = &plan.ref[move->first_ref];

        end += sprintf(end, "%s%d>", m == 0 ? "" : move->fenced ? " | " : " ", ref->rank);
        for (int i = 1; i <= move->targets; i++) {
            end += sprintf(end, "%d", ref[i].rank);
        }
    }
    EXPECT(strcmp(text, expected) == 0);
}

static void test_schedules(void)
{
    const subject_t bcast = {&coll_gpu_bcast, BCAST, false};
    const subject_t scatter = {&coll_gpu_scatter, SCATTER, false};

    model = (model_t){0};
    build_for_six(bcast, "small_known", 0);
    expect_moves("1>02345");
    EXPECT(!plan.move[0].sliced);
    build_for_six(bcast, "large_known", 1);
    expect_moves("1>02345");
    EXPECT(plan.move[0].sliced);

    build_for_six(bcast, "small_sequential", 0);
    expect_moves("1>0 1>2 | 0>5 2>34");
    build_for_six(bcast, "large_sequential", 0);
    expect_moves("1>0 | 0>5");
    build_for_six(bcast, "large_sequential", 1);
    expect_moves("1>2 | 2>34");

    plan.holder = 1;
    build_for_six(bcast, "small_unknown", 1);
    expect_moves("1>234");
    plan.holder = 5;
    build_for_six(bcast, "large_unknown", 1);
    expect_moves("5>234");

    build_for_six(scatter, "small_known", 0);
    expect_moves("1>0 1>1 1>2 1>3 1>4 1>5");
    build_for_six(scatter, "small_sequential", 0);
    expect_moves("1>2 1>3 1>4 | 1>0 1>5 | 1>1");
    build_for_six(scatter, "small_unknown", 1);
    expect_moves("1>2 1>3 1>4");
    build_for_six(scatter, "large", 0);
    expect_moves("1>0 1>1 1>5");
    model_release(&model);
}

int main(void)
{
    for (coll_gpu_bin_t bin = 0; bin < COLL_GPU_BINS; bin++) {
        test_fence(bin);
        test_mismatched_sources(bin);
    }
    for (int size = 1; size <= MAX_RANKS; size++) {
        test_swaps_are_shared(size);
    }
    for (int spoil = 0; spoil <= 6; spoil++) {
        EXPECT(transposes(spoil, spoil % 3) == (spoil == 0));
    }
    test_transposition();
    test_schedules();
    coll_gpu_plan_release(&plan);
    return EXIT_SUCCESS;
}
