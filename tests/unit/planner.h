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
static const coll_gpu_party_t *parties[MAX_RANKS];

static inline void build(int share, bool pulling)
{
    for (int rank = 0; rank < model.size; rank++) {
        parties[rank] = model.party[rank];
    }
    plan.size = model.size;
    plan.root = model.root;
    plan.share = share;
    plan.pulling = pulling;
    plan.reduces = model.subject.family >= ALLREDUCE;
    plan.share_of = model.share_of;
    plan.gpu_of = model.share_of;
    plan.party = parties;
    coll_gpu_plan_clear(&plan);
    algorithm->plan(&plan);
    EXPECT(!plan.out_of_memory);
}

static inline void share_by_rank(void)
{
    model.shares = model.size;
    for (int rank = 0; rank < model.size; rank++) {
        model.share_of[rank] = rank;
    }
}

#endif
