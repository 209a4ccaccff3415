/* The entry points for streams, host functions, and writing and waiting for values. */
#include "queue.h"
#include "space.h"

#define POLL_NS 200000

static CUresult create(CUcontext context, unsigned flags, CUstream *stream)
{
    SIM_REQUIRE(stream && !(flags & ~CU_STREAM_NON_BLOCKING));
    *stream = sim_stream_new(context, flags);
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *phStream, unsigned Flags)
{
    SIM_ENTER(SIM_NEED_CONTEXT);
    return create(call.context, Flags, phStream);
}

CUresult cuStreamCreateWithPriority(CUstream *phStream, unsigned flags, int priority)
{
    SIM_ENTER(SIM_NEED_CONTEXT);
    (void)priority; /* clamped to the device's range, which has one value */
    return create(call.context, flags, phStream);
}

CUresult cuStreamDestroy(CUstream hStream)
{
    SIM_ENTER(SIM_NEED_INIT);
    if (sim_stream_is_default(hStream)) {
        return CUDA_ERROR_INVALID_HANDLE;
    }
    SIM_TRY(sim_object_status(hStream));
    sim_stream_destroy(hStream);
    return CUDA_SUCCESS;
}

CUresult cuStreamGetFlags(CUstream hStream, unsigned *flags)
{
    SIM_ENTER(SIM_NEED_INIT);
    SIM_REQUIRE(flags);
    SIM_TRY(sim_stream_find(&hStream));
    *flags = hStream->flags;
    return CUDA_SUCCESS;
}

static bool is_stream(const void *handle)
{
    const sim_object_t *object = sim_objects();
    while (object && object != handle) {
        object = object->next;
    }
    return object && object->is_stream;
}

