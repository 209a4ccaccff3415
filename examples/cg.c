/*
 * Solves Poisson's equation on a cube by conjugate gradients: A x = b, where A is the 7-point
 * stencil with zero boundaries. Each rank has a slab of planes. An iteration makes two allreduces
 * of one double in GPU memory, and exchanges the slabs' faces with its neighbors.
 *
 * The modes run the same kernels and calls. In `plain` the host waits before each call. In `stream`
 * it waits only to look at the residual after each round of iterations. In `graph` it also launches
 * a whole round at once, if the transport's calls can be captured.
 *
 * The host makes b from a known x, so the answer is checked by code that shares nothing with the
 * kernels or the exchange.
 */
#include "cg.h"
#include "cg_transport.h"
#include "example.h"

#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct solver {
    slab_t slab;
    double bb; /* b · b */
    CUfunction turn, advance;
    transport_t transport;
} solver_t;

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
    return 20 * (n + 1);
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

static double *vector_alloc(int planes)
{
    const size_t plane = (size_t)n * n;
    return (double *)device_alloc((planes + 2) * plane * sizeof(double)) + plane;
}

/* Starts from x = 0, so r = b. Returns b · b. */
static double set_up(slab_t *slab)
{
    const int planes = first_plane(rank + 1) - first_plane(rank);
    const int plane = n * n, points = plane * planes;
    const size_t bytes = points * sizeof(double);
    *slab = (slab_t){
        .n = n,
        .planes = planes,
        .x = vector_alloc(planes),
        .r = vector_alloc(planes),
        .p = {vector_alloc(planes), vector_alloc(planes)},
        .rr = device_alloc(CG_ROUND * sizeof(double)),
        .pap = device_alloc(CG_ROUND * sizeof(double)),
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
    check(cuMemcpyHtoD((CUdeviceptr)slab->rr, &bb, sizeof bb));
    check(cuStreamSynchronize(NULL));
    free(b);
    return bb;
}

static void load_kernels(solver_t *solver)
{
    CUmodule module;
    check(cuModuleLoadData(&module, cg_kernels_image));
    check(cuModuleGetFunction(&solver->turn, module, "cg_turn"));
    check(cuModuleGetFunction(&solver->advance, module, "cg_advance"));
}

/* Libraries connect their ranks in the first calls, so those are made here. Returns the seconds. */
static double connect_ranks(solver_t *solver, bool ordered, const char *nccl)
{
    const double start = MPI_Wtime();
    solver->transport = nccl ? open_nccl(nccl) : open_mpi(ordered);
    solver->transport.exchange_faces(solver->slab.r, n * n, solver->slab.planes);
    solver->transport.sum_over_ranks(solver->slab.pap); /* still zero */
    check(cuStreamSynchronize(stream));
    return MPI_Wtime() - start;
}

static void launch(CUfunction kernel, slab_t *slab, int k)
{
    const int columns = n * n * ((slab->planes + CG_DEPTH - 1) / CG_DEPTH);
    void *arguments[] = {slab, &k};
    check(cuLaunchKernel(kernel, (columns + CG_THREADS - 1) / CG_THREADS, 1, 1, CG_THREADS, 1, 1, 0,
                         stream, arguments, NULL));
}

static void queue_round(solver_t *solver)
{
    slab_t *slab = &solver->slab;
    for (int k = 0; k < CG_ROUND; k++) {
        solver->transport.exchange_faces(slab->r, n * n, slab->planes);
        launch(solver->turn, slab, k);
        solver->transport.sum_over_ranks(&slab->pap[k]);
        launch(solver->advance, slab, k);
        solver->transport.sum_over_ranks(&slab->rr[(k + 1) % CG_ROUND]);
    }
}

static CUgraphExec capture_round(solver_t *solver)
{
    CUgraph graph;
    CUgraphExec round;
    check(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    queue_round(solver);
    check(cuStreamEndCapture(stream, &graph));
    check(cuGraphInstantiateWithFlags(&round, graph, 0));
    check(cuGraphDestroy(graph));
    return round;
}

/* Returns the number of iterations. */
static int solve(solver_t *solver, bool in_graph)
{
    const double enough = tolerance * tolerance * solver->bb;
    int iterations = 0;
    start_clock();
    CUgraphExec round = in_graph ? capture_round(solver) : NULL;
    for (double rr = solver->bb; rr > enough && iterations < most_iterations();
         iterations += CG_ROUND) {
        if (round) {
            check(cuGraphLaunch(round, stream));
        } else {
            queue_round(solver);
        }
        check(cuMemcpyDtoHAsync(&rr, (CUdeviceptr)solver->slab.rr, sizeof rr, stream));
        check(cuStreamSynchronize(stream));
    }
    stop_clock();
    if (round) {
        check(cuGraphExecDestroy(round));
    }
    return iterations;
}

static double distance_from_solution(const slab_t *slab)
{
    const int points = n * n * slab->planes;
    double *x = host_alloc(points * sizeof *x), sum = 0;
    check(cuMemcpyDtoH(x, (CUdeviceptr)slab->x, points * sizeof *x));
    for (int i = 0; i < points; i++) {
        sum += pow(x[i] - solution(i % n, i / n % n, first_plane(rank) + i / (n * n)), 2);
    }
    free(x);
    return sqrt(global_sum(sum));
}

int main(int argc, char **argv)
{
    const char *mode = "plain", *nccl = NULL;
    const option_spec_t options[] = {
        {"--size", "points along an edge of the cube", .value = &n, .most = 1024},
        {"--mode", "plain (the default), stream or graph", .text = &mode},
        {"--nccl", "a library, such as libnccl.so.2, to use in place of MPI", .text = &nccl},
        {0}};
    start("cg", options, argc, argv);
    const bool wants_graph = strcmp(mode, "graph") == 0;
    const bool ordered = wants_graph || strcmp(mode, "stream") == 0;
    if (!ordered && strcmp(mode, "plain") != 0) {
        refuse("--mode is plain, stream or graph, not \"%s\"", mode);
    }
    if (nccl && !ordered) {
        refuse("--nccl needs --mode stream or graph");
    }
    if (n < ranks) {
        refuse("--size %d leaves some of the %d ranks without a plane", n, ranks);
    }
    if (ordered) {
        check(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    }

    solver_t solver;
    load_kernels(&solver);
    solver.bb = set_up(&solver.slab);
    const double connecting = connect_ranks(&solver, ordered, nccl);
    const bool in_graph = wants_graph && solver.transport.enqueues;
    const int iterations = solve(&solver, in_graph);
    solver.transport.close();

    /* The error is at most the residual over A's least eigenvalue. */
    const double allowed = tolerance * sqrt(solver.bb) / (6 - 6 * cos(M_PI / (n + 1)));
    const double error = distance_from_solution(&solver.slab);
    if (rank == 0) {
        printf("cg: connected in %.4f s; calls are %s\n", connecting,
               in_graph                    ? "in a graph"
               : solver.transport.enqueues ? "enqueued"
                                           : "synchronous");
        printf("cg: %d^3 unknowns, %d iterations, error %.1e (allowed: %.1e)\n", n, iterations,
               error, allowed);
    }
    return finish(error <= allowed);
}
