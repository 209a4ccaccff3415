/*
 * MPI's predefined datatypes and operations, and the tests' own arithmetic on them, which shares
 * nothing with the component or with Open MPI.
 */
#ifndef TESTS_ELEMENT_H
#define TESTS_ELEMENT_H

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    ELEMENT_MAX_BYTES = 32
};

typedef enum op {
    OP_SUM,
    OP_PROD,
    OP_MIN,
    OP_MAX,
    OP_LAND,
    OP_LOR,
    OP_LXOR,
    OP_BAND,
    OP_BOR,
    OP_BXOR,
    OP_MINLOC,
    OP_MAXLOC,
    OP_USER,         /* commutative, on MPI_UINT64_T */
    OP_USER_ORDERED, /* not commutative, on MPI_UINT64_T */
    OP_NONE,         /* the call only moves data */
    OPS
} op_t;

typedef enum number {
    NUMBER_SIGNED,
    NUMBER_UNSIGNED,
    NUMBER_BOOLEAN,
    NUMBER_REAL
} number_t;

typedef struct field {
    number_t number;
    size_t offset;
    size_t size; /* 0 if the element has no such field */
} field_t;

typedef struct element {
    const char *name;
    MPI_Datatype type;
    unsigned ops; /* a bit for each predefined op that MPI allows */
    size_t extent;
    field_t fields[2]; /* the value, then the imaginary part or the location */
} element_t;

extern const element_t elements[];
extern const int element_count;
extern const char *const op_names[OPS];

const element_t *element_of(MPI_Datatype type);
bool element_allows(const element_t *element, op_t op);
bool element_is_long_double(const element_t *element);
size_t element_size(const element_t *element);

/* How many of a field's bytes a computed value defines: x87's long double has six to spare. */
size_t field_value_bytes(const field_t *field);

/*
 * Makes from random bits an operand of `rank`, such that up to nine combine exactly in any order.
 * `tame` integers are not negative and do not overflow, which is all that Open MPI's own ops get
 * right: they saturate 8- and 16-bit sums under AVX, and mistake the sign of some 64-bit types.
 */
void element_generate(const element_t *element, op_t op, bool tame, int rank, uint64_t bits,
                      void *value);

/* left = left op right. Padding is neither read nor written, and nothing need be aligned. */
void element_combine(const element_t *element, op_t op, void *left, const void *right);

#endif
