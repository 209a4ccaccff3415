/*
 * Solves Poisson's equation on a cube by conjugate gradients: A x = b, where A is the 7-point
 * stencil with zero boundaries. Each rank has a slab of planes. An iteration makes two allreduces
 * of one double in GPU memory, and exchanges the slabs' faces with its neighbors on a Cartesian
 * communicator.
 *
 * The host makes b from a known x, so the answer is checked by code that shares nothing with the
 * kernels or the exchange.
 */
#include "cg.h"
#include "example.h"

#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    BLOCKS = 1024,
    LOOK_EVERY = 10 /* iterations; a look at the residual costs a copy to the host */
};

static const double tolerance = 1e-8; /* of |r| / |b| */
static int n = 192;

extern const unsigned long long cg_kernels_image[];

static int first_plane(int of_rank)
{
    return n * of_rank / ranks;
}

/* Twice what theory allows for this tolerance. */
static int most_iterations(void)
{
    return 2 * LOOK_EVERY * (n + 1);
}

/* Noise, so that all of A's eigenvectors have a part in it. */
static double solution(int x, int y, int z)
{
    if (x < 0 || x >= n || y < 0 || y >= n || z < 0 || z >= n) {
        return 0;
    }
    uint64_t bits = (((uint64_t)z * n + y) * n + x + 1) * 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 32) * 0x9e3779b97f4a7c15;
    return (double)(bits >> 11) / 0x1p52 - 1;
}

/* Starts from x = 0, so r = p = b. Returns b · b. */
static double set_up(slab_t *slab)
{
    const int plane = n * n, points = plane * (first_plane(rank + 1) - first_plane(rank));
    const size_t bytes = points * sizeof(double);
    *slab = (slab_t){
        .n = n,
        .points = points,
        .x = device_alloc(bytes),
        .r = device_alloc(bytes),
        .p = (double *)device_alloc(bytes + 2 * sizeof(double) * plane) + plane,
        .q = device_alloc(bytes),
        .rr = device_alloc((most_iterations() + 1) * sizeof(double)),
        .pq = device_alloc(most_iterations() * sizeof(double)),
    };

    double *b = host_alloc(bytes), bb = 0;
    for (int i = 0; i < points; i++) {
        const int x = i % n, y = i / n % n, z = first_plane(rank) + i / plane;
        b[i] = 6 * solution(x, y, z) - solution(x - 1, y, z) - solution(x + 1, y, z) -
               solution(x, y - 1, z) - solution(x, y + 1, z) - solution(x, y, z - 1) -
               solution(x, y, z + 1);
        bb += b[i] * b[i];
    }
    bb = global_sum(bb);
    check(cuMemcpyHtoD((CUdeviceptr)slab->r, b, bytes));
    check(cuMemcpyHtoD((CUdeviceptr)slab->p, b, bytes));
    check(cuMemcpyHtoD((CUdeviceptr)slab->rr, &bb, sizeof bb));
    free(b);
    return bb;
}

/*
 * Fills p's ghost planes from the ranks below and above. At an end of the line one is
 * MPI_PROC_NULL, and that plane stays zero. A collective, as MPI_Sendrecv on GPU memory needs a
 * CUDA-aware MPI.
 */
static void exchange_faces(const slab_t *slab, MPI_Comm line)
{
    const int plane = n * n;
    const int counts[] = {plane, plane};
    const int faces[] = {0, slab->points - plane};
    const int ghosts[] = {0, slab->points + plane};
    enter_collective();
    MPI_Neighbor_alltoallv(slab->p, counts, faces, MPI_DOUBLE, slab->p - plane, counts, ghosts,
                           MPI_DOUBLE, line);
    leave_collective();
}

static void sum_over_ranks(double *on_device)
{
    enter_collective();
    MPI_Allreduce(MPI_IN_PLACE, on_device, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    leave_collective();
}

static void launch(CUfunction kernel, slab_t *slab, int k)
{
    void *arguments[] = {slab, &k};
    check(cuLaunchKernel(kernel, BLOCKS, 1, 1, CG_THREADS, 1, 1, 0, NULL, arguments, NULL));
}

/* Returns the number of iterations. */
static int solve(slab_t *slab, double bb)
{
    CUmodule module;
    CUfunction multiply, advance, turn;
    check(cuModuleLoadData(&module, cg_kernels_image));
    check(cuModuleGetFunction(&multiply, module, "cg_multiply"));
    check(cuModuleGetFunction(&advance, module, "cg_advance"));
    check(cuModuleGetFunction(&turn, module, "cg_turn"));

    MPI_Comm line;
    MPI_Cart_create(MPI_COMM_WORLD, 1, &ranks, (const int[]){false}, false, &line);

    int k = 0;
    start_clock();
    for (double rr = bb; rr > tolerance * tolerance * bb && k < most_iterations();) {
        exchange_faces(slab, line);
        launch(multiply, slab, k);
        sum_over_ranks(&slab->pq[k]);
        launch(advance, slab, k);
        sum_over_ranks(&slab->rr[k + 1]);
        launch(turn, slab, k);
        if (++k % LOOK_EVERY == 0) {
            check(cuMemcpyDtoH(&rr, (CUdeviceptr)&slab->rr[k], sizeof rr));
        }
    }
    stop_clock();
    MPI_Comm_free(&line);
    return k;
}

static double distance_from_solution(const slab_t *slab)
{
    double *x = host_alloc(slab->points * sizeof *x), sum = 0;
    check(cuMemcpyDtoH(x, (CUdeviceptr)slab->x, slab->points * sizeof *x));
    for (int i = 0; i < slab->points; i++) {
        sum += pow(x[i] - solution(i % n, i / n % n, first_plane(rank) + i / (n * n)), 2);
    }
    free(x);
    return sqrt(global_sum(sum));
}

int main(int argc, char **argv)
{
    const option_spec_t options[] = {{"--size", "points along an edge of the cube", &n, 1024}, {0}};
    start("cg", options, argc, argv);
    if (n < ranks) {
        refuse("--size %d leaves some of the %d ranks without a plane", n, ranks);
    }

    slab_t slab;
    const double bb = set_up(&slab);
    const int iterations = solve(&slab, bb);

    /* The error is at most the residual over A's least eigenvalue. */
    const double allowed = tolerance * sqrt(bb) / (6 - 6 * cos(M_PI / (n + 1)));
    const double error = distance_from_solution(&slab);
    if (rank == 0) {
        printf("cg: %d^3 unknowns, %d iterations, error %.1e (allowed: %.1e)\n", n, iterations,
               error, allowed);
    }
    return finish(error <= allowed);
}
