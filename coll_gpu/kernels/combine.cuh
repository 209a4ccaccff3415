/*
 * Element arithmetic: how two words of packed elements become one. Compiles for the host too.
 */
#ifndef COLL_GPU_COMBINE_CUH
#define COLL_GPU_COMBINE_CUH

#include "coll_gpu/plan/arithmetic.h"
#include "coll_gpu/plan/batch.h"

#include <cstring>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <type_traits>

#ifdef __CUDACC__
#define COLL_GPU_INLINE __device__ __forceinline__
#define COLL_GPU_OUTLINE __device__ __noinline__
#define COLL_GPU_UNROLL _Pragma("unroll")
#define COLL_GPU_ROLLED _Pragma("unroll 1")
#else
#define COLL_GPU_INLINE inline
#define COLL_GPU_OUTLINE inline
#define COLL_GPU_UNROLL
#define COLL_GPU_ROLLED
#endif

namespace coll_gpu
{
/* Up to 16 bytes of elements. A narrower word fills the low end. */
struct alignas(COLL_GPU_WIDEST) Word {
    uint64_t low, high;
};

/* IEEE 754's binary16. Unlike __half, it may be filled by memcpy. */
struct Half {
    uint16_t bits;
};

/* An element that only the Widening policy computes with. */
struct Narrow {
    uint16_t bits;
};

template <class T>
struct Complex {
    T real, imaginary;
};

template <class T, class Index = int32_t>
struct Located {
    T value;
    Index index;
};

template <class T>
using FortranLocated = Located<T, T>;

#define X(name, type, extent, data) static_assert(sizeof(type) == (extent));
COLL_GPU_ELEMENTS(X)
#undef X

/* MPI has checked that the op suits the type. Any other op gives the right operand. */
template <class T>
COLL_GPU_INLINE T apply(int op, T a, T b)
{
    if (op == COLL_GPU_MIN || op == COLL_GPU_MAX) {
        return (op == COLL_GPU_MIN ? a < b : a > b) ? a : b;
    }
    if constexpr (std::is_floating_point_v<T>) {
        return op == COLL_GPU_SUM ? a + b : op == COLL_GPU_PROD ? a * b : b;
    } else {
        /* Unsigned and at least as wide as int, so that overflow wraps. */
        using Bits = std::common_type_t<unsigned, std::make_unsigned_t<T>>;
        switch (op) {
        case COLL_GPU_SUM:
            return T(Bits(a) + Bits(b));
        case COLL_GPU_PROD:
            return T(Bits(a) * Bits(b));
        case COLL_GPU_LAND:
            return T(a != 0 && b != 0);
        case COLL_GPU_LOR:
            return T(a != 0 || b != 0);
        case COLL_GPU_LXOR:
            return T((a != 0) != (b != 0));
        case COLL_GPU_BAND:
            return T(a & b);
        case COLL_GPU_BOR:
            return T(a | b);
        case COLL_GPU_BXOR:
            return T(a ^ b);
        default:
            return b;
        }
    }
}

template <class T>
COLL_GPU_INLINE Complex<T> apply(int op, Complex<T> a, Complex<T> b)
{
    if (op == COLL_GPU_SUM) {
        return {a.real + b.real, a.imaginary + b.imaginary};
    }
    return {a.real * b.real - a.imaginary * b.imaginary,
            a.real * b.imaginary + a.imaginary * b.real};
}

COLL_GPU_INLINE float widen(Half value)
{
    return __half2float(__half_raw{value.bits});
}

COLL_GPU_INLINE Half narrow(float value)
{
    return {__half_raw(__float2half_rn(value)).x};
}

/* A float has so many more digits that rounding twice gives the nearest half. */
COLL_GPU_INLINE Half apply(int op, Half a, Half b)
{
    if (op == COLL_GPU_MIN || op == COLL_GPU_MAX) {
        return (op == COLL_GPU_MIN ? widen(a) < widen(b) : widen(a) > widen(b)) ? a : b;
    }
    return narrow(apply(op, widen(a), widen(b)));
}

/* In floats, as GCC compiles Open MPI's op. The products are exact, so fusing changes no bit. */
COLL_GPU_INLINE Complex<Half> apply(int op, Complex<Half> a, Complex<Half> b)
{
    const Complex<float> result = apply(op, Complex<float>{widen(a.real), widen(a.imaginary)},
                                        Complex<float>{widen(b.real), widen(b.imaginary)});

    return {narrow(result.real), narrow(result.imaginary)};
}

COLL_GPU_INLINE Narrow apply(int, Narrow, Narrow b)
{
    return b;
}

template <class T, class Index>
COLL_GPU_INLINE Located<T, Index> apply(int op, Located<T, Index> a, Located<T, Index> b)
{
    if (a.value == b.value) {
        return a.index < b.index ? a : b;
    }
    return (op == COLL_GPU_MINLOC ? a.value < b.value : a.value > b.value) ? a : b;
}

template <class T>
COLL_GPU_INLINE Word apply_each(int op, Word a, Word b)
{
    constexpr int count = sizeof(Word) / sizeof(T);
    T left[count];
    T right[count];

    memcpy(left, &a, sizeof a);
    memcpy(right, &b, sizeof b);
    COLL_GPU_UNROLL
    for (int i = 0; i < count; i++) {
        left[i] = apply(op, left[i], right[i]);
    }
    memcpy(&a, left, sizeof a);
    return a;
}

/* One copy of this serves every kernel, so a result's bits do not depend on the kernel. */
COLL_GPU_OUTLINE Word apply_any(int element, int op, Word a, Word b)
{
    switch (element) {
#define X(name, type, extent, data)                                                                \
    case COLL_GPU_##name:                                                                          \
        return apply_each<type>(op, a, b);
        COLL_GPU_ELEMENTS(X) /* NOLINT(bugprone-branch-clone) */
#undef X
    default:
        return b;
    }
}

/*
 * The arithmetic policies. DEPTH is the most words that a thread takes from a tile, and AHEAD the
 * sources that it reads before it combines them. A fold begins its Total with the first source's
 * word, combines it with each later one, and rounds it for a target. CHAINS says whether it takes
 * moves of that shape.
 */
struct InWords {
    static constexpr bool CHAINS = true;
    using Total = Word;
    COLL_GPU_INLINE static const Total &begin(const coll_gpu_batch_t &, const Word &word)
    {
        return word;
    }
    COLL_GPU_INLINE static const Word &round(const coll_gpu_batch_t &, const Total &total)
    {
        return total;
    }
};

struct Copy : InWords {
    static constexpr int DEPTH = COLL_GPU_COPY_DEPTH, AHEAD = 1;
    COLL_GPU_INLINE static Word combine(const coll_gpu_batch_t &, Word, Word b)
    {
        return b;
    }
};

/* A copy whose lanes may merge their words: see coalesce.cuh. */
struct MergingCopy : Copy {
};

template <class T>
struct Sum : InWords {
    static constexpr int DEPTH = COLL_GPU_REDUCE_DEPTH, AHEAD = 3;
    COLL_GPU_INLINE static Word combine(const coll_gpu_batch_t &, Word a, Word b)
    {
        return apply_each<T>(COLL_GPU_SUM, a, b);
    }
};

struct AnyReduction : InWords {
    static constexpr int DEPTH = COLL_GPU_REDUCE_DEPTH, AHEAD = 1;
    COLL_GPU_INLINE static Word combine(const coll_gpu_batch_t &batch, Word a, Word b)
    {
        return apply_any(batch.element, batch.op, a, b);
    }
};

/* Any reduction, but the commonest sums cost a branch and not a call. */
template <int ahead>
struct SumOrAny : InWords {
    static constexpr int DEPTH = COLL_GPU_REDUCE_DEPTH, AHEAD = ahead;
    COLL_GPU_INLINE static Word combine(const coll_gpu_batch_t &batch, Word a, Word b)
    {
        if (batch.op == COLL_GPU_SUM && batch.element == COLL_GPU_FLOAT) {
            return Sum<float>::combine(batch, a, b);
        }
        if (batch.op == COLL_GPU_SUM && batch.element == COLL_GPU_DOUBLE) {
            return Sum<double>::combine(batch, a, b);
        }
        return AnyReduction::combine(batch, a, b);
    }
};

/* FLOAT16 or BFLOAT16, folded in floats. A known element makes it a sum of those. */
template <int known>
struct InFloats {
    static constexpr bool SUMS = known != COLL_GPU_UNSUPPORTED_ELEMENT, CHAINS = !SUMS;
    static constexpr int DEPTH = COLL_GPU_REDUCE_DEPTH, AHEAD = 1;
    static constexpr int PAIRS = sizeof(Word) / sizeof(uint32_t);

