#include "element.h"

#include "check.h"
#include "tests/half.h"

#include <float.h>
#include <mpi-ext.h>
#include <string.h>
#include <wchar.h>

/* The groups of the MPI standard's section "Predefined Reduction Operations". */
enum {
    ARITHMETIC = 1 << OP_SUM | 1 << OP_PROD,
    ORDER = 1 << OP_MIN | 1 << OP_MAX,
    LOGICAL = 1 << OP_LAND | 1 << OP_LOR | 1 << OP_LXOR,
    BITWISE = 1 << OP_BAND | 1 << OP_BOR | 1 << OP_BXOR,
    LOCATION = 1 << OP_MINLOC | 1 << OP_MAXLOC,
    FORTRAN_INTEGER = ARITHMETIC | ORDER | BITWISE,
    C_INTEGER = FORTRAN_INTEGER | LOGICAL,
    FLOATING = ARITHMETIC | ORDER,
};

/* clang-format off */
#define SCALAR(type, ops, number, T) {#type, type, ops, sizeof(T), {{NUMBER_##number, 0, sizeof(T)}}}
#define COMPLEX(type, T) \
    {#type, type, ARITHMETIC, 2 * sizeof(T), \
     {{NUMBER_REAL, 0, sizeof(T)}, {NUMBER_REAL, sizeof(T), sizeof(T)}}}
