#include "tests/kernels/reference.h"

#include "tests/half.h"
#include "tests/kernels/rig.h"

#include <string.h>

/* The tests' patterns have one level: pieces, or elements of a table, with a gap after each. */
static uint64_t place_of(const coll_gpu_operand_t *operand, uint64_t byte)
{
    const coll_gpu_pattern_t *pattern = operand->pattern;
    uint64_t index = operand->skip + byte;

    if (pattern == NULL) {
        return operand->address + index;
    }
    uint64_t size = pattern->level[0].size;
    int64_t shift = 0;

    for (size_t i = 0; pattern->table != NULL && i < pattern->table->count; i++) {
        shift =
            pattern->table->runs[i].start <= index % size ? pattern->table->runs[i].shift : shift;
    }
    return operand->address + index / size * (size + pattern->level[0].gap) + index % size + shift;
}

typedef union value {
    float single;
    double twice;
    double parts[2];
    uint8_t byte;
    int16_t integer;
    uint16_t half[2]; /* the second is the imaginary part */
} value_t;

static value_t combine_halves(coll_gpu_arithmetic_t arithmetic, value_t left, value_t right)
{
    const float a = half_value(left.half[0]);
    const float b = half_value(left.half[1]);
    const float c = half_value(right.half[0]);
    const float d = half_value(right.half[1]);

    switch (arithmetic.op) {
    case COLL_GPU_MIN:
        return a < c ? left : right;
    case COLL_GPU_MAX:
        return a > c ? left : right;
    case COLL_GPU_SUM: /* exact in a double */
        return (value_t){.half = {half_nearest((double)a + c), half_nearest((double)b + d)}};
    default:
        return arithmetic.element == COLL_GPU_HALF
                   ? (value_t){.half = {half_nearest(a * c)}}
                   : (value_t){.half = {half_nearest(a * c - b * d), half_nearest(a * d + b * c)}};
    }
}

static value_t combine(coll_gpu_arithmetic_t arithmetic, value_t a, value_t b)
{
    switch (arithmetic.element) {
    case COLL_GPU_FLOAT:
        return (value_t){.single = a.single + b.single};
    case COLL_GPU_DOUBLE:
        return (value_t){.twice = a.twice + b.twice};
    case COLL_GPU_DOUBLE_COMPLEX:
        return (value_t){.parts = {a.parts[0] + b.parts[0], a.parts[1] + b.parts[1]}};
    case COLL_GPU_UINT8:
        return arithmetic.op == COLL_GPU_SUM ? (value_t){.byte = (uint8_t)(a.byte + b.byte)} : b;
    case COLL_GPU_HALF:
    case COLL_GPU_HALF_COMPLEX:
        return combine_halves(arithmetic, a, b);
    case COLL_GPU_FLOAT16:
    case COLL_GPU_BFLOAT16:
        return (value_t){.single =
                             narrow_apply((int)arithmetic.op - COLL_GPU_SUM, a.single, b.single)};
    case COLL_GPU_INT16:
        return a.integer > b.integer ? a : b;
    default:
        return b;
    }
}

void reference_predict(const coll_gpu_transfer_t *move, coll_gpu_arithmetic_t arithmetic,
                       const unsigned char *before, unsigned char *expected)
{
    size_t size = coll_gpu_element_bytes(arithmetic.element);
    bool widens = coll_gpu_element_widens(arithmetic.element);
    bool is_bfloat = arithmetic.element == COLL_GPU_BFLOAT16;

    if (move->shape == COLL_GPU_TRANSPOSE) {
        for (int from = 0; from < move->sources; from++) {
            for (int to = 0; to < move->targets; to++) {
                memcpy(expected + place_of(&move->target[to], from * move->bytes),
                       before + place_of(&move->source[from], to * move->bytes), move->bytes);
            }
        }
        return;
    }
    if (move->sources == 1 && move->targets == 1 && !coll_gpu_transfer_is_strided(move)) {
        memcpy(expected + place_of(move->target, 0), before + place_of(move->source, 0),
               move->bytes);
        return;
    }
    for (uint64_t at = 0; at < move->bytes; at += size) {
        value_t fold[RIG_MOST_OPERANDS] = {0};

        for (int i = 0; i < move->sources; i++) {
            memcpy(&fold[i], before + place_of(&move->source[i], at), size);
            if (widens) {
                fold[i].single = narrow_value(is_bfloat, fold[i].half[0]);
            }
            fold[i] = i > 0 ? combine(arithmetic, fold[i - 1], fold[i]) : fold[i];
        }
        for (int i = 0; widens && i < move->sources; i++) {
            fold[i].half[0] = narrow_nearest(is_bfloat, fold[i].single);
        }
        for (int i = 0; i < move->targets; i++) {
            int last = move->shape == COLL_GPU_CHAIN && i < move->sources ? i : move->sources - 1;
            memcpy(expected + place_of(&move->target[i], at), &fold[last], size);
        }
    }
}
