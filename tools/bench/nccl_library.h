/*
 * NCCL, loaded when a program runs, so that building needs none of it. The benchmark and the
 * examples share this.
 */
#ifndef BENCH_NCCL_LIBRARY_H
#define BENCH_NCCL_LIBRARY_H

#include "nccl_abi.h"

/* NOLINTNEXTLINE(bugprone-macro-parentheses): the arguments are parts of a declaration */
#define NCCL_POINTER(result, name, ...) result (*name)(__VA_ARGS__);

typedef struct nccl_library {
    NCCL_FUNCTIONS(NCCL_POINTER)
} nccl_library_t;

/* Returns NULL, or what went wrong. */
const char *nccl_load(const char *path, nccl_library_t *nccl);

/*
 * Makes a communicator of the ranks of MPI_COMM_WORLD, on the current context's GPU. Collective.
 * Returns NCCL's result, and after a failure the job must end.
 */
int nccl_join(const nccl_library_t *nccl, nccl_comm_t *comm);

#endif
