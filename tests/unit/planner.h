/*
 * The call, the algorithm and the plan that a test of plans is looking at.
 */
#ifndef TESTS_UNIT_PLANNER_H
#define TESTS_UNIT_PLANNER_H

#include "tests/unit/expect.h"
#include "tests/unit/model.h"

static model_t model;
static const coll_gpu_algorithm_t *algorithm;
static coll_gpu_plan_t plan; /* reused, as the engine does */
static const coll_gpu_buffer_layout_t *layouts[MAX_RANKS];

static inline void build(int partition, bool pulling)
{
    for (int rank = 0; rank < model.size; rank++) {
        layouts[rank] = model.layout[rank];
    }
    plan.size = model.size;
    plan.root = model.root;
    plan.partition = partition;
    plan.pulling = pulling;
    plan.reduces = model.subject.family >= ALLREDUCE;
    plan.partition_of = model.partition_of;
    plan.gpu_of = model.partition_of;
    plan.layout = layouts;
    coll_gpu_plan_clear(&plan);
    algorithm->plan(&plan);
    EXPECT(!plan.out_of_memory);
}

static inline void partition_by_rank(void)
{
    model.partitions = model.size;
    for (int rank = 0; rank < model.size; rank++) {
        model.partition_of[rank] = rank;
    }
}

#endif
