/* The host twins of stream_kernels.cu, for the simulated driver. */
#include "kernels.h"
#include "tests/sim/cuda_sim.h"

#include <time.h>

static void *memory(const cuda_sim_launch_t *launch, int param, size_t bytes)
{
    return launch->memory(*(uint64_t *)launch->params[param], bytes, 1);
}

static void swap_bytes(const cuda_sim_launch_t *launch)
{
    const uint64_t bytes = *(uint64_t *)launch->params[2];
    swap_part(memory(launch, 0, bytes), memory(launch, 1, bytes), bytes, 0, 1);
}

static void soak_turn(const cuda_sim_launch_t *launch)
{
    soak_t *soak = memory(launch, 0, sizeof *soak);
    const uint32_t wrong = soak_check(soak, memory(launch, 2, 4 * soak_words(soak)), 0, 1);
    soak_advance(soak, wrong, *(soak_call_t *)launch->params[3]);

    /* All is slower here, so the delays are longer too. */
    nanosleep(&(struct timespec){.tv_nsec = 200L * soak_delay_ns(soak)}, NULL);
    const size_t bytes = 4 * soak_words(soak);
    soak_fill(soak, memory(launch, 1, bytes), memory(launch, 2, bytes), 0, 1);
}

const cuda_sim_kernel_t cuda_sim_kernel_swap_bytes = {swap_bytes, {8, 8, 8}};
const cuda_sim_kernel_t cuda_sim_kernel_soak_turn = {soak_turn, {8, 8, 8, sizeof(soak_call_t)}};
