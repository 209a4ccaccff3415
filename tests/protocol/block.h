/*
 * One block of a concurrent kernel that sums floats, on the host and one operation at a time. It is
 * the kernels' own run_shots, which runs from its start each time.
 */
#ifndef TESTS_PROTOCOL_BLOCK_H
#define TESTS_PROTOCOL_BLOCK_H

#include "coll_gpu/plan/batch.h"

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    BLOCK_RANKS = 3
};

typedef enum operation_kind {
    NO_OPERATION, /* the block has ended */
    PEEK,
    AWAIT,
    MOVE_DATA,
    RELEASE,
    NOTE
} operation_kind_t;

/* A thread each takes the flags, in any order. */
typedef struct operation {
    operation_kind_t kind;
    unsigned flags;
    uint64_t flag[BLOCK_RANKS];
    uint64_t value[BLOCK_RANKS];
} operation_t;

/* Says where so many bytes at a device address are. */
typedef void *block_access_fn(uint64_t address, size_t bytes, bool writes);

/*
 * The operation after `done` others, if a peek has found `peeked` and no wait was in vain. With an
 * `access`, it also moves that operation's data.
 */
operation_t block_operation(const coll_gpu_batch_t *batch, uint64_t peeked, int done,
                            block_access_fn *access);

/* As the kernels judge it. */
bool block_has_reached(uint64_t flag, uint64_t value);

#ifdef __cplusplus
}
#endif

#endif
