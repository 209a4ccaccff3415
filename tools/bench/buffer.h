/* One allocation, in any kind of memory but arena and mixed, which describe a pair. */
#ifndef BENCH_BUFFER_H
#define BENCH_BUFFER_H

#include "gpu.h"
#include "point.h"

typedef struct bench_buffer {
    bench_memory_t memory;
    size_t bytes;
    union { /* one address, as MPI and as CUDA take it */
        void *pointer;
        CUdeviceptr address;
    };
} bench_buffer_t;

bench_buffer_t bench_buffer_allocate(const bench_gpu_t *gpu, bench_memory_t memory, size_t bytes);
void bench_buffer_free(const bench_gpu_t *gpu, const bench_buffer_t *buffer);

#endif