    struct Total {
        float2 pair[PAIRS];
    };

    template <class Action>
    COLL_GPU_INLINE static void for_each_pair(Action action)
    {
        COLL_GPU_UNROLL
        for (int i = 0; i < PAIRS; i++) {
            action(i);
        }
    }

    COLL_GPU_INLINE static bool is_bfloat(const coll_gpu_batch_t &batch)
    {
        return (SUMS ? known : batch.element) == COLL_GPU_BFLOAT16;
    }

    COLL_GPU_INLINE static Total begin(const coll_gpu_batch_t &batch, Word word)
    {
        uint32_t bits[PAIRS];
        Total total;

        memcpy(bits, &word, sizeof word);
        if (is_bfloat(batch)) {
            for_each_pair([&](int i) {
                const uint32_t floats[] = {bits[i] << 16, bits[i] & 0xffff0000};
                memcpy(&total.pair[i], floats, sizeof floats);
            });
        } else {
            for_each_pair([&](int i) {
                total.pair[i] = {widen({uint16_t(bits[i])}), widen({uint16_t(bits[i] >> 16)})};
            });
        }
        return total;
    }

    COLL_GPU_INLINE static Total combine(const coll_gpu_batch_t &batch, Total a, Word word)
    {
        const Total b = begin(batch, word);
        const auto apply_all = [&](int op) {
            for_each_pair([&](int i) {
                a.pair[i] = {apply(op, a.pair[i].x, b.pair[i].x),
                             apply(op, a.pair[i].y, b.pair[i].y)};
            });
        };

        if (SUMS || batch.op == COLL_GPU_SUM) {
            apply_all(COLL_GPU_SUM);
        } else if (batch.op == COLL_GPU_PROD) {
            apply_all(COLL_GPU_PROD);
        } else {
            apply_all(batch.op == COLL_GPU_MIN ? COLL_GPU_MIN : COLL_GPU_MAX);
        }
        return a;
    }

