/*
 * What the test's build of the component asks of the program that loads it.
 */
#ifndef TESTS_SCHEDULER_H
#define TESTS_SCHEDULER_H

#include <stdbool.h>

/*
 * Called before a request takes a step, and once more if the step has had to wait. `verifies`
 * says that the GPU is done, and coll_gpu_verify is about to look. True stops the communicator.
 */
bool scheduler_at_step(bool verifies);

#endif
