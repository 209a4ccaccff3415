/* A twin that only CUDA_SIM_KERNELS can bring in: store(address, value). */
#include "tests/sim/cuda_sim.h"

static void store(const cuda_sim_launch_t *launch)
{
    uint32_t *word = launch->memory(*(uint64_t *)launch->params[0], 4, 4);
    *word = *(uint32_t *)launch->params[1];
}

const cuda_sim_kernel_t cuda_sim_kernel_store = {store, {sizeof(uint64_t), sizeof(uint32_t)}};
