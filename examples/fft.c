/*
 * Transforms a cube of complex doubles forward and back, as a spectral solver does in each step.
 * In space a rank has a slab of z, [z / ranks][y][x]; in the spectrum a slab of y,
 * [z][y / ranks][x]. cuFFT does the planes and then the lines along z, with an alltoall between.
 *
 * The field is a product of three damped waves, whose transform is known in closed form. No value
 * of either is zero, and the axes differ, so a misplaced block shows.
 */
#include "example.h"
#include "example_nccl.h"

#include <complex.h>
#include <cufft.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static const double allowed = 1e-11; /* relative error */
static int n = 256;
static int round_trips = 20;

static int thickness; /* of a slab */
static size_t points; /* in a slab */
static cufftHandle planes, lines;
static cufftDoubleComplex *blocks; /* [rank][z / ranks][y / ranks][x] */

static void check_fft(cufftResult result)
{
    if (result != CUFFT_SUCCESS) {
        fail("cuFFT failed with cufftResult %d", (int)result);
    }
}

static void make_plans(void)
{
    int shape[] = {n, n};
    const int plane = n * n, line_count = thickness * n;
    check_fft(
        cufftPlanMany(&planes, 2, shape, shape, 1, plane, shape, 1, plane, CUFFT_Z2Z, thickness));
    check_fft(cufftPlanMany(&lines, 1, shape, shape, line_count, 1, shape, line_count, 1, CUFFT_Z2Z,
                            line_count));
}

/* Copies one run of y / ranks rows from each of a slab's planes. Pitches are in points. */
static void copy_block(void *to, size_t to_pitch, const void *from, size_t from_pitch)
{
    const CUDA_MEMCPY2D copy = {
        .srcMemoryType = CU_MEMORYTYPE_UNIFIED,
        .srcDevice = (CUdeviceptr)from,
        .srcPitch = from_pitch * sizeof *blocks,
        .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
        .dstDevice = (CUdeviceptr)to,
        .dstPitch = to_pitch * sizeof *blocks,
        .WidthInBytes = sizeof *blocks * thickness * n,
        .Height = thickness,
    };
    check(cuMemcpy2DAsync(&copy, NULL));
}

static void exchange_by_nccl(const double *from, double *to, int count)
{
    check_nccl(nccl.GroupStart());
    for (size_t peer = 0; peer < (size_t)ranks; peer++) {
        swap_with((int)peer, from + peer * count, to + peer * count, count);
    }
    check_nccl(nccl.GroupEnd());
}

static void exchange(const void *from, void *to)
{
    /* As doubles, for which every MPI library has a fast path. */
    const int count = (int)(2 * points / ranks);
    if (nccl_world) {
        exchange_by_nccl(from, to, count);
        return;
    }
    enter_collective();
    MPI_Alltoall(from, count, MPI_DOUBLE, to, count, MPI_DOUBLE, MPI_COMM_WORLD);
    leave_collective();
}

static void forward(cufftDoubleComplex *field, cufftDoubleComplex *spectrum)
{
    const int run = thickness * n;
    check_fft(cufftExecZ2Z(planes, field, spectrum, CUFFT_FORWARD));
    for (int peer = 0; peer < ranks; peer++) {
        copy_block(blocks + points / ranks * peer, run, spectrum + run * peer, n * n);
    }
    exchange(blocks, spectrum);
    check_fft(cufftExecZ2Z(lines, spectrum, spectrum, CUFFT_FORWARD));
}

/* Like cuFFT's own, it leaves the field n^3 times too large. */
static void backward(cufftDoubleComplex *spectrum, cufftDoubleComplex *field)
{
    const int run = thickness * n;
    check_fft(cufftExecZ2Z(lines, spectrum, field, CUFFT_INVERSE));
    exchange(field, blocks);
    for (int peer = 0; peer < ranks; peer++) {
        copy_block(field + run * peer, n * n, blocks + points / ranks * peer, run);
    }
    check_fft(cufftExecZ2Z(planes, field, field, CUFFT_INVERSE));
}

