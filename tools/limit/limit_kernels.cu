/* A collective as one kernel. The _16 kernels need blocks that are a multiple of 16 bytes. */
#include "job.h"

namespace
{

/* Loads that each thread keeps in flight: 64 KiB a multiprocessor, enough to saturate HBM. */
constexpr unsigned depth = 4;

__device__ float4 operator+(float4 a, float4 b)
{
    return {a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w};
}

template <typename T>
__device__ T *global(uint64_t address)
{
    return static_cast<T *>(__cvta_global_to_generic(address));
}

template <typename T>
__device__ const T *source(const limit_job_t &job, unsigned k)
{
    return global<T>(job.sources[blockIdx.y + k] + blockIdx.z * job.bytes);
}

template <typename T>
__device__ T *destination(const limit_job_t &job, unsigned k)
{
    return global<T>(job.destinations[blockIdx.z + k] + blockIdx.y * job.bytes);
}

template <typename T>
__device__ void copy(const limit_job_t &job)
{
    const uint64_t count = job.bytes / sizeof(T);
    const uint64_t threads = gridDim.x * LIMIT_THREADS;
    for (uint64_t i = blockIdx.x * LIMIT_THREADS + threadIdx.x; i < count; i += depth * threads) {
        T values[depth];
#pragma unroll
        for (unsigned j = 0; j < depth; j++) {
            if (i + j * threads < count) {
                values[j] = source<T>(job, 0)[i + j * threads];
            }
        }
#pragma unroll 1
        for (unsigned k = 0; k < job.destination_count; k++) {
#pragma unroll
            for (unsigned j = 0; j < depth; j++) {
                if (i + j * threads < count) {
                    destination<T>(job, k)[i + j * threads] = values[j];
                }
            }
        }
    }
}

template <typename T>
__device__ void sum(const limit_job_t &job)
{
    const uint64_t count = job.bytes / sizeof(T);
    const uint64_t threads = gridDim.x * LIMIT_THREADS;
    for (uint64_t i = blockIdx.x * LIMIT_THREADS + threadIdx.x; i < count; i += threads) {
        T total{};
#pragma unroll 1
        for (unsigned k = 0; k < job.source_count; k += depth) {
            T values[depth] = {};
#pragma unroll
            for (unsigned j = 0; j < depth; j++) {
                if (k + j < job.source_count) {
                    values[j] = source<T>(job, k + j)[i];
                }
            }
#pragma unroll
            for (unsigned j = 0; j < depth; j++) {
                total = total + values[j];
                if (job.prefix && k + j < job.source_count) {
                    destination<T>(job, k + j)[i] = total;
                }
            }
        }
        if (job.prefix) {
            continue;
        }
#pragma unroll 1
        for (unsigned k = 0; k < job.destination_count; k++) {
            destination<T>(job, k)[i] = total;
        }
    }
}

/* A block's fence puts its writes before its count; the last one's puts all before the flag. */
__device__ void finish(const limit_job_t &job)
{
    __syncthreads();
    if (threadIdx.x != 0) {
        return;
    }
    const unsigned last = gridDim.x * gridDim.y * gridDim.z - 1;
    if (last > 0) {
        __threadfence();
        if (atomicInc(reinterpret_cast<unsigned *>(job.counter), last) != last) {
            return;
        }
    }
    __threadfence_system();
    *reinterpret_cast<volatile uint32_t *>(job.flag) = job.ticket;
}

} // namespace

#define LIMIT_KERNEL(name, move)                                                                   \
    extern "C" __global__ void __launch_bounds__(LIMIT_THREADS, LIMIT_BLOCKS_PER_MULTIPROCESSOR)   \
        name(const __grid_constant__ limit_job_t job)                                              \
    {                                                                                              \
        move(job);                                                                                 \
        finish(job);                                                                               \
    }

LIMIT_KERNEL(limit_copy_16, copy<float4>)
LIMIT_KERNEL(limit_copy_4, copy<float>)
LIMIT_KERNEL(limit_sum_16, sum<float4>)
LIMIT_KERNEL(limit_sum_4, sum<float>)
