/* Seeded pseudo-random numbers (SplitMix64), the same on every rank and machine. */
#ifndef TESTS_RANDOM_H
#define TESTS_RANDOM_H

#include <stdbool.h>
#include <stdint.h>

/* The index-th number of the sequence that `seed` names; also a seed for another sequence. */
static inline uint64_t random_at(uint64_t seed, uint64_t index)
{
    uint64_t bits = seed + (index + 1) * 0x9e3779b97f4a7c15U;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31);
}

static inline uint64_t random_next(uint64_t *state)
{
    *state = random_at(*state, 0);
    return *state;
}

static inline int random_below(uint64_t *state, int bound)
{
    return (int)(random_next(state) % (uint64_t)bound);
}

static inline bool random_percent(uint64_t *state, int percent)
{
    return random_below(state, 100) < percent;
}

#endif
