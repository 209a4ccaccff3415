/*
 * Datatypes and ops for bfloat16 and float16. For C and C++, with nothing to link.
 *
 *     coll_gpu_half_t half;
 *     coll_gpu_half_create(&half);
 *     MPI_Allreduce(in, out, count, half.bfloat16, half.sum, comm);
 *     coll_gpu_half_free(&half);
 *
 * The ops are user ops, so they also work on host buffers and without coll/gpu. There they round
 * after each operand. Given any other datatype, even one derived from these, they end the job.
 *
 * MPI has no names for ops. So a datatype's name is one of the two below, and then the addresses of
 * the functions of its sum, prod, min and max, in hexadecimal. By that coll/gpu knows the pair, and
 * runs it on the GPU. Do not rename the types, and take a call's type and op from one
 * coll_gpu_half_t. A binding that hides the addresses may give the ops' Fortran handles instead,
 * and must then never free them, since MPI gives a handle to the next op.
 */
#ifndef COLL_GPU_HALF_H
#define COLL_GPU_HALF_H

#include <mpi.h>

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#define COLL_GPU_BFLOAT16_NAME "coll/bf16:"
#define COLL_GPU_FLOAT16_NAME "coll/fp16:"

typedef struct coll_gpu_half {
    MPI_Datatype bfloat16, float16;
    MPI_Op sum, prod, min, max;
} coll_gpu_half_t;

