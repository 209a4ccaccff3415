/* A kernel that runs until the host releases it. Its time limit keeps a GPU from hanging. */
#include "spin.h"

static __device__ uint64_t now_ns()
{
    uint64_t time;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    return time;
}

extern "C" __global__ void spin(volatile spin_t *shared, uint64_t limit_ns)
{
    const uint64_t deadline = now_ns() + limit_ns;
    shared->state = SPIN_RUNNING;
    __threadfence_system();
    while (!shared->release && now_ns() < deadline) {
    }
    shared->state = now_ns() < deadline ? SPIN_RELEASED : SPIN_EXPIRED;
}
