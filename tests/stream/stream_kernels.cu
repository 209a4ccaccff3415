/* The program's own work around its stream-ordered calls. */
#include "kernels.h"

extern "C" __global__ void swap_bytes(char *a, char *b, uint64_t bytes)
{
    swap_part(a, b, bytes, blockIdx.x * blockDim.x + threadIdx.x, gridDim.x * blockDim.x);
}

/* One block. */
extern "C" __global__ void soak_turn(soak_t *state, uint32_t *input, uint32_t *result,
                                     soak_call_t next)
{
    __shared__ uint32_t wrong;
    soak_t soak = *state;
    if (threadIdx.x == 0) {
        wrong = 0;
    }
    __syncthreads();
    if (const uint32_t found = soak_check(&soak, result, threadIdx.x, blockDim.x)) {
        atomicAdd(&wrong, found);
    }
    __syncthreads();
    soak_advance(&soak, wrong, next);
    if (const uint32_t delay = soak_delay_ns(&soak)) {
        __nanosleep(delay);
    }
    soak_fill(&soak, input, result, threadIdx.x, blockDim.x);
    if (threadIdx.x == 0) {
        *state = soak;
    }
}
