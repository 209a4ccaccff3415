/* The part of NCCL 2's binary interface that the benchmark uses. A result of 0 is success. */
#ifndef BENCH_NCCL_ABI_H
#define BENCH_NCCL_ABI_H

#include <cuda.h>

enum {
    NCCL_SUM = 0
};

enum {
    NCCL_INT8 = 0,
    NCCL_INT32 = 2,
    NCCL_FLOAT32 = 7,
    NCCL_FLOAT64 = 8
};

typedef struct nccl_id {
    char bytes[128];
} nccl_id_t;

typedef struct nccl_comm *nccl_comm_t;

/* X(result, name less its prefix "nccl", parameters...) */
#define NCCL_FUNCTIONS(X)                                                                          \
    X(const char *, GetErrorString, int result)                                                    \
    X(int, GetVersion, int *version)                                                               \
    X(int, GetUniqueId, nccl_id_t *id)                                                             \
    X(int, CommInitRank, nccl_comm_t *comm, int ranks, nccl_id_t id, int rank)                     \
    X(int, CommDestroy, nccl_comm_t comm)                                                          \
    X(int, GroupStart, void)                                                                       \
    X(int, GroupEnd, void)                                                                         \
    X(int, Send, const void *in, size_t count, int type, int peer, nccl_comm_t comm,               \
      CUstream stream)                                                                             \
    X(int, Recv, void *out, size_t count, int type, int peer, nccl_comm_t comm, CUstream stream)   \
    X(int, AllReduce, const void *in, void *out, size_t count, int type, int op, nccl_comm_t comm, \
      CUstream stream)                                                                             \
    X(int, Broadcast, const void *in, void *out, size_t count, int type, int root,                 \
      nccl_comm_t comm, CUstream stream)                                                           \
    X(int, Reduce, const void *in, void *out, size_t count, int type, int op, int root,            \
      nccl_comm_t comm, CUstream stream)                                                           \
    X(int, AllGather, const void *in, void *out, size_t count, int type, nccl_comm_t comm,         \
      CUstream stream)                                                                             \
    X(int, ReduceScatter, const void *in, void *out, size_t count, int type, int op,               \
      nccl_comm_t comm, CUstream stream)

#endif