    COLL_GPU_INLINE static Word round(const coll_gpu_batch_t &batch, Total total)
    {
        uint32_t bits[PAIRS];
        Word word;
        const auto pack = [](auto raw) { return raw.x | uint32_t(raw.y) << 16; };

        if (is_bfloat(batch)) {
            for_each_pair([&](int i) {
                bits[i] = pack(__nv_bfloat162_raw(__float22bfloat162_rn(total.pair[i])));
            });
        } else {
            for_each_pair(
                [&](int i) { bits[i] = pack(__half2_raw(__float22half2_rn(total.pair[i]))); });
        }
        memcpy(&word, bits, sizeof word);
        return word;
    }
};

using Widening = InFloats<COLL_GPU_UNSUPPORTED_ELEMENT>;

/* For moves that have nothing to combine. */
template <class Arithmetic>
struct OneSource : Arithmetic {
    static constexpr int AHEAD = 0;
};

/* For a concurrent kernel, which has half as many threads on a multiprocessor. */
template <class Arithmetic>
struct Deeper : Arithmetic {
    static constexpr int DEPTH = 2 * Arithmetic::DEPTH;
};

template <class Arithmetic>
using Deep = Arithmetic;

/* For tiles of one word a thread. Its code is shorter, and a small call waits for every fetch. */
template <class Arithmetic>
struct Shallow : Arithmetic {
    static constexpr int DEPTH = 1;
};

} // namespace coll_gpu

#endif
