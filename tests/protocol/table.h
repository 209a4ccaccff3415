/*
 * Arrays and hash tables that grow. Both start as zeros, and exit if memory runs out.
 */
#ifndef TESTS_PROTOCOL_TABLE_H
#define TESTS_PROTOCOL_TABLE_H

#include "coll_gpu/util.h"
#include "tests/mpi/random.h"

/* For what the test itself lacks. Each program has its own. */
_Noreturn void give_up(const char *why);

#define ARRAY(type)                                                                                \
    struct {                                                                                       \
        __typeof__(type) *at;                                                                      \
        size_t count;                                                                              \
        size_t capacity;                                                                           \
    }

/* Returns the item's index. The array may move. */
#define APPEND(array, ...)                                                                         \
    ((array).at = must_have(                                                                       \
         coll_gpu_grow((array).at, (array).count, sizeof *(array).at, &(array).capacity)),         \
     (array).at[(array).count] = (__VA_ARGS__), (uint32_t)(array).count++)

static inline void *must_have(void *memory)
{
    if (memory == NULL) {
        give_up("out of memory");
    }
    return memory;
}

static inline uint64_t mix(uint64_t hash, uint64_t word)
{
    return random_at(random_at(hash, 0) ^ word, 0);
}

/* Things are known by a hash of 64 bits. */
typedef struct table {
    struct entry {
        uint64_t hash;
        uint32_t value;
    } * entry;
    size_t count;
    size_t capacity;
} table_t;

/* The value is 0 if it is new. It stays in place until the next call. */
uint32_t *table_find(table_t *table, uint64_t hash);
void table_clear(table_t *table);

#endif
