/*
 * Runs plans on the toy machine of a model. Each rank has its own space, and staging memory.
 *
 * The executors of a stage run at once, and so do the moves that no fence parts, and all the bytes
 * of a move. The interpreter takes them in one order, and fails where another order could give
 * another result: where two of them touch the same byte and one writes it.
 */
#ifndef TESTS_UNIT_INTERPRETER_H
#define TESTS_UNIT_INTERPRETER_H

#include "tests/unit/model.h"

/* A byte of the toy machine. Its value is wide, so that no wrong one matches by chance. */
typedef struct cell {
    uint32_t value;
    uint32_t read_at; /* by the interpreter's clock */
    uint32_t written_at;
    uint8_t reads;
    uint8_t writes;
    uint8_t writer;  /* the `id` of an executor */
    bool in_message; /* nothing else may write it */
} cell_t;

/* Its plan is lowered: no move is sliced. */
typedef struct executor {
    const coll_gpu_plan_t *plan;
    int id;             /* by which messages name it */
    const int *rank_of; /* the model's rank, by the plan's; NULL if they are the same */
    int first_late;     /* the stage that awaits the earlier sends, and posts the other receives */
} executor_t;

/* The model must be described, and must last until the interpreter is closed. */
void interpreter_open(const model_t *subject, uint64_t bytes_of_staging);
void interpreter_close(void);

/* The moves of all the executors, and then their messages, each of which must have one match. */
void interpreter_run_stage(const executor_t *executors, int count, int stage);

/* `ref` names one of the model's ranks. */
const cell_t *interpreter_cells(coll_gpu_ref_t ref, uint64_t bytes);
void interpreter_clear_staging(int rank);

/*
 * Every target has what MPI says, after at most so many writes, and nothing else was written. A sum
 * takes the ranks of each group in order, and then the groups, which are numbered in the order of
 * their lowest ranks. `group_of` is by rank, or NULL for one group.
 */
void interpreter_check_result(const int *group_of, int most_writes);
/* The same where those groups are nodes: summed in even runs, level by level. */
void interpreter_check_tree(const int *node_of, const int widest[2], int most_writes);

#endif
