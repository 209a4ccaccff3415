/*
 * Tells whether a program keeps passing new allocations. Mapping one takes each peer 60
 * microseconds or more, which only a second use repays. Callers hold the engine's lock.
 */
#ifndef COLL_GPU_CHURN_H
#define COLL_GPU_CHURN_H

#include <stdbool.h>
#include <stdint.h>

/* Notes a use. True if it is the allocation's first, and most new ones of late had no second. */
bool coll_gpu_churn_expects_one_use(uint64_t buffer_id);

#endif
