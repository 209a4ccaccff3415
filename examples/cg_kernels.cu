/*
 * The two steps of iteration k of a round of conjugate gradients, one for each dot product. Memory
 * bounds them, so A p is computed in both and never stored. The scalars never leave the GPU: each
 * kernel adds to one, and clears the one that the other will add to.
 */
#include "cg.h"

static __device__ void add_up(double value, double *total, double *next_total)
{
    __shared__ double sums[CG_THREADS];
    sums[threadIdx.x] = value;
    for (unsigned half = blockDim.x / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) {
            sums[threadIdx.x] += sums[threadIdx.x + half];
        }
    }
    if (threadIdx.x == 0) {
        atomicAdd(total, sums[0]);
    }
    if (threadIdx.x == 0 && blockIdx.x == 0) {
        *next_total = 0;
    }
}

/* There is no iteration before the first, and a small system may be solved within a round. */
static __device__ double ratio(double above, double below)
{
    return below == 0 ? 0 : above / below;
}

/*
 * Returns the sum of visit(i, v(i), (A v)(i)) over this thread's points. It takes short columns
 * across the planes, so that the neighbors below and above are in registers.
 */
template <typename Vector, typename Visit>
static __device__ double sweep(const slab_t &s, Vector v, Visit visit)
{
    const int n = s.n, plane = n * n, columns = plane * ((s.planes + CG_DEPTH - 1) / CG_DEPTH);
    double sum = 0;
    for (int c = blockIdx.x * blockDim.x + threadIdx.x; c < columns; c += gridDim.x * blockDim.x) {
        const int x = c % n, y = c / n % n, z = c / plane * CG_DEPTH;
        int i = z * plane + y * n + x;
        double below = v(i - plane), here = v(i);
        for (int step = 0; step < CG_DEPTH && z + step < s.planes; step++, i += plane) {
            const double above = v(i + plane);
            const double around = (x > 0 ? v(i - 1) : 0) + (x < n - 1 ? v(i + 1) : 0) +
                                  (y > 0 ? v(i - n) : 0) + (y < n - 1 ? v(i + n) : 0);
            sum += visit(i, here, 6 * here - around - below - above);
            below = here;
            here = above;
        }
    }
    return sum;
}

/* p = r + beta p, and p · A p. Its ghost planes follow from those of r, with no exchange. */
extern "C" __global__ void cg_turn(slab_t s, int k)
{
    const double beta = ratio(s.rr[k], s.rr[(k + CG_ROUND - 1) % CG_ROUND]);
    const double *r = s.r, *before = k % 2 ? s.p[0] : s.p[1];
    double *p = k % 2 ? s.p[1] : s.p[0];
    const int plane = s.n * s.n, last_plane = (s.planes - 1) * plane;
    const auto turned = [=](int i) { return __ldg(r + i) + beta * __ldg(before + i); };
    const double pap = sweep(s, turned, [=](int i, double value, double product) {
        p[i] = value;
        if (i < plane) {
            p[i - plane] = turned(i - plane);
        }
        if (i >= last_plane) {
            p[i + plane] = turned(i + plane);
        }
        return value * product;
    });
    add_up(pap, &s.pap[k], &s.rr[(k + 1) % CG_ROUND]);
}

/* x += alpha p, r -= alpha A p, and r · r. */
extern "C" __global__ void cg_advance(slab_t s, int k)
{
    const double alpha = ratio(s.rr[k], s.pap[k]);
    const double *p = k % 2 ? s.p[1] : s.p[0];
    const auto direction = [=](int i) { return __ldg(p + i); };
    const double rr = sweep(s, direction, [=](int i, double value, double product) {
        const double x = s.x[i] + alpha * value, r = s.r[i] - alpha * product;
        s.x[i] = x;
        s.r[i] = r;
        return r * r;
    });
    add_up(rr, &s.rr[(k + 1) % CG_ROUND], &s.pap[(k + 1) % CG_ROUND]);
}
