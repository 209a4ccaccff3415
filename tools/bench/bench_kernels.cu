/* The kernel that writes and checks test data. */
#include "pattern.h"

extern "C" __global__ void bench_pattern(const bench_pass_t pass)
{
    const uint64_t floats = bench_grid_floats(&pass.grid);
    const uint64_t threads = uint64_t{gridDim.x} * blockDim.x;

    /* The verdict is across the bus: a buffer full of errors must not send a write for each. */
    uint64_t wrong = 0;
    for (uint64_t i = uint64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < floats; i += threads) {
        if (!bench_pass_visit(&pass, i, reinterpret_cast<float *>(pass.buffer)) && !wrong) {
            wrong = i + 1;
        }
    }
    if (wrong) {
        *reinterpret_cast<uint64_t *>(pass.verdict) = wrong;
    }
}
