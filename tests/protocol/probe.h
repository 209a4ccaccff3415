/*
 * Included ahead of every file of the two checkers, the component's too. It hands each atomic
 * operation to the checker, which decides when it happens, and may spoil it to make a mutant.
 */
#ifndef TESTS_PROTOCOL_PROBE_H
#define TESTS_PROTOCOL_PROBE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

typedef enum access {
    LOAD,
    STORE,
    ADD,
    SWAP /* if the word is as expected */
} access_t;

typedef struct atomic {
    const char *function;
    access_t access;
    void *word;
    bool is_int; /* or else a uint64_t */
    uint64_t value;
    memory_order order;
    uint64_t expected;
} atomic_t;

/* These return what the word held, or 0 for a store. Each checker has its own `probe`. */
uint64_t probe(atomic_t atomic);

#define DEFINE_PERFORM(name, type)                                                                 \
    static inline uint64_t name(atomic_t atomic)                                                   \
    {                                                                                              \
        _Atomic(type) *word = atomic.word;                                                         \
        type seen = (type)atomic.expected;                                                         \
        switch (atomic.access) {                                                                   \
        case LOAD:                                                                                 \
            return atomic_load_explicit(word, atomic.order);                                       \
        case STORE:                                                                                \
            atomic_store_explicit(word, (type)atomic.value, atomic.order);                         \
            return 0;                                                                              \
        case ADD:                                                                                  \
            return atomic_fetch_add_explicit(word, (type)atomic.value, atomic.order);              \
        default:                                                                                   \
            atomic_compare_exchange_strong_explicit(word, &seen, (type)atomic.value, atomic.order, \
                                                    memory_order_relaxed);                         \
            return seen;                                                                           \
        }                                                                                          \
    }
DEFINE_PERFORM(perform_on_int, int)
DEFINE_PERFORM(perform_on_stamp, uint64_t)

static inline uint64_t perform(atomic_t atomic)
{
    return atomic.is_int ? perform_on_int(atomic) : perform_on_stamp(atomic);
}

static inline bool probe_swap(atomic_t atomic, void *expected)
{
    if (atomic.is_int) {
        atomic.expected = *(int *)expected;
        return (*(int *)expected = (int)probe(atomic)) == (int)atomic.expected;
    }
    atomic.expected = *(uint64_t *)expected;
    return (*(uint64_t *)expected = probe(atomic)) == atomic.expected;
}

#define IS_INT(word) _Generic(word, atomic_int * : true, _Atomic uint64_t * : false)
#define ATOMIC(access, word, value, order)                                                         \
    ((atomic_t){__func__, access, word, IS_INT(word), value, order, 0})

#undef atomic_load_explicit
#undef atomic_store_explicit
#undef atomic_fetch_add_explicit
#undef atomic_fetch_sub_explicit
#undef atomic_compare_exchange_strong_explicit
#define atomic_load_explicit(word, order) probe(ATOMIC(LOAD, word, 0, order))
#define atomic_store_explicit(word, value, order) probe(ATOMIC(STORE, word, value, order))
#define atomic_fetch_add_explicit(word, value, order) probe(ATOMIC(ADD, word, value, order))
#define atomic_fetch_sub_explicit(word, value, order) probe(ATOMIC(ADD, word, -(value), order))
#define atomic_compare_exchange_strong_explicit(word, expected, value, order, on_failure)          \
    probe_swap(ATOMIC(SWAP, word, value, order), expected)

/* Any other would escape the checkers, so it must not compile. */
#undef atomic_load
#undef atomic_store
#undef atomic_exchange
#undef atomic_exchange_explicit
#undef atomic_fetch_add
#undef atomic_fetch_sub
#undef atomic_fetch_and_explicit
#undef atomic_fetch_or_explicit
#undef atomic_compare_exchange_strong
#undef atomic_compare_exchange_weak
#undef atomic_compare_exchange_weak_explicit

#endif
