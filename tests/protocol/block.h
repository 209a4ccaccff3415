/*
 * One block of a concurrent kernel that sums floats, on the host and one operation at a time. It is
 * the kernels' own run_shots or run_packets, which runs from its start each time.
 */
#ifndef TESTS_PROTOCOL_BLOCK_H
#define TESTS_PROTOCOL_BLOCK_H

#include "coll_gpu/plan/batch.h"

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    BLOCK_RANKS = 3,
    BLOCK_STRIDE = 256 /* only the threads run whose data begins at a multiple of this */
};

typedef enum operation_kind {
    NO_OPERATION, /* the block has ended */
    PEEK,
    AWAIT,
    MOVE_DATA,
    RELEASE,
    NOTE
} operation_kind_t;

/* What an enqueued kernel makes of a flag. */
typedef enum answer {
    HAS_COME,
    ASKS_FOR_MORE,
    NOT_YET,
    HAS_FAILED
} answer_t;

/* A thread each takes the flags, in any order. */
typedef struct operation {
    operation_kind_t kind;
    unsigned flags;
    uint64_t flag[BLOCK_RANKS];
    uint64_t value[BLOCK_RANKS];
    answer_t answer[BLOCK_RANKS];
    bool lacks_packets;
} operation_t;

/* Says where so many bytes at a device address are. */
typedef void *block_access_fn(uint64_t address, size_t bytes, bool writes);

/* How a block has come to an operation, with no wait in vain. */
typedef struct replay {
    uint64_t peeked;
    int done;                        /* operations */
    uint32_t more;                   /* a bit for each of those that was asked for another shot */
    block_access_fn *access;         /* if not NULL, the operation's data is moved */
    uint64_t (*read)(uint64_t flag); /* if not NULL, its flags are judged */
} replay_t;

operation_t block_operation(const coll_gpu_batch_t *batch, replay_t replay);

/* As the kernels judge it. */
bool block_has_reached(uint64_t flag, uint64_t value);

#ifdef __cplusplus
}
#endif

#endif