static double complex wave(int axis, int j)
{
    return cexp((-1.0 / n + I * (axis + 1)) * j);
}

/* The sum of a geometric series. */
static double complex wave_transform(int axis, int k)
{
    return (1 - wave(axis, n)) / (1 - wave(axis, 1) * cexp(-2 * M_PI * I * k / n));
}

/* This rank's slab of factor(0, x) factor(1, y) factor(2, z), cut along the axis `cut`. */
static double complex *tabulate(double complex (*factor)(int, int), int cut)
{
    double complex along[3][n];
    int extent[] = {n, n, n};
    extent[cut] = thickness;
    for (int axis = 0; axis < 3; axis++) {
        for (int j = 0; j < extent[axis]; j++) {
            along[axis][j] = factor(axis, axis == cut ? thickness * rank + j : j);
        }
    }
    double complex *slab = host_alloc(points * sizeof *slab), *next = slab;
    for (int z = 0; z < extent[2]; z++) {
        for (int y = 0; y < extent[1]; y++) {
            for (int x = 0; x < n; x++) {
                *next++ = along[0][x] * along[1][y] * along[2][z];
            }
        }
    }
    return slab;
}

static double squared(double complex value)
{
    return creal(value) * creal(value) + cimag(value) * cimag(value);
}

static double relative_error(const void *on_device, double scale, const double complex *expected)
{
    double complex *found = host_alloc(points * sizeof *found);
    double error = 0, norm = 0;
    check(cuMemcpyDtoH(found, (CUdeviceptr)on_device, points * sizeof *found));
    for (size_t i = 0; i < points; i++) {
        error += squared(scale * found[i] - expected[i]);
        norm += squared(expected[i]);
    }
    free(found);
    error = global_sum(error);
    return sqrt(error / global_sum(norm));
}

int main(int argc, char **argv)
{
    const char *library = NULL;
    const option_spec_t options[] = {
        {"--size", "points along an edge of the cube; a multiple of the ranks", .value = &n,
         .most = 1000},
        {"--round-trips", "transforms forward and back", .value = &round_trips, .most = 1000000},
        {"--nccl", "a library, such as libnccl.so.2, to use in place of MPI", .text = &library},
        {0},
    };
    start("fft", options, argc, argv);
    if (n % ranks != 0) {
        refuse("--size %d is not a multiple of the %d ranks", n, ranks);
    }
    thickness = n / ranks;
    points = (size_t)thickness * n * n;
    make_plans();

    const size_t bytes = points * sizeof *blocks;
    cufftDoubleComplex *field = device_alloc(bytes);
    cufftDoubleComplex *spectrum = device_alloc(bytes);
    cufftDoubleComplex *result = device_alloc(bytes);
    blocks = device_alloc(bytes);
    double complex *known_field = tabulate(wave, 2);
    double complex *known_spectrum = tabulate(wave_transform, 1);
    check(cuMemcpyHtoD((CUdeviceptr)field, known_field, bytes));
    if (library) {
        start_nccl(library);
        exchange(blocks, spectrum); /* it connects the ranks in its first call */
    }

    start_clock();
    for (int trip = 0; trip < round_trips; trip++) {
        forward(field, spectrum);
        backward(spectrum, result);
    }
    stop_clock();

    const double there = relative_error(spectrum, 1, known_spectrum);
    const double back = relative_error(result, pow(n, -3), known_field);
    if (rank == 0) {
        printf("fft: %d^3 points, %d round trips, error %.1e forward and %.1e back "
               "(allowed: %.0e)\n",
               n, round_trips, there, back, allowed);
    }
    if (library) {
        stop_nccl();
    }
    free(known_field);
    free(known_spectrum);
    return finish(there <= allowed && back <= allowed);
}
