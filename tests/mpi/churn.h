/*
 * Puts the component in either state of coll_gpu_new_buffer_max's rule, as a program would. A
 * process banks a new allocation once the first uses of allocations, less two for each second use,
 * number over CHURN_PATIENCE. That count stays between 0 and twice as many.
 *
 * Both calls are collective over a job of one node, and take turns.
 */
#ifndef TESTS_CHURN_H
#define TESTS_CHURN_H

enum {
    CHURN_PATIENCE = 16
};

/* From here on no new allocation is mapped, so long as none is used twice. */
void churn_begin(void);
/* The count is 0 again. */
void churn_end(void);

#endif
