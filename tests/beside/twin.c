/* The host twin of spin_kernel.cu, for the simulated driver. */
#include "spin.h"
#include "tests/sim/cuda_sim.h"

#include <time.h>

static uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static spin_t *shared(const cuda_sim_launch_t *launch)
{
    return launch->memory(*(uint64_t *)launch->params[0], sizeof(spin_t), _Alignof(spin_t));
}

static void spin(const cuda_sim_launch_t *launch)
{
    const uint64_t deadline = now_ns() + *(uint64_t *)launch->params[1];
    __atomic_store_n(&shared(launch)->state, SPIN_RUNNING, __ATOMIC_RELEASE);
    while (!__atomic_load_n(&shared(launch)->release, __ATOMIC_ACQUIRE) && now_ns() < deadline) {
        launch->pause();
    }
    __atomic_store_n(&shared(launch)->state, now_ns() < deadline ? SPIN_RELEASED : SPIN_EXPIRED,
                     __ATOMIC_RELEASE);
}

const cuda_sim_kernel_t cuda_sim_kernel_spin = {spin, {sizeof(uint64_t), sizeof(uint64_t)}};