/* The value of a bfloat16, or else of a float16. */
static inline float coll_gpu_half_widen(bool is_bfloat, uint16_t half)
{
    const uint32_t rest = half & 0x7fffU;
    uint32_t bits = rest << 16;
    float value = 0;

    if (!is_bfloat && rest < 0x400) { /* subnormal, in steps of 2^-24 */
        value = (float)rest / (1 << 24);
        memcpy(&bits, &value, sizeof bits);
    } else if (!is_bfloat) {
        bits = (rest << 13) + ((rest < 0x7c00 ? 127U - 15 : 255U - 31) << 23);
    }
    bits |= (half & 0x8000U) << 16;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* The nearest bfloat16, or else float16. A tie goes to the even one. */
static inline uint16_t coll_gpu_half_round(bool is_bfloat, float value)
{
    uint32_t bits = 0;

    memcpy(&bits, &value, sizeof bits);
    uint32_t rest = bits & 0x7fffffff;
    const uint32_t exponent = rest >> 23;
    uint32_t drop = is_bfloat ? 16 : 13;

    if (rest > 0x7f800000) {
        return 0x7fff; /* the NaN that a GPU gives */
    }
    if (!is_bfloat && exponent <= 127 - 15) { /* subnormal, or nearer to 0 */
        drop = exponent > 100 ? 126 - exponent : 26;
        rest = (rest & 0x7fffff) | 0x800000;
    } else if (!is_bfloat) {
        rest = exponent <= 127 + 15 ? rest - ((127U - 15) << 23) : 31U << 23;
    }
    rest += (1U << (drop - 1)) - 1 + (rest >> drop & 1);
    return (uint16_t)((bits >> 16 & 0x8000) | rest >> drop);
}

/* What follows the prefix, or NULL if the name does not begin so. */
static inline const char *coll_gpu_half_after(const char *name, const char *prefix)
{
    return strncmp(name, prefix, strlen(prefix)) == 0 ? name + strlen(prefix) : NULL;
}

static inline bool coll_gpu_half_is_bfloat(MPI_Datatype type)
{
    char name[MPI_MAX_OBJECT_NAME];
    int length = 0;

    MPI_Type_get_name(type, name, &length);
    if (coll_gpu_half_after(name, COLL_GPU_BFLOAT16_NAME) != NULL) {
        return true;
    }
    if (coll_gpu_half_after(name, COLL_GPU_FLOAT16_NAME) == NULL) {
        fprintf(stderr,
                "coll_gpu_half.h: its ops take only its own two datatypes, not \"%s\". "
                "Pass MPI_SUM or the like for others.\n",
                name);
        MPI_Abort(MPI_COMM_WORLD, MPI_ERR_OP); /* an op cannot return an error */
    }
    return false;
}

#define COLL_GPU_HALF_OP(name, result)                                                             \
    static inline void coll_gpu_half_##name(void *in, void *inout, int *count, MPI_Datatype *type) \
    {                                                                                              \
        const bool is_bfloat = coll_gpu_half_is_bfloat(*type);                                     \
                                                                                                   \
        for (int i = 0; i < *count; i++) {                                                         \
            const float a = coll_gpu_half_widen(is_bfloat, ((const uint16_t *)in)[i]);             \
            const float b = coll_gpu_half_widen(is_bfloat, ((const uint16_t *)inout)[i]);          \
                                                                                                   \
            ((uint16_t *)inout)[i] = coll_gpu_half_round(is_bfloat, result);                       \
        }                                                                                          \
    }
/* NOLINTBEGIN(readability-non-const-parameter): MPI_User_function */
COLL_GPU_HALF_OP(sum, (a + b))
COLL_GPU_HALF_OP(prod, (a * b))
COLL_GPU_HALF_OP(min, (a < b ? a : b))
COLL_GPU_HALF_OP(max, (a > b ? a : b))
/* NOLINTEND(readability-non-const-parameter) */
#undef COLL_GPU_HALF_OP

/* It is a derived type, so MPI refuses MPI_SUM on it, and does not add the bits as integers. */
static inline int coll_gpu_half_create_type(const char *prefix, MPI_Datatype *type)
{
    char name[MPI_MAX_OBJECT_NAME];
    int length = snprintf(name, sizeof name, "%s %" PRIxPTR " %" PRIxPTR " %" PRIxPTR " %" PRIxPTR,
                          prefix, (uintptr_t)coll_gpu_half_sum, (uintptr_t)coll_gpu_half_prod,
                          (uintptr_t)coll_gpu_half_min, (uintptr_t)coll_gpu_half_max);
    int error = length < (int)sizeof name ? MPI_Type_contiguous(1, MPI_UINT16_T, type)
                                          : MPI_ERR_INTERN; /* Linux puts code below 2^48 */

    error = error != MPI_SUCCESS ? error : MPI_Type_set_name(*type, name);
    return error != MPI_SUCCESS ? error : MPI_Type_commit(type);
}

/* These two are local calls, between the start and the end of MPI. They return its first error. */
static inline int coll_gpu_half_create(coll_gpu_half_t *half)
{
    int error = MPI_Op_create(coll_gpu_half_sum, 1, &half->sum);

    error = error != MPI_SUCCESS ? error : MPI_Op_create(coll_gpu_half_prod, 1, &half->prod);
    error = error != MPI_SUCCESS ? error : MPI_Op_create(coll_gpu_half_min, 1, &half->min);
    error = error != MPI_SUCCESS ? error : MPI_Op_create(coll_gpu_half_max, 1, &half->max);
    error = error != MPI_SUCCESS
                ? error
                : coll_gpu_half_create_type(COLL_GPU_BFLOAT16_NAME, &half->bfloat16);
    return error != MPI_SUCCESS ? error
                                : coll_gpu_half_create_type(COLL_GPU_FLOAT16_NAME, &half->float16);
}

static inline int coll_gpu_half_free(coll_gpu_half_t *half)
{
    int error = MPI_Type_free(&half->bfloat16);

    error = error != MPI_SUCCESS ? error : MPI_Type_free(&half->float16);
    error = error != MPI_SUCCESS ? error : MPI_Op_free(&half->sum);
    error = error != MPI_SUCCESS ? error : MPI_Op_free(&half->prod);
    error = error != MPI_SUCCESS ? error : MPI_Op_free(&half->min);
    return error != MPI_SUCCESS ? error : MPI_Op_free(&half->max);
}

#endif
