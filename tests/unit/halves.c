/*
 * What coll_gpu_verify lets pass in half precision, and the conversions of coll_gpu_half.h.
 */
#include "coll_gpu/engine/compare.h"
#include "include/coll_gpu_half.h"
#include "tests/half.h"
#include "tests/unit/expect.h"

#include <stdbool.h>

#define RANKS 2 /* so the tolerance is 2^-7 of the magnitude */

static void test_magnitudes(void)
{
    for (unsigned bits = 0; bits <= UINT16_MAX; bits++) {
        uint16_t half = (uint16_t)bits;
        uint16_t magnitude = 0;

        CASE("the magnitude of %#x", bits);
        coll_gpu_take_magnitudes(COLL_GPU_HALF, &half, &magnitude, sizeof half);
        EXPECT(magnitude == (isnan(half_value(half)) ? HALF_NAN : half & ~HALF_SIGN));
    }
}

/* Every number, and the floats at and beside each tie of either format. */
static void test_conversions(bool is_bfloat)
{
    for (uint32_t bits = 0; bits <= UINT16_MAX; bits++) {
        const float value = narrow_value(is_bfloat, bits);
        const float found = coll_gpu_half_widen(is_bfloat, bits);

        CASE("the value of %#x", bits);
        EXPECT(isnan(value) ? isnan(found) : found == value && !signbit(found) == !signbit(value));
    }
    for (uint32_t i = 0; i < 3U << 20; i++) {
        const uint32_t bits = (i / 3 << 12) + i % 3 - 1;
        float value = 0;

        memcpy(&value, &bits, sizeof value);
        if (coll_gpu_half_round(is_bfloat, value) != narrow_nearest(is_bfloat, value)) {
            CASE("rounding %a", value);
            EXPECT(false);
        }
    }
}

/* The results differ in the first of two halves. The second of both is `other`. */
static bool agree(coll_gpu_element_t element, coll_gpu_op_t op, double seen, double host,
                  double other, double magnitude)
{
    uint16_t ours[] = {half_nearest(seen), half_nearest(other)};
    uint16_t theirs[] = {half_nearest(host), half_nearest(other)};
    coll_gpu_results_t results = {{element, op}, RANKS, ours, theirs, sizeof ours};
    uint64_t same = coll_gpu_compare_results(&results);

    if (op == COLL_GPU_SUM) {
        theirs[0] = half_nearest(magnitude);
        same = coll_gpu_bound_differences(&results);
    }
    return same == sizeof ours;
}

static void test_tolerance(void)
{
    CASE("sums");
    EXPECT(agree(COLL_GPU_HALF, COLL_GPU_SUM, -3, 5, 1, 1024));
    EXPECT(!agree(COLL_GPU_HALF, COLL_GPU_SUM, -4, 5, 1, 1024));
    EXPECT(agree(COLL_GPU_HALF_COMPLEX, COLL_GPU_SUM, -3, 5, 1, 1024));
    EXPECT(!agree(COLL_GPU_HALF_COMPLEX, COLL_GPU_SUM, NAN, 5, 1, 1024));

    CASE("a sum that overflows in one order only");
    EXPECT(agree(COLL_GPU_HALF, COLL_GPU_SUM, INFINITY, 60000, 1, INFINITY));

    CASE("products");
    EXPECT(agree(COLL_GPU_HALF, COLL_GPU_PROD, 1032, 1024, 1024, 0));
    EXPECT(!agree(COLL_GPU_HALF, COLL_GPU_PROD, 1033, 1024, 1024, 0));
    EXPECT(agree(COLL_GPU_HALF_COMPLEX, COLL_GPU_PROD, 1040, 1024, 1024, 0));
    EXPECT(!agree(COLL_GPU_HALF_COMPLEX, COLL_GPU_PROD, 1041, 1024, 1024, 0));

    CASE("extremes");
    EXPECT(agree(COLL_GPU_HALF, COLL_GPU_MAX, -0.0, 0.0, 1, 0));
    EXPECT(!agree(COLL_GPU_HALF, COLL_GPU_MAX, 0x1p-24, 0, 1, 0));
}

int main(void)
{
    test_magnitudes();
    test_conversions(false);
    test_conversions(true);
    test_tolerance();
    return EXIT_SUCCESS;
}
