/*
 * Included ahead of every file that a rank runs, the component's too. It hands each atomic
 * operation to the checker, which decides when it happens, and may spoil it to make a mutant. It
 * also takes the heap, the clock and chance from the C library, so that a run can be repeated.
 */
#ifndef TESTS_PROTOCOL_PROBE_H
#define TESTS_PROTOCOL_PROBE_H

#include "atomic.h"

#include <stdlib.h>
#include <sys/random.h>
#include <time.h>

static inline bool probe_swap(atomic_t atomic, void *expected)
{
    atomic.expected =
        perform_atomic((atomic_t){.access = DO_LOAD, .word = expected, .bytes = atomic.bytes});
    atomic_t seen = {.access = DO_STORE, .word = expected, .bytes = atomic.bytes};

    seen.value = probe_atomic(atomic);
    perform_atomic(seen);
    return seen.value == atomic.expected;
}

/* Nothing defines it. So a rank cannot be loaded if it may reach an operation that is not probed.
 */
uint64_t unprobed_atomic(const volatile void *word, ...);

#define AS_VALUE_OF(word, bits) __extension__({ (__typeof__((void)0, *(word)))(bits); })
#define PROBE_OPERATION(access, word, value, order)                                                \
    ((atomic_t){__func__, access, (void *)(word), sizeof *(word), (uint64_t)(value), order, 0})
#define PROBED(access, word, value, order)                                                         \
    AS_VALUE_OF(word, probe_atomic(PROBE_OPERATION(access, word, value, order)))
#define UNPROBED(word, ...) AS_VALUE_OF(word, unprobed_atomic(word, __VA_ARGS__))

#undef atomic_load_explicit
#undef atomic_store_explicit
#undef atomic_fetch_add_explicit
#undef atomic_fetch_sub_explicit
#undef atomic_compare_exchange_strong_explicit
#define atomic_load_explicit(word, order) PROBED(DO_LOAD, word, 0, order)
#define atomic_store_explicit(word, value, order)                                                  \
    (void)probe_atomic(PROBE_OPERATION(DO_STORE, word, value, order))
#define atomic_fetch_add_explicit(word, value, order) PROBED(DO_ADD, word, value, order)
#define atomic_fetch_sub_explicit(word, value, order)                                              \
    PROBED(DO_ADD, word, -(uint64_t)(value), order)
#define atomic_compare_exchange_strong_explicit(word, expected, value, order, on_failure)          \
    probe_swap(PROBE_OPERATION(DO_SWAP, word, value, order), expected)

#undef atomic_load
#undef atomic_store
#undef atomic_exchange
#undef atomic_exchange_explicit
#undef atomic_fetch_add
#undef atomic_fetch_sub
#undef atomic_fetch_and
#undef atomic_fetch_and_explicit
#undef atomic_fetch_or
#undef atomic_fetch_or_explicit
#undef atomic_compare_exchange_strong
#undef atomic_compare_exchange_weak
#undef atomic_compare_exchange_weak_explicit
#define atomic_load(word) UNPROBED(word, 0)
#define atomic_store UNPROBED
#define atomic_exchange UNPROBED
#define atomic_exchange_explicit UNPROBED
#define atomic_fetch_add UNPROBED
#define atomic_fetch_sub UNPROBED
#define atomic_fetch_and UNPROBED
#define atomic_fetch_and_explicit UNPROBED
#define atomic_fetch_or UNPROBED
#define atomic_fetch_or_explicit UNPROBED
#define atomic_compare_exchange_strong unprobed_atomic
#define atomic_compare_exchange_weak unprobed_atomic
#define atomic_compare_exchange_weak_explicit unprobed_atomic

void *fake_realloc(void *block, size_t count, size_t bytes);
void fake_free(void *block);
int fake_clock(struct timespec *now);
ssize_t fake_random(void *data, size_t bytes);

#define malloc(bytes) fake_realloc(NULL, 1, bytes)
#define calloc(count, bytes) fake_realloc(NULL, count, bytes)
#define realloc(block, bytes) fake_realloc(block, 1, bytes)
#define reallocarray fake_realloc
#define free fake_free
#define clock_gettime(clock, now) fake_clock(now)
#define getrandom(data, bytes, flags) fake_random(data, bytes)

#endif
