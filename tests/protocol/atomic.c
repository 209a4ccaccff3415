#include "atomic.h"

#define DEFINE_PERFORM(name, type)                                                                 \
    static uint64_t name(atomic_t atomic)                                                          \
    {                                                                                              \
        _Atomic(type) *word = atomic.word;                                                         \
        type seen = (type)atomic.expected;                                                         \
        switch (atomic.access) {                                                                   \
        case DO_LOAD:                                                                              \
            return atomic_load_explicit(word, atomic.order);                                       \
        case DO_STORE:                                                                             \
            atomic_store_explicit(word, (type)atomic.value, atomic.order);                         \
            return 0;                                                                              \
        case DO_ADD:                                                                               \
            return atomic_fetch_add_explicit(word, (type)atomic.value, atomic.order);              \
        default:                                                                                   \
            atomic_compare_exchange_strong_explicit(word, &seen, (type)atomic.value, atomic.order, \
                                                    memory_order_relaxed);                         \
            return seen;                                                                           \
        }                                                                                          \
    }
DEFINE_PERFORM(perform_8, uint8_t)
DEFINE_PERFORM(perform_16, uint16_t)
DEFINE_PERFORM(perform_32, uint32_t)
DEFINE_PERFORM(perform_64, uint64_t)

uint64_t perform_atomic(atomic_t atomic)
{
    switch (atomic.bytes) {
    case 1:
        return perform_8(atomic);
    case 2:
        return perform_16(atomic);
    case 4:
        return perform_32(atomic);
    default:
        return perform_64(atomic);
    }
}
