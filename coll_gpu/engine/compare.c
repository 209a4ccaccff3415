#include "coll_gpu/engine/compare.h"

#include "coll_gpu/plan/encode.h"
#include "include/coll_gpu_half.h"

#include <float.h>
#include <math.h>

/* Of a complex number, each part counts as one. */
typedef struct real {
    uint64_t bytes;
    double epsilon;
    double least;
    bool is_bfloat;
} real_t;

static real_t real_of(coll_gpu_element_t element)
{
    switch (element) {
    case COLL_GPU_BFLOAT16:
        return (real_t){sizeof(uint16_t), 0x1p-7, FLT_MIN, true};
    case COLL_GPU_FLOAT16:
    case COLL_GPU_HALF:
    case COLL_GPU_HALF_COMPLEX:
        return (real_t){sizeof(uint16_t), 0x1p-10, 0x1p-14, false};
    case COLL_GPU_FLOAT:
    case COLL_GPU_FLOAT_COMPLEX:
        return (real_t){sizeof(float), FLT_EPSILON, FLT_MIN, false};
    default:
        return (real_t){sizeof(double), DBL_EPSILON, DBL_MIN, false};
    }
}

static double get(real_t real, const void *array, uint64_t i)
{
    if (real.bytes == sizeof(uint16_t)) {
        return coll_gpu_half_widen(real.is_bfloat, ((const uint16_t *)array)[i]);
    }
    return real.bytes == sizeof(float) ? ((const float *)array)[i] : ((const double *)array)[i];
}

static void put(real_t real, void *array, uint64_t i, double magnitude)
{
    if (real.bytes == sizeof(uint16_t)) {
        ((uint16_t *)array)[i] = coll_gpu_half_round(real.is_bfloat, (float)magnitude);
    } else if (real.bytes == sizeof(float)) {
        ((float *)array)[i] = (float)magnitude;
    } else {
        ((double *)array)[i] = magnitude;
    }
}

static double distance(double a, double b)
{
    if (a == b || (isnan(a) && isnan(b))) {
        return 0;
    }
    return isnan(a - b) ? INFINITY : fabs(a - b);
}

/* Each of the two results has a rounding error for each rank; a complex product has several. */
static bool is_within(const coll_gpu_results_t *results, double difference, double magnitude)
{
    real_t real = real_of(results->arithmetic.element);

    return !(difference > 4.0 * results->ranks * (real.epsilon * magnitude + real.least));
}

static bool numbers_agree(const coll_gpu_results_t *results, uint64_t i)
{
    coll_gpu_element_t element = results->arithmetic.element;
    real_t real = real_of(element);
    double host = get(real, results->host, i);
    double seen = get(real, results->seen, i);
    bool is_complex = coll_gpu_element_is_complex(element);

    switch (results->arithmetic.op) {
    case COLL_GPU_SUM:
        put(real, results->seen, i, distance(seen, host));
        return true;
    case COLL_GPU_PROD:
        return is_within(results, distance(seen, host),
                         fabs(host) + (is_complex ? fabs(get(real, results->host, i ^ 1)) : 0));
    default: /* whether a NaN is the least, or the greatest, depends on the order */
        return seen == host || isnan(seen) || isnan(host);
    }
}

uint64_t coll_gpu_compare_results(const coll_gpu_results_t *results)
{
    const char *seen = results->seen;
    const char *host = results->host;
    uint64_t step = real_of(results->arithmetic.element).bytes;
    uint64_t at = 0;

    if (coll_gpu_element_is_floating(results->arithmetic.element)) {
        while (at < results->bytes && numbers_agree(results, at / step)) {
            at += step;
        }
        return at;
    }
    while (at < results->bytes && seen[at] == host[at]) {
        at++;
    }
    return at;
}

uint64_t coll_gpu_bound_differences(const coll_gpu_results_t *results)
{
    real_t real = real_of(results->arithmetic.element);
    uint64_t i = 0;

    while (i < results->bytes / real.bytes &&
           is_within(results, get(real, results->seen, i), get(real, results->host, i))) {
        i++;
    }
    return i * real.bytes;
}

void coll_gpu_take_magnitudes(coll_gpu_element_t element, const void *from, void *to,
                              uint64_t bytes)
{
    real_t real = real_of(element);

    for (uint64_t i = 0; i < bytes / real.bytes; i++) {
        put(real, to, i, fabs(get(real, from, i)));
    }
}
