/*
 * Twins of coll/gpu's merging kernels that move nothing. With these first in CUDA_SIM_KERNELS, a
 * call gives a wrong result if, and only if, it launches one.
 */
#include "coll_gpu/plan/batch.h"
#include "tests/sim/cuda_sim.h"

#include <stdatomic.h>

static void only_signal(const cuda_sim_launch_t *launch)
{
    const coll_gpu_batch_t *batch = launch->params[0];
    if (batch->flag != 0) {
        _Atomic uint64_t *flag = launch->memory(batch->flag, sizeof *flag, sizeof *flag);
        atomic_store(flag, batch->sequence);
    }
}

const cuda_sim_kernel_t cuda_sim_kernel_coll_gpu_direct_merge = {
    only_signal, {COLL_GPU_BATCH_BYTES(COLL_GPU_BATCH_SLOTS)}};
const cuda_sim_kernel_t cuda_sim_kernel_coll_gpu_brief_merge = {
    only_signal, {COLL_GPU_BATCH_BYTES(COLL_GPU_BRIEF_SLOTS)}};
