/* Runs the conjugate-gradient solver's own kernels on the simulated driver, as a grid of one
 * thread. */
#include "tests/sim/cuda_sim.h"

#include <initializer_list>

#define __global__
#define __device__
#define __shared__
#define __syncthreads()
#define __ldg(address) (*(address))

namespace
{
struct Index {
    int x;
};
constexpr Index threadIdx{0}, blockIdx{0}, blockDim{1}, gridDim{1};

void atomicAdd(double *total, double value)
{
    *total += value;
}
} // namespace

#include "examples/cg_kernels.cu"

template <void kernel(slab_t, int)>
static void run(const cuda_sim_launch_t *launch)
{
    const auto view = [launch](double *address, size_t count) {
        return static_cast<double *>(launch->memory(reinterpret_cast<uint64_t>(address),
                                                    count * sizeof(double), sizeof(double)));
    };
    slab_t slab = *static_cast<slab_t *>(launch->params[0]);
    const size_t plane = static_cast<size_t>(slab.n) * slab.n;
    for (double **vector : {&slab.x, &slab.r, &slab.p[0], &slab.p[1]}) {
        *vector = view(*vector - plane, (slab.planes + 2) * plane) + plane;
    }
    slab.rr = view(slab.rr, CG_ROUND);
    slab.pap = view(slab.pap, CG_ROUND);
    kernel(slab, *static_cast<int *>(launch->params[1]));
}

#define TWIN(kernel)                                                                               \
    extern "C" const cuda_sim_kernel_t cuda_sim_kernel_##kernel = {run<kernel>,                    \
                                                                   {sizeof(slab_t), sizeof(int)}}
TWIN(cg_advance);
TWIN(cg_turn);
