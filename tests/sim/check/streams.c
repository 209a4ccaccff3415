/* The order of queued work, and what a missing wait does. */
#include "harness.h"

#include <pthread.h>

#define THREADS 4

static CUdeviceptr zeroed_word(void)
{
    CUdeviceptr address = allocate(4);
    OK(cuMemsetD32(address, 0, 1));
    OK(cuCtxSynchronize());
    return address;
}

static void a_missing_wait_gives_a_wrong_result(void)
{
    defer_forever();
    start(0);
    CUdeviceptr address = zeroed_word();
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    uint32_t *result = pinned_word();
    OK(cuMemsetD32Async(address, 1, 1, stream));
    OK(cuMemcpyDtoHAsync(result, address, 4, stream));
    OK(cuStreamSynchronize(NULL));
    GIVES(cuStreamQuery(stream), CUDA_ERROR_NOT_READY);
    CHECK(*result == 0 && read_word(address) == 0);
    OK(cuStreamSynchronize(stream));
    OK(cuStreamQuery(stream));
    CHECK(*result == 1);
}

static void synchronous_calls_return_early(void)
{
    defer_forever();
    start(0);
    CUdeviceptr first = zeroed_word();
    CUdeviceptr second = zeroed_word();
    OK(cuMemsetD32(first, 1, 1));
    OK(cuMemcpyDtoD(second, first, 4));
    CHECK(peek_word(first) == 0 && peek_word(second) == 0);
    CHECK(read_word(second) == 1);
}

static void a_pageable_source_is_staged(void)
{
    static uint32_t source[MIB];
    defer_forever();
    start(0);
    CUdeviceptr address = allocate(sizeof source);
    CUdeviceptr last = address + sizeof source - 4;
    source[0] = 1;
    source[MIB - 1] = 2;
    OK(cuMemcpyHtoD(address, source, sizeof source));
    memset(source, 0, sizeof source);
    CHECK(peek_word(last) != 2);
    CHECK(read_word(address) == 1 && read_word(last) == 2);
}

static void a_pinned_source_is_read_late(void)
{
    defer_forever();
    start(0);
    CUdeviceptr address = zeroed_word();
    uint32_t *source = pinned_word();
    OK(cuMemcpyHtoDAsync(address, source, 4, NULL));
    *source = 5;
    CHECK(read_word(address) == 5);
}

static void blocking_streams_and_the_legacy_one_take_turns(void)
{
    defer_forever();
    start(0);
    CUdeviceptr first = zeroed_word();
    CUdeviceptr second = zeroed_word();
    CUstream stream = new_stream(CU_STREAM_DEFAULT);
    OK(cuMemsetD32(first, 1, 1));
    OK(cuMemcpyDtoDAsync(second, first, 4, stream));
    OK(cuStreamSynchronize(stream));
    CHECK(peek_word(second) == 1);
    OK(cuMemsetD32Async(second, 2, 1, stream));
    OK(cuStreamSynchronize(CU_STREAM_LEGACY));
    CHECK(peek_word(second) == 2);
}

static void events_order_streams(void)
{
    defer_forever();
    start(0);
    CUdeviceptr address = zeroed_word();
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    uint32_t *result = pinned_word();
    CUevent before;
    CUevent after;
    float elapsed;
    OK(cuEventCreate(&before, 0));
    OK(cuEventCreate(&after, 0));
    OK(cuEventRecord(before, NULL));
    OK(cuMemsetD32(address, 1, 1));
    OK(cuEventRecord(after, NULL));
    GIVES(cuEventQuery(after), CUDA_ERROR_NOT_READY);
    GIVES(cuEventElapsedTime(&elapsed, before, after), CUDA_ERROR_NOT_READY);
    OK(cuStreamWaitEvent(stream, after, 0));
    OK(cuMemcpyDtoHAsync(result, address, 4, stream));
    OK(cuStreamSynchronize(stream));
    OK(cuEventElapsedTime(&elapsed, before, after));
    CHECK(*result == 1 && elapsed > 0);
    OK(cuEventDestroy(after));
    GIVES(cuEventSynchronize(after), CUDA_ERROR_INVALID_HANDLE);
}

