/* What the tests' kernels, their twins and the host share. */
#ifndef TESTS_STREAM_KERNELS_H
#define TESTS_STREAM_KERNELS_H

#include <stdint.h>

#ifdef __CUDACC__
#define SHARED static __device__ __forceinline__
#else
#define SHARED static inline
#endif

typedef enum soak_kind {
    SOAK_ALLREDUCE,
    SOAK_ALLTOALL,
    SOAK_BCAST,
    SOAK_REDUCE,
    SOAK_SCAN,
    SOAK_KINDS
} soak_kind_t;

typedef struct soak_call {
    uint32_t kind;
    uint32_t root;
    uint32_t count; /* words in a block */
} soak_call_t;

/* In device memory. Each turn checks the result of `call`, and writes the input of the next. */
typedef struct soak {
    uint32_t rank;
    uint32_t ranks;
    uint32_t turn;
    soak_call_t call;
    unsigned long long checked; /* words */
    unsigned long long wrong;
    unsigned long long first_wrong_turn;
} soak_t;

/* Of each buffer. */
SHARED uint32_t soak_words(const soak_t *soak)
{
    return soak->call.count * (soak->call.kind == SOAK_ALLTOALL ? soak->ranks : 1);
}

SHARED uint32_t soak_input(const soak_t *soak, uint32_t rank, uint32_t index)
{
    uint32_t bits = (soak->turn * 0x9e3779b9U ^ index) * 0x85ebca6bU + rank;
    bits = (bits ^ bits >> 15) * 0xc2b2ae35U;
    return bits ^ bits >> 16;
}

/* Before the call the result holds the input too. */
SHARED uint32_t soak_result(const soak_t *soak, uint32_t index)
{
    const soak_call_t call = soak->call;
    if (call.kind == SOAK_ALLTOALL) {
        return soak_input(soak, index / call.count, soak->rank * call.count + index % call.count);
    }
    if (call.kind == SOAK_BCAST || (call.kind == SOAK_REDUCE && soak->rank != call.root)) {
        return soak_input(soak, call.kind == SOAK_BCAST ? call.root : soak->rank, index);
    }
    uint32_t sum = 0;
    for (uint32_t rank = 0; rank < (call.kind == SOAK_SCAN ? soak->rank + 1 : soak->ranks);
         rank++) {
        sum += soak_input(soak, rank, index);
    }
    return sum;
}

/* Mostly none. One turn in 8 is up to 8 µs late, and one in 512 up to 260. */
SHARED uint32_t soak_delay_ns(const soak_t *soak)
{
    const uint32_t bits = soak_input(soak, soak->rank, UINT32_MAX);
    return bits % 512 == 0 ? bits >> 14 : bits % 8 == 0 ? bits >> 19 : 0;
}

/* These two do the part of one thread among `threads`. This one returns the wrong words. */
SHARED uint32_t soak_check(const soak_t *soak, const uint32_t *result, uint32_t thread,
                           uint32_t threads)
{
    uint32_t wrong = 0;
    for (uint32_t i = thread; i < soak_words(soak); i += threads) {
        wrong += result[i] != soak_result(soak, i);
    }
    return wrong;
}

SHARED void soak_fill(const soak_t *soak, uint32_t *input, uint32_t *result, uint32_t thread,
                      uint32_t threads)
{
    for (uint32_t i = thread; i < soak_words(soak); i += threads) {
        input[i] = result[i] = soak_input(soak, soak->rank, i);
    }
}

SHARED void soak_advance(soak_t *soak, uint32_t wrong, soak_call_t next)
{
    soak->first_wrong_turn = soak->wrong ? soak->first_wrong_turn : soak->turn;
    soak->wrong += wrong;
    soak->checked += soak_words(soak);
    soak->turn++;
    soak->call = next;
}

SHARED void swap_part(char *a, char *b, uint64_t bytes, uint32_t thread, uint32_t threads)
{
    for (uint64_t i = thread; i < bytes; i += threads) {
        const char byte = a[i];
        a[i] = b[i];
        b[i] = byte;
    }
}

#endif
