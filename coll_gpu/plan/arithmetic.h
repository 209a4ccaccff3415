/*
 * The element types and operations that the kernels know. Shared by host and device code.
 */
#ifndef COLL_GPU_ARITHMETIC_H
#define COLL_GPU_ARITHMETIC_H

#include <stdint.h>

/* X(name, C++ type, extent in bytes, one bit for each byte that holds data and not padding) */
#define COLL_GPU_ELEMENTS(X)                                                                       \
    X(UINT8, uint8_t, 1, 0x1)                                                                      \
    X(UINT16, uint16_t, 2, 0x3)                                                                    \
    X(UINT32, uint32_t, 4, 0xf)                                                                    \
    X(UINT64, uint64_t, 8, 0xff)                                                                   \
    X(INT8, int8_t, 1, 0x1)                                                                        \
    X(INT16, int16_t, 2, 0x3)                                                                      \
    X(INT32, int32_t, 4, 0xf)                                                                      \
    X(INT64, int64_t, 8, 0xff)                                                                     \
    X(HALF, Half, 2, 0x3)                                                                          \
    X(FLOAT16, Narrow, 2, 0x3)                                                                     \
    X(BFLOAT16, Narrow, 2, 0x3)                                                                    \
    X(FLOAT, float, 4, 0xf)                                                                        \
    X(DOUBLE, double, 8, 0xff)                                                                     \
    X(HALF_COMPLEX, Complex<Half>, 4, 0xf)                                                         \
    X(FLOAT_COMPLEX, Complex<float>, 8, 0xff)                                                      \
    X(DOUBLE_COMPLEX, Complex<double>, 16, 0xffff)                                                 \
    X(SHORT_INT, Located<int16_t>, 8, 0xf3)                                                        \
    X(INT_INT, Located<int32_t>, 8, 0xff)                                                          \
    X(LONG_INT, Located<int64_t>, 16, 0x0fff)                                                      \
    X(FLOAT_INT, Located<float>, 8, 0xff)                                                          \
    X(DOUBLE_INT, Located<double>, 16, 0x0fff)                                                     \
    X(FLOAT_FLOAT, FortranLocated<float>, 8, 0xff)                                                 \
    X(DOUBLE_DOUBLE, FortranLocated<double>, 16, 0xffff)

typedef enum coll_gpu_element {
#define X(name, type, extent, data) COLL_GPU_##name,
    COLL_GPU_ELEMENTS(X)
#undef X
    COLL_GPU_UNSUPPORTED_ELEMENT
} coll_gpu_element_t;

/* These are folded in floats and rounded once. HALF, Open MPI's type, is rounded at each step. */
static inline int coll_gpu_element_widens(coll_gpu_element_t element)
{
    return element == COLL_GPU_FLOAT16 || element == COLL_GPU_BFLOAT16;
}

typedef enum coll_gpu_op {
    COLL_GPU_COPY, /* the right operand: no arithmetic */
    COLL_GPU_SUM,
    COLL_GPU_PROD,
    COLL_GPU_MIN,
    COLL_GPU_MAX,
    COLL_GPU_LAND,
    COLL_GPU_LOR,
    COLL_GPU_LXOR,
    COLL_GPU_BAND,
    COLL_GPU_BOR,
    COLL_GPU_BXOR,
    COLL_GPU_MINLOC,
    COLL_GPU_MAXLOC,
    COLL_GPU_USER_OP
} coll_gpu_op_t;

/* All zeros is a copy of bytes. */
typedef struct coll_gpu_arithmetic {
    coll_gpu_element_t element;
    coll_gpu_op_t op;
} coll_gpu_arithmetic_t;

#endif