#define PAIR_OF(T, L) struct { T value; L location; }
#define PAIR(type, number, T, location_number, L) \
    {#type, type, LOCATION, sizeof(PAIR_OF(T, L)), \
     {{NUMBER_##number, 0, sizeof(T)}, \
      {NUMBER_##location_number, offsetof(PAIR_OF(T, L), location), sizeof(L)}}}
/* clang-format on */

const element_t elements[] = {
    SCALAR(MPI_CHAR, 0, SIGNED, char),
    SCALAR(MPI_WCHAR, 0, SIGNED, wchar_t),
    SCALAR(MPI_CHARACTER, 0, SIGNED, char),
    SCALAR(MPI_BYTE, BITWISE, UNSIGNED, uint8_t),
    SCALAR(MPI_SIGNED_CHAR, C_INTEGER, SIGNED, signed char),
    SCALAR(MPI_SHORT, C_INTEGER, SIGNED, short),
    SCALAR(MPI_INT, C_INTEGER, SIGNED, int),
    SCALAR(MPI_LONG, C_INTEGER, SIGNED, long),
    SCALAR(MPI_LONG_LONG, C_INTEGER, SIGNED, long long),
    SCALAR(MPI_UNSIGNED_CHAR, C_INTEGER, UNSIGNED, unsigned char),
    SCALAR(MPI_UNSIGNED_SHORT, C_INTEGER, UNSIGNED, unsigned short),
    SCALAR(MPI_UNSIGNED, C_INTEGER, UNSIGNED, unsigned),
    SCALAR(MPI_UNSIGNED_LONG, C_INTEGER, UNSIGNED, unsigned long),
    SCALAR(MPI_UNSIGNED_LONG_LONG, C_INTEGER, UNSIGNED, unsigned long long),
    SCALAR(MPI_INT8_T, C_INTEGER, SIGNED, int8_t),
    SCALAR(MPI_INT16_T, C_INTEGER, SIGNED, int16_t),
    SCALAR(MPI_INT32_T, C_INTEGER, SIGNED, int32_t),
    SCALAR(MPI_INT64_T, C_INTEGER, SIGNED, int64_t),
    SCALAR(MPI_UINT8_T, C_INTEGER, UNSIGNED, uint8_t),
    SCALAR(MPI_UINT16_T, C_INTEGER, UNSIGNED, uint16_t),
    SCALAR(MPI_UINT32_T, C_INTEGER, UNSIGNED, uint32_t),
    SCALAR(MPI_UINT64_T, C_INTEGER, UNSIGNED, uint64_t),
    SCALAR(MPI_AINT, FORTRAN_INTEGER, SIGNED, MPI_Aint),
    SCALAR(MPI_OFFSET, FORTRAN_INTEGER, SIGNED, MPI_Offset),
    SCALAR(MPI_COUNT, FORTRAN_INTEGER, SIGNED, MPI_Count),
    SCALAR(MPI_INTEGER, FORTRAN_INTEGER, SIGNED, MPI_Fint),
    SCALAR(MPI_INTEGER1, FORTRAN_INTEGER, SIGNED, int8_t),
    SCALAR(MPI_INTEGER2, FORTRAN_INTEGER, SIGNED, int16_t),
    SCALAR(MPI_INTEGER4, FORTRAN_INTEGER, SIGNED, int32_t),
    SCALAR(MPI_INTEGER8, FORTRAN_INTEGER, SIGNED, int64_t),
    SCALAR(MPI_C_BOOL, LOGICAL, BOOLEAN, bool),
    SCALAR(MPI_CXX_BOOL, LOGICAL, BOOLEAN, bool),
    SCALAR(MPI_LOGICAL, LOGICAL, BOOLEAN, MPI_Fint),
    SCALAR(MPI_LOGICAL1, LOGICAL, BOOLEAN, int8_t),
    SCALAR(MPI_LOGICAL2, LOGICAL, BOOLEAN, int16_t),
    SCALAR(MPI_LOGICAL4, LOGICAL, BOOLEAN, int32_t),
    SCALAR(MPI_LOGICAL8, LOGICAL, BOOLEAN, int64_t),
    SCALAR(MPI_FLOAT, FLOATING, REAL, float),
    SCALAR(MPI_DOUBLE, FLOATING, REAL, double),
    SCALAR(MPI_LONG_DOUBLE, FLOATING, REAL, long double),
    SCALAR(MPI_REAL, FLOATING, REAL, float),
    SCALAR(MPI_DOUBLE_PRECISION, FLOATING, REAL, double),
    SCALAR(MPI_REAL4, FLOATING, REAL, float),
    SCALAR(MPI_REAL8, FLOATING, REAL, double),
    COMPLEX(MPI_C_FLOAT_COMPLEX, float),
    COMPLEX(MPI_C_DOUBLE_COMPLEX, double),
    COMPLEX(MPI_C_LONG_DOUBLE_COMPLEX, long double),
    COMPLEX(MPI_CXX_FLOAT_COMPLEX, float),
    COMPLEX(MPI_CXX_DOUBLE_COMPLEX, double),
    COMPLEX(MPI_CXX_LONG_DOUBLE_COMPLEX, long double),
    COMPLEX(MPI_COMPLEX, float),
    COMPLEX(MPI_DOUBLE_COMPLEX, double),
    COMPLEX(MPI_COMPLEX8, float),
    COMPLEX(MPI_COMPLEX16, double),
#ifdef MPIX_C_FLOAT16
    /* MPIX_SHORT_FLOAT is the same handle. */
    SCALAR(MPIX_C_FLOAT16, FLOATING, REAL, uint16_t),
    COMPLEX(MPIX_C_SHORT_FLOAT_COMPLEX, uint16_t),
    COMPLEX(MPIX_CXX_SHORT_FLOAT_COMPLEX, uint16_t),
#if OMPI_HAVE_FORTRAN_REAL2
    SCALAR(MPI_REAL2, FLOATING, REAL, uint16_t),
    COMPLEX(MPI_COMPLEX4, uint16_t),
#endif
#endif
#if OMPI_MAJOR_VERSION < 5
    /* Only 4.1 is sure to compute these as long double, whatever Fortran makes of them. */
    SCALAR(MPI_REAL16, FLOATING, REAL, long double),
    COMPLEX(MPI_COMPLEX32, long double),
#endif
    PAIR(MPI_SHORT_INT, SIGNED, short, SIGNED, int),
    PAIR(MPI_2INT, SIGNED, int, SIGNED, int),
    PAIR(MPI_LONG_INT, SIGNED, long, SIGNED, int),
    PAIR(MPI_FLOAT_INT, REAL, float, SIGNED, int),
    PAIR(MPI_DOUBLE_INT, REAL, double, SIGNED, int),
    PAIR(MPI_LONG_DOUBLE_INT, REAL, long double, SIGNED, int),
    PAIR(MPI_2INTEGER, SIGNED, MPI_Fint, SIGNED, MPI_Fint),
    PAIR(MPI_2REAL, REAL, float, REAL, float),
    PAIR(MPI_2DOUBLE_PRECISION, REAL, double, REAL, double),
};
const int element_count = LENGTH(elements);

const char *const op_names[OPS] = {"sum",    "prod",   "min",  "max",          "land",
                                   "lor",    "lxor",   "band", "bor",          "bxor",
                                   "minloc", "maxloc", "user", "user-ordered", "no op"};

const element_t *element_of(MPI_Datatype type)
{
    for (int i = 0; i < element_count; i++) {
        if (elements[i].type == type) {
            return &elements[i];
        }
    }
    FAIL("the datatype is not predefined");
}

bool element_allows(const element_t *element, op_t op)
{
    if (op == OP_USER || op == OP_USER_ORDERED) {
        return element->type == MPI_UINT64_T;
    }
    return op == OP_NONE || (element->ops >> op & 1);
}

bool element_is_long_double(const element_t *element)
{
    return element->fields[0].size > sizeof(double);
}

size_t element_size(const element_t *element)
{
    return element->fields[0].size + element->fields[1].size;
}

size_t field_value_bytes(const field_t *field)
{
    return field->size > sizeof(double) && LDBL_MANT_DIG == 64 ? 10 : field->size;
}

/* CUDA's hosts are little-endian, so an integer of any width is the start of a uint64_t. */
static uint64_t load_bits(const field_t *field, const void *element)
{
    uint64_t bits = 0;
    memcpy(&bits, (const char *)element + field->offset, field->size);
    return bits;
}

static void store_bits(const field_t *field, void *element, uint64_t bits)
{
    memcpy((char *)element + field->offset, &bits, field->size);
}

static bool is_half(const field_t *field)
{
    return field->number == NUMBER_REAL && field->size == 2;
}

typedef union real {
    float single;
    double twice;
    long double extended;
} real_t;

/* A long double holds every value of every field exactly. */
static long double load(const field_t *field, const void *element)
{
    if (is_half(field)) {
        return half_value((uint16_t)load_bits(field, element));
    }
    if (field->number == NUMBER_REAL) {
        real_t real = {0};
        memcpy(&real, (const char *)element + field->offset, field->size);
        return field->size == 4 ? real.single : field->size == 8 ? real.twice : real.extended;
    }
    const uint64_t bits = load_bits(field, element);
    const uint64_t sign = (uint64_t)1 << (8 * field->size - 1);
    return field->number == NUMBER_SIGNED ? (long double)(int64_t)((bits ^ sign) - sign)
                                          : (long double)bits;
}

static void store(const field_t *field, void *element, long double value)
{
    real_t real;
    if (field->number != NUMBER_REAL) {
        store_bits(field, element, (uint64_t)(int64_t)value);
        return;
    }
    if (is_half(field)) {
        store_bits(field, element, half_nearest((double)value));
        return;
    }
    if (field->size == 4) {
        real.single = (float)value;
    } else if (field->size == 8) {
        real.twice = (double)value;
    } else {
        real.extended = value;
    }
    memcpy((char *)element + field->offset, &real, field_value_bytes(field));
}

/* The ranks after so many add little, so that sums and products stay exact and in range. */
enum {
    FULL_RANKS = 9
};

static uint64_t generate_integer(const field_t *field, op_t op, bool tame, int rank, uint64_t bits)
{
    const uint64_t other = bits << 29 | bits >> 35;
    if (field->number == NUMBER_BOOLEAN) {
        return op == OP_LAND ? bits % 8 != 0 : op == OP_LOR ? bits % 8 == 0 : bits % 2;
    }
    /* Skewed, so that nine operands do not always give the same result. */
    switch (op) {
    case OP_SUM:
        return tame ? bits % (rank < FULL_RANKS ? 14 : 2) : bits;
    case OP_PROD:
        return tame ? 1U + (rank < 6 && bits % 2) : bits | 1;
    case OP_MIN:
    case OP_MAX:
        return tame ? bits >> (65 - 8 * field->size) : bits;
    case OP_LAND:
        return other % 8 ? bits : 0;
    case OP_LOR:
        return other % 8 ? 0 : bits;
    case OP_LXOR:
        return other % 2 ? 0 : bits;
    case OP_BAND:
        return bits | other | bits >> 17;
    case OP_BOR:
        return bits & other & bits >> 17;
    default:
        return bits;
    }
}

/* No product of these Gaussian primes lies on an axis, where the sign of zero depends on order. */
static void generate_complex_factor(const field_t *fields, uint64_t bits, void *value)
{
    static const int factors[8][2] = {{2, 1}, {-1, 2}, {-2, -1}, {1, -2},
                                      {3, 2}, {-2, 3}, {-3, -2}, {2, -3}};
    /* A half holds nine of the first four. */
    const int *factor = factors[bits % (is_half(fields) ? 4 : 8)];
    store(&fields[0], value, factor[0]);
    store(&fields[1], value, factor[1]);
}

void element_generate(const element_t *element, op_t op, bool tame, int rank, uint64_t bits,
                      void *value)
{
    static const float factors[8] = {1, -1, 2, -2, 0.5F, -0.5F, 3, 1.5F};
    const field_t *fields = element->fields;
    if (op == OP_NONE) {
        for (size_t offset = 0; offset < element->extent; offset += sizeof bits) {
            const uint64_t word = bits * (offset + 1);
            memcpy((char *)value + offset, &word, sizeof word);
        }
    } else if (op == OP_MINLOC || op == OP_MAXLOC) {
        /* Few values, so ties are common; and locations that do not follow the ranks. */
        store(&fields[0], value, (int)(bits % 4) - 2);
        store(&fields[1], value, (int)(bits / 4 % 1000));
    } else if (fields[0].number != NUMBER_REAL) {
        store_bits(&fields[0], value, generate_integer(&fields[0], op, tame, rank, bits));
    } else if (op == OP_PROD && rank >= FULL_RANKS) {
        for (int i = 0; i < 2 && fields[i].size; i++) {
            store(&fields[i], value, i == 0 ? factors[bits % 2] : 0);
        }
    } else if (op == OP_PROD && fields[1].size) {
        generate_complex_factor(fields, bits, value);
    } else if (op == OP_PROD) {
        /* A half holds six factors of three. */
        store(&fields[0], value, factors[bits % (is_half(fields) && rank >= 6 ? 6 : 8)]);
    } else {
        /* Doubles get more digits than a float holds. */
        const int64_t range = rank >= FULL_RANKS    ? 1 << 4
                              : is_half(fields)     ? 1 << 7
                              : fields[0].size == 4 ? 1 << 19
                                                    : 1 << 30;
        for (int i = 0; i < 2 && fields[i].size; i++, bits >>= 32) {
            store(&fields[i], value, (long double)((int64_t)(bits % (2 * range)) - range) / 4);
        }
    }
}

static uint64_t combine_integers(op_t op, uint64_t left, uint64_t right)
{
    switch (op) {
    case OP_SUM:
        return left + right;
    case OP_PROD:
        return left * right;
    case OP_LAND:
        return left && right;
    case OP_LOR:
        return left || right;
    case OP_LXOR:
        return !left != !right;
    case OP_BAND:
        return left & right;
    case OP_BOR:
        return left | right;
    case OP_BXOR:
        return left ^ right;
    case OP_USER:
        return left + right + 2 * left * right;
    default:
        break;
    }
    /* Composes the maps x -> (high | 1) * x + low, modulo 2^32: associative, not commutative. */
    const uint32_t left_factor = (uint32_t)(left >> 32) | 1;
    const uint32_t factor = left_factor * ((uint32_t)(right >> 32) | 1);
    const uint32_t term = left_factor * (uint32_t)right + (uint32_t)left;
    return (uint64_t)factor << 32 | term;
}

static void keep_extreme(const field_t *fields, bool minimum, void *left, const void *right)
{
    const long double ours = load(&fields[0], left);
    const long double theirs = load(&fields[0], right);
    const bool wins_tie = fields[1].size && load(&fields[1], right) < load(&fields[1], left);
    if (ours == theirs ? wins_tie : (theirs < ours) == minimum) {
        for (int i = 0; i < 2; i++) {
            memcpy((char *)left + fields[i].offset, (const char *)right + fields[i].offset,
                   fields[i].size);
        }
    }
}

void element_combine(const element_t *element, op_t op, void *left, const void *right)
{
    const field_t *first = &element->fields[0];
    const field_t *second = &element->fields[1];
    if (op == OP_MIN || op == OP_MAX || op == OP_MINLOC || op == OP_MAXLOC) {
        keep_extreme(element->fields, op == OP_MIN || op == OP_MINLOC, left, right);
    } else if (first->number != NUMBER_REAL) {
        store_bits(first, left,
                   combine_integers(op, load_bits(first, left), load_bits(first, right)));
    } else if (!second->size) {
        const long double a = load(first, left);
        const long double b = load(first, right);
        store(first, left, op == OP_SUM ? a + b : a * b);
    } else {
        const long double a = load(first, left);
        const long double b = load(second, left);
        const long double c = load(first, right);
        const long double d = load(second, right);
        store(first, left, op == OP_SUM ? a + c : a * c - b * d);
        store(second, left, op == OP_SUM ? b + d : a * d + b * c);
    }
}