/* Only this call takes any value for a handle. The real one may crash on what is no stream. */
CUresult cuStreamGetCtx(CUstream hStream, CUcontext *pctx)
{
    SIM_ENTER(SIM_NEED_INIT);
    SIM_REQUIRE(pctx);
    if (!sim_stream_is_default(hStream) && !is_stream(hStream)) {
        return CUDA_ERROR_INVALID_HANDLE;
    }
    SIM_TRY(sim_stream_find(&hStream));
    *pctx = hStream->head.context;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetId(CUstream hStream, unsigned long long *streamId)
{
    static unsigned long long drawn;

    SIM_ENTER(SIM_NEED_INIT);
    SIM_REQUIRE(streamId);
    SIM_TRY(sim_stream_find(&hStream));
    *streamId = hStream->id = hStream->id != 0 ? hStream->id : ++drawn;
    return CUDA_SUCCESS;
}

CUresult cuStreamQuery(CUstream hStream)
{
    SIM_ENTER_UNSAFE(SIM_NEED_INIT);
    SIM_TRY(sim_stream_resolve(&hStream));
    return sim_stream_query(hStream);
}

CUresult cuStreamSynchronize(CUstream hStream)
{
    SIM_ENTER_UNSAFE(SIM_NEED_INIT);
    SIM_TRY(sim_stream_resolve(&hStream));
    return sim_mark_wait(sim_stream_fence(hStream));
}

typedef struct host_work {
    sim_work_t work;
    CUhostFn function;
    void *argument;
} host_work_t;

static CUresult run_host(sim_work_t *work)
{
    const host_work_t *item = (host_work_t *)work;
    sim_call_host(item->function, item->argument);
    return CUDA_SUCCESS;
}

CUresult cuLaunchHostFunc(CUstream hStream, CUhostFn fn, void *userData)
{
    SIM_ENTER(SIM_NEED_INIT);
    SIM_REQUIRE(fn);
    SIM_TRY(sim_stream_resolve_recordable(&hStream));
    host_work_t *item = sim_work_new(run_host, sizeof *item);
    item->work.blocks = true;
    item->function = fn;
    item->argument = userData;
    return sim_stream_add(hStream, &item->work);
}

typedef struct word {
    CUdeviceptr address;
    size_t size; /* 4 or 8 */
    uint64_t value;
    unsigned test;
} word_t;

typedef struct word_work {
    sim_work_t work;
    word_t word;
} word_work_t;

static void *locate(CUcontext context, const word_t *word)
{
    sim_window_t window;
    return sim_space_window(context, SIM_BY_KERNEL, word->address, word->size, &window)
               ? sim_space_host(word->address)
               : NULL;
}

static CUresult lost(const word_t *word)
{
    sim_log("the word at %#llx went away before its stream got to it", word->address);
    return CUDA_ERROR_ILLEGAL_ADDRESS;
}

/* The release makes the stream's earlier work visible to whoever sees the value. */
static CUresult run_write(sim_work_t *work)
{
    const word_t *word = &((word_work_t *)work)->word;
    void *host = locate(work->context, word);
    if (!host) {
        return lost(word);
    }
    if (word->size == sizeof(uint32_t)) {
        __atomic_store_n((uint32_t *)host, (uint32_t)word->value, __ATOMIC_RELEASE);
    } else {
        __atomic_store_n((uint64_t *)host, word->value, __ATOMIC_RELEASE);
    }
    return CUDA_SUCCESS;
}

/* A 32-bit word is moved to the top half, where it wraps around as a 64-bit one does. */
static bool passes(const word_t *word, const void *host)
{
    int shift = word->size == sizeof(uint32_t) ? 32 : 0;
    uint64_t seen = shift ? __atomic_load_n((const uint32_t *)host, __ATOMIC_ACQUIRE)
                          : __atomic_load_n((const uint64_t *)host, __ATOMIC_ACQUIRE);
    switch (word->test) {
    case CU_STREAM_WAIT_VALUE_GEQ:
        return (int64_t)((seen - word->value) << shift) >= 0;
    case CU_STREAM_WAIT_VALUE_EQ:
        return seen == word->value;
    case CU_STREAM_WAIT_VALUE_AND:
        return (seen & word->value) != 0;
    default:
        return ~(seen | word->value) << shift != 0;
    }
}

static CUresult run_wait(sim_work_t *work)
{
    static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    const word_t *word = &((word_work_t *)work)->word;
    while (work->context->error == CUDA_SUCCESS) {
        const void *host = locate(work->context, word);
        if (!host) {
            return lost(word);
        }
        if (passes(word, host)) {
            break;
        }
        sim_sleep(&never, sim_now() + POLL_NS);
    }
    return CUDA_SUCCESS;
}

static CUresult submit_word(CUstream stream, CUresult (*run)(sim_work_t *work), word_t word)
{
    SIM_TRY(sim_stream_resolve_recordable(&stream));
    SIM_REQUIRE(word.address % word.size == 0 && locate(stream->head.context, &word));
    SIM_REQUIRE(sim_space_find(word.address)->kind != SIM_MANAGED);
    word_work_t *item = sim_work_new(run, sizeof *item);
    item->work.blocks = run == run_wait;
    item->word = word;
    return sim_stream_add(stream, &item->work);
}

CUresult cuStreamWriteValue32(CUstream stream, CUdeviceptr addr, cuuint32_t value, unsigned flags)
{
    SIM_ENTER(SIM_NEED_INIT);
    SIM_REQUIRE(flags <= CU_STREAM_WRITE_VALUE_NO_MEMORY_BARRIER);
    return submit_word(stream, run_write, (word_t){addr, sizeof value, value, 0});
}

CUresult cuStreamWriteValue64(CUstream stream, CUdeviceptr addr, cuuint64_t value, unsigned flags)
{
    SIM_ENTER(SIM_NEED_INIT);
    SIM_REQUIRE(flags <= CU_STREAM_WRITE_VALUE_NO_MEMORY_BARRIER);
    return submit_word(stream, run_write, (word_t){addr, sizeof value, value, 0});
}

CUresult cuStreamWaitValue32(CUstream stream, CUdeviceptr addr, cuuint32_t value, unsigned flags)
{
    SIM_ENTER(SIM_NEED_INIT);
    SIM_REQUIRE(flags <= CU_STREAM_WAIT_VALUE_NOR);
    return submit_word(stream, run_wait, (word_t){addr, sizeof value, value, flags});
}

CUresult cuStreamWaitValue64(CUstream stream, CUdeviceptr addr, cuuint64_t value, unsigned flags)
{
    SIM_ENTER(SIM_NEED_INIT);
    SIM_REQUIRE(flags <= CU_STREAM_WAIT_VALUE_NOR);
    return submit_word(stream, run_wait, (word_t){addr, sizeof value, value, flags});
}
