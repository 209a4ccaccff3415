/* NCCL among all ranks, for comparison. It is loaded at run time, so the build needs none. */
#ifndef EXAMPLE_NCCL_H
#define EXAMPLE_NCCL_H

#include "../tools/bench/nccl_library.h"

extern nccl_library_t nccl;
extern nccl_comm_t nccl_world; /* NULL until it is started */

void start_nccl(const char *library);
void stop_nccl(void);
void check_nccl(int result);

/* Sends doubles to a rank and receives as many, on the examples' stream and within a group. */
void swap_with(int peer, const void *from, void *to, int count);

#endif
