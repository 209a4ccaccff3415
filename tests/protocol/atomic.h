/*
 * An atomic operation as data, so that a checker can delay it, repeat its result, or spoil it.
 */
#ifndef TESTS_PROTOCOL_ATOMIC_H
#define TESTS_PROTOCOL_ATOMIC_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum access {
    DO_LOAD,
    DO_STORE,
    DO_ADD,
    DO_SWAP,  /* if the word is as expected */
    DO_CHOOSE /* a number below `value`, with no word */
} access_t;

typedef struct atomic {
    const char *function; /* NULL if it is the test's own */
    access_t access;
    void *word;
    size_t bytes;
    uint64_t value;
    memory_order order;
    uint64_t expected;
} atomic_t;

/* These return what the word held, or 0 for a store. Each checker has its own `probe_atomic`. */
uint64_t probe_atomic(atomic_t atomic);
uint64_t perform_atomic(atomic_t atomic);

#endif
