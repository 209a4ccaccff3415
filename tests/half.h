/*
 * float16 and bfloat16 for the tests' references, since not every compiler has them. It shares
 * nothing with the component or the Toolkit.
 */
#ifndef TESTS_HALF_H
#define TESTS_HALF_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum {
    HALF_SIGN = 0x8000,
    HALF_INFINITY = 0x7c00,
    HALF_NAN = 0x7fff /* the one that CUDA's arithmetic gives */
};

static inline float half_value(uint16_t bits)
{
    const int rest = bits & ~HALF_SIGN;
    const int doublings = rest < 1024 ? 0 : rest / 1024 - 1;
    float value = (float)(rest - 1024 * doublings) * (float)(1 << doublings) * 0x1p-24F;

    if (rest >= HALF_INFINITY) {
        value = rest == HALF_INFINITY ? INFINITY : NAN;
    }
    return bits & HALF_SIGN ? -value : value;
}

/* A tie goes to the even neighbour. */
static inline uint16_t half_nearest(double value)
{
    double steps = fabs(value) * 0x1p24;
    int bits = 0;

    if (isnan(value)) {
        return HALF_NAN;
    }
    for (; steps >= 2048 && bits < HALF_INFINITY; bits += 1024) {
        steps /= 2;
    }
    if (bits < HALF_INFINITY) {
        const int whole = (int)steps;
        bits += whole + (steps - whole > 0.5 || (steps - whole == 0.5 && whole % 2 == 1));
    }
    return (bits < HALF_INFINITY ? bits : HALF_INFINITY) | (signbit(value) ? HALF_SIGN : 0);
}

/* These two are for either format. */
static inline float narrow_value(bool is_bfloat, uint16_t bits)
{
    const uint32_t wide = (uint32_t)bits << 16;
    float value;

    memcpy(&value, &wide, sizeof value);
    return is_bfloat ? value : half_value(bits);
}

static inline uint16_t narrow_nearest(bool is_bfloat, float value)
{
    uint32_t wide;

    if (!is_bfloat || isnan(value)) {
        return half_nearest(value);
    }
    memcpy(&wide, &value, sizeof wide);
    const uint32_t whole = wide / 65536;
    return (uint16_t)(whole + (wide % 65536 > 32768 || (wide % 65536 == 32768 && whole % 2 == 1)));
}

/* The ops in the order sum, prod, min, max. */
static inline float narrow_apply(int op, float a, float b)
{
    return op == 0 ? a + b : op == 1 ? a * b : (op == 2 ? a < b : a > b) ? a : b;
}

#endif
