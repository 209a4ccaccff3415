/* The kernel that writes and checks test data. */
#include "pattern.h"

extern "C" __global__ void bench_pattern(const bench_pass_t pass)
{
    const uint64_t elements = bench_grid_elements(&pass.grid);
    const uint64_t threads = uint64_t{gridDim.x} * blockDim.x;

    /* The verdict is across the bus: a buffer full of errors must not send a write for each. */
    uint64_t wrong = 0;
    for (uint64_t i = uint64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < elements; i += threads) {
        if (!bench_pass_visit(&pass, i, reinterpret_cast<void *>(pass.buffer)) && !wrong) {
            wrong = i + 1;
        }
    }
    if (wrong) {
        *reinterpret_cast<uint64_t *>(pass.verdict) = wrong;
    }
}
