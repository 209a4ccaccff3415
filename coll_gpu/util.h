/*
 * Small helpers that belong to no one module.
 */
#ifndef COLL_GPU_UTIL_H
#define COLL_GPU_UTIL_H

#include <pthread.h>
#include <signal.h>
#include <stdalign.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/utsname.h>
#include <time.h>

#define COLL_GPU_LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define COLL_GPU_CACHE_LINE 64
#define COLL_GPU_OWN_LINE alignas(COLL_GPU_CACHE_LINE)
#define COLL_GPU_MIB (UINT64_C(1) << 20)

static inline uint64_t coll_gpu_min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t coll_gpu_max(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static inline uint64_t coll_gpu_divide_up(uint64_t value, uint64_t unit)
{
    return (value + unit - 1) / unit;
}

static inline uint64_t coll_gpu_round_up(uint64_t value, uint64_t unit)
{
    return coll_gpu_divide_up(value, unit) * unit;
}

static inline int64_t coll_gpu_nanoseconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

/* In a spin: lets the core's other thread run, and eases the traffic on the polled lines. */
static inline void coll_gpu_relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

/* The thread takes none of the application's signals. */
static inline bool coll_gpu_start_thread(pthread_t *thread, void *(*run)(void *), void *argument)
{
    sigset_t all;
    sigset_t callers;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &callers);
    bool started = pthread_create(thread, NULL, run, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &callers, NULL);
    return started;
}

/* FNV-1a. It tells things apart, and guards against nobody. */
static inline uint64_t coll_gpu_hash(const void *data, size_t bytes, uint64_t seed)
{
    uint64_t hash = seed ^ UINT64_C(0xcbf29ce484222325);

    for (size_t i = 0; i < bytes; i++) {
        /* NOLINTNEXTLINE(clang-analyzer-core.*): it cannot see the later bytes of an integer */
        hash = (hash ^ ((const unsigned char *)data)[i]) * UINT64_C(0x100000001b3);
    }
    return hash;
}

static inline uint64_t coll_gpu_host_id(void)
{
    struct utsname host = {0};

    uname(&host);
    return coll_gpu_hash(host.nodename, sizeof host.nodename, 0);
}

/* A name that no other process will draw. Never 0. */
static inline uint64_t coll_gpu_random(void)
{
    uint64_t value = 0;

    if (getrandom(&value, sizeof value, 0) != sizeof value) {
        abort(); /* Linux fills requests this small */
    }
    return value | 1;
}

/* Makes room for one item after `count`. Returns NULL, and keeps `items`, if memory runs out. */
static inline void *coll_gpu_grow(void *items, size_t count, size_t item_size, size_t *capacity)
{
    if (count < *capacity) {
        return items;
    }
    size_t wanted = coll_gpu_max(16, 2 * *capacity);
    void *grown = reallocarray(items, wanted, item_size);
    if (grown != NULL) {
        *capacity = wanted;
    }
    return grown;
}

#endif
