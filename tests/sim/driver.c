/* Initialization, the lock, the prologue, and the look-up of entry points by name. */
#include "driver.h"

#include "backing.h"
#include "queue.h"
#include "space.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define NS_PER_SECOND 1000000000U

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool init_tried;
static CUresult init_status = CUDA_ERROR_NOT_INITIALIZED;
static _Thread_local bool in_host_function;
static unsigned stalls; /* threads in sim_stall */
static pthread_cond_t resumed = PTHREAD_COND_INITIALIZER;

void sim_lock(void)
{
    pthread_mutex_lock(&lock);
}

void sim_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

uint64_t sim_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

uint64_t sim_thread(void)
{
    static uint64_t last;
    static _Thread_local uint64_t number;
    if (!number) {
        number = ++last;
    }
    return number;
}

void sim_sleep(pthread_cond_t *condition, uint64_t deadline_ns)
{
    if (deadline_ns == SIM_FOREVER) {
        pthread_cond_wait(condition, &lock);
        return;
    }
    struct timespec deadline = {(time_t)(deadline_ns / NS_PER_SECOND),
                                (long)(deadline_ns % NS_PER_SECOND)};
    pthread_cond_clockwait(condition, &lock, CLOCK_MONOTONIC, &deadline);
}

void sim_call_host(CUhostFn function, void *argument)
{
    sim_unlock();
    in_host_function = true;
    function(argument);
    in_host_function = false;
    sim_lock();
}

void sim_log(const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "[cuda-sim %d] %s\n", (int)getpid(), text);
}

void *sim_calloc_aligned(size_t alignment, size_t size)
{
    void *memory;
    if (posix_memalign(&memory, alignment, size)) {
        sim_log("out of host memory");
        abort();
    }
    return memset(memory, 0, size);
}

void *sim_calloc(size_t size)
{
    return sim_calloc_aligned(_Alignof(max_align_t), size);
}

/* The application's signals are not for this thread, but a twin's own crash is. */
void sim_start_thread(void *(*run)(void *argument), void *argument)
{
    sigset_t blocked;
    sigset_t saved;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, SIGFPE);
    pthread_sigmask(SIG_SETMASK, &blocked, &saved);
    pthread_t thread;
    int error = pthread_create(&thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    if (error) {
        sim_log("cannot start a thread: %s", strerror(error));
        abort();
    }
    pthread_detach(thread);
}

void sim_stall(CUcontext context)
{
    stalls++;
    sim_context_drain(context);
    if (--stalls == 0) {
        pthread_cond_broadcast(&resumed);
    }
}

sim_call_t sim_enter(const char *name, sim_need_t need)
{
    sim_lock();
    sim_call_t call = {CUDA_SUCCESS, sim_context_current()};
    if (sim_settings.trace) {
        sim_log("%s", name);
    }
    if (need == SIM_NEED_NOTHING) {
        return call;
    }
    while (stalls && init_status == CUDA_SUCCESS && !in_host_function) {
        sim_sleep(&resumed, SIM_FOREVER);
    }
    if (init_status != CUDA_SUCCESS) {
        call.status =
            init_status == CUDA_ERROR_DEINITIALIZED ? init_status : CUDA_ERROR_NOT_INITIALIZED;
    } else if (in_host_function) {
        call.status = CUDA_ERROR_NOT_PERMITTED;
    } else {
        call.status = sim_fault_call(name, call.context);
    }
    if (call.status == CUDA_SUCCESS && need == SIM_NEED_CONTEXT) {
        call.status = sim_context_status(call.context);
    }
    return call;
}

void sim_leave(const sim_call_t *call)
{
    (void)call;
    sim_unlock();
}

/* As with the real driver, a child cannot use CUDA if its parent had started it. */
static void disable_in_child(void)
{
    init_status = CUDA_ERROR_NOT_INITIALIZED;
    sim_backing_disown();
    sim_unlock();
}

/* As with the real driver, an exit handler that was registered before cuInit finds CUDA gone. */
static void shut_down(void)
{
    sim_lock();
    init_status = CUDA_ERROR_DEINITIALIZED;
    sim_unlock();
}

static const char *library_path(void)
{
    Dl_info self;
    return dladdr(&lock, &self) ? self.dli_fname : "";
}

static CUresult start(void)
{
    SIM_TRY(sim_settings_read());
    SIM_TRY(sim_backing_init(library_path()));
    SIM_TRY(sim_space_init());
    return pthread_atfork(sim_lock, sim_unlock, disable_in_child) || atexit(shut_down)
               ? CUDA_ERROR_OUT_OF_MEMORY
               : CUDA_SUCCESS;
}

CUresult cuInit(unsigned Flags)
{
    SIM_ENTER(SIM_NEED_NOTHING);
    SIM_REQUIRE(Flags == 0);
    if (!init_tried) {
        init_status = start();
    }
    init_tried = true;
    return init_status;
}

CUresult cuDriverGetVersion(int *driverVersion)
{
    SIM_ENTER(SIM_NEED_NOTHING);
    SIM_REQUIRE(driverVersion);
    *driverVersion = CUDA_VERSION;
    return CUDA_SUCCESS;
}

/* A caller written for an older CUDA must not get a symbol whose signature is newer. */
static int signature_version(const char *symbol)
{
    if (!strcmp(symbol, "cuCtxGetDevice_v2") || !strcmp(symbol, "cuCtxSynchronize_v2")) {
        return 13000;
    }
    if (!strcmp(symbol, "cuStreamGetCaptureInfo_v3")) {
        return 12030;
    }
    return strcmp(symbol, "cuCtxCreate_v4") ? 0 : 12050;
}

CUresult cuGetProcAddress(const char *symbol, void **pfn, int cudaVersion, cuuint64_t flags,
                          CUdriverProcAddressQueryResult *symbolStatus)
{
    SIM_ENTER(SIM_NEED_NOTHING);
    SIM_REQUIRE(symbol && pfn && cudaVersion <= CUDA_VERSION);
    if (flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM) {
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    void *self = dlopen(library_path(), RTLD_NOW | RTLD_NOLOAD);
    if (!self) {
        return CUDA_ERROR_OPERATING_SYSTEM;
    }

    static const char *const suffixes[] = {"_v4", "_v3", "_v2", ""};
    *pfn = NULL;
    for (size_t i = 0; i < sizeof suffixes / sizeof *suffixes && !*pfn; i++) {
        char name[128];
        snprintf(name, sizeof name, "%s%s", symbol, suffixes[i]);
        if (!strncmp(name, "cu", 2) && cudaVersion >= signature_version(name)) {
            *pfn = dlsym(self, name);
        }
    }
    dlclose(self);
    if (symbolStatus) {
        *symbolStatus = *pfn ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    }
    return CUDA_SUCCESS;
}
