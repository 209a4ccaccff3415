/*
 * The call, the algorithm and the plan that a test of one node's plans is looking at.
 */
#ifndef TESTS_UNIT_PLANNER_H
#define TESTS_UNIT_PLANNER_H

#include "coll_gpu/plan/lower.h"
#include "tests/unit/expect.h"
#include "tests/unit/interpreter.h"

extern model_t model;
extern const coll_gpu_algorithm_t *algorithm;
extern coll_gpu_plan_t plan; /* reused, as the engine does */

void build(int partition, bool pulling);
void partition_by_rank(void);
/* Whether several GPUs are shared, the algorithm has stages for that, and nothing must be banked.
 */
bool may_go_by_gpu(void);

/* Rounds of one window, with no banks yet. The model is described. */
coll_gpu_rounds_t whole_window(int partitions, uint64_t unit);
/* Sends a side through the rank's bank, if it has any bytes. */
void bank_side(coll_gpu_rounds_t *rounds, int rank, int side);
/* Banks what a rank must bank even if peers can map its memory; or, to pull, all sources. */
void bank_what_must_be(coll_gpu_rounds_t *rounds, bool pulling);

/*
 * Opens the interpreter, and takes the call through its rounds in the order of the direct protocol.
 * The executors have the partitions from `first` on, in a ring, and each has its own as its id.
 */
void run_rounds(const coll_gpu_rounds_t *rounds, int first, bool pulling);

#endif