static void work_runs_with_no_further_call(void)
{
    start(0);
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    uint32_t *flags[] = {pinned_word(), pinned_word()};
    OK(cuStreamWriteValue32(NULL, (uintptr_t)flags[0], 1, 0));
    OK(cuStreamWriteValue32(stream, (uintptr_t)flags[1], 1, 0));
    OK(cuStreamDestroy(stream));
    await_word(flags[0], 1);
    await_word(flags[1], 1);
}

/* The legacy stream's work is due after 11 s, and the other's after 1 s. */
static void other_streams_overtake_the_legacy_one(void)
{
    setenv("CUDA_SIM_DELAY_US", "1000000", 1);
    start(0);
    CUdeviceptr address = zeroed_word();
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    uint32_t *flag = pinned_word();
    OK(cuMemsetD32(address, 1, 1));
    OK(cuStreamWriteValue32(stream, (uintptr_t)flag, 1, 0));
    await_word(flag, 1);
    CHECK(peek_word(address) == 0);
}

static void wait_in_host_function(void *gate)
{
    GIVES(cuCtxSynchronize(), CUDA_ERROR_NOT_PERMITTED);
    __atomic_store_n((uint32_t *)gate, 1, __ATOMIC_RELEASE);
    await_word(gate, 2);
}

static void blocked_streams_do_not_stall_others(void)
{
    start(0);
    CUstream in_function = new_stream(CU_STREAM_NON_BLOCKING);
    CUstream on_value = new_stream(CU_STREAM_NON_BLOCKING);
    uint32_t *gate = pinned_word();
    OK(cuLaunchHostFunc(in_function, wait_in_host_function, gate));
    OK(cuStreamWaitValue32(on_value, (uintptr_t)gate, 2, CU_STREAM_WAIT_VALUE_GEQ));
    await_word(gate, 1);
    CUdeviceptr address = allocate(4);
    OK(cuMemsetD32(address, 1, 1));
    CHECK(read_word(address) == 1);
    GIVES(cuStreamQuery(in_function), CUDA_ERROR_NOT_READY);
    GIVES(cuStreamQuery(on_value), CUDA_ERROR_NOT_READY);
    OK(cuStreamWriteValue32(NULL, (uintptr_t)gate, 2, 0));
    OK(cuCtxSynchronize());
}

static void *churn(void *context)
{
    OK(cuCtxSetCurrent(context));
    for (uint32_t round = 1; round <= 100; round++) {
        CUstream stream = new_stream(round % 2);
        CUdeviceptr address = allocate(4096);
        uint32_t seen;
        OK(cuMemsetD32Async(address, round, 1024, stream));
        OK(cuMemcpyDtoHAsync(&seen, address + 4092, 4, stream));
        CHECK(seen == round);
        OK(cuMemsetD32(address, 0, 1));
        OK(cuStreamDestroy(stream));
        OK(cuMemFree(address));
    }
    return NULL;
}

static void threads_share_a_context(void)
{
    CUcontext context = start(0);
    size_t before = free_bytes();
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        CHECK(!pthread_create(&threads[i], NULL, churn, context));
    }
    for (int i = 0; i < THREADS; i++) {
        CHECK(!pthread_join(threads[i], NULL));
    }
    CHECK(free_bytes() == before);
}

const test_case_t cases[] = {
    {NAMED(a_missing_wait_gives_a_wrong_result)},
    {NAMED(synchronous_calls_return_early)},
    {NAMED(a_pageable_source_is_staged)},
    {NAMED(a_pinned_source_is_read_late)},
    {NAMED(blocking_streams_and_the_legacy_one_take_turns)},
    {NAMED(events_order_streams)},
    {NAMED(work_runs_with_no_further_call)},
    {NAMED(other_streams_overtake_the_legacy_one)},
    {NAMED(blocked_streams_do_not_stall_others)},
    {NAMED(threads_share_a_context)},
    {NULL, NULL},
};
