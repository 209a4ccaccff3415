#include "harness.h"

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define HANG_SECONDS 120
#define EXIT_FAULTED 42

void check_true(bool holds, const char *text, const char *file, int line)
{
    if (holds) {
        return;
    }
    fprintf(stderr, "%s:%d: false: %s\n", file, line, text);
    _exit(EXIT_FAILURE);
}

void check_result(CUresult got, CUresult wanted, const char *text, const char *file, int line)
{
    if (got == wanted) {
        return;
    }
    fprintf(stderr, "%s:%d: %s gave %d, not %d\n", file, line, text, got, wanted);
    _exit(EXIT_FAILURE);
}

CUcontext start(CUdevice device)
{
    char name[64];
    CUcontext context;
    OK(cuInit(0));
    OK(cuDeviceGetName(name, sizeof name, device));
    CHECK(strstr(name, "Simulated") != NULL);
    OK(cuDevicePrimaryCtxRetain(&context, device));
    OK(cuCtxSetCurrent(context));
    return context;
}

void defer_forever(void)
{
    setenv("CUDA_SIM_DELAY_US", "3600000000", 1);
}

CUdeviceptr allocate(size_t size)
{
    CUdeviceptr address;
    OK(cuMemAlloc(&address, size));
    return address;
}

uint32_t *pinned_word(void)
{
    void *word;
    OK(cuMemAllocHost(&word, sizeof(uint32_t)));
    return memset(word, 0, sizeof(uint32_t));
}

CUstream new_stream(unsigned flags)
{
    CUstream stream;
    OK(cuStreamCreate(&stream, flags));
    return stream;
}

size_t free_bytes(void)
{
    size_t available;
    size_t total;
    OK(cuMemGetInfo(&available, &total));
    return available;
}

unsigned long long buffer_id(CUdeviceptr address)
{
    unsigned long long id;
    OK(cuPointerGetAttribute(&id, CU_POINTER_ATTRIBUTE_BUFFER_ID, address));
    return id;
}

uint32_t read_word(CUdeviceptr address)
{
    uint32_t word;
    OK(cuMemcpyDtoH(&word, address, sizeof word));
    return word;
}

uint32_t peek_word(CUdeviceptr address)
{
    uint32_t word;
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    OK(cuMemcpyDtoHAsync(&word, address, sizeof word, stream));
    OK(cuStreamDestroy(stream));
    return word;
}

void await_word(const uint32_t *word, uint32_t value)
{
    while (__atomic_load_n(word, __ATOMIC_ACQUIRE) != value) {
        usleep(100);
    }
}

static void exit_faulted(int number)
{
    (void)number;
    _exit(EXIT_FAULTED);
}

static bool exits_with(pid_t child, int code)
{
    int status;
    CHECK(child > 0 && waitpid(child, &status, 0) == child);
    return WIFEXITED(status) && WEXITSTATUS(status) == code;
}

bool cpu_faults(CUdeviceptr address)
{
    pid_t child = fork();
    if (child == 0) {
        signal(SIGSEGV, exit_faulted);
        (void)*(volatile char *)as_pointer(address);
        _exit(EXIT_SUCCESS);
    }
    return exits_with(child, EXIT_FAULTED);
}

CUdeviceptr map_two_pieces(void)
{
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
    size_t piece;
    CUdeviceptr base;
    OK(cuMemGetAllocationGranularity(&piece, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    CHECK(piece == 2 * MIB);
    OK(cuMemAddressReserve(&base, 3 * piece, 0, 0, 0));
    for (size_t i = 0; i < 2; i++) {
        CUmemGenericAllocationHandle handle;
        OK(cuMemCreate(&handle, piece, &properties, 0));
        OK(cuMemMap(base + i * piece, piece, 0, handle, 0));
        OK(cuMemRelease(handle));
    }
    return base;
}

void grant_access(CUdeviceptr base, size_t size)
{
    CUmemAccessDesc access = {.location.type = CU_MEM_LOCATION_TYPE_DEVICE,
                              .flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    OK(cuMemSetAccess(base, size, &access, 1));
}

pid_t spawn(void (*run)(void))
{
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        alarm(HANG_SECONDS);
        run();
        exit(EXIT_SUCCESS);
    }
    return child;
}

bool succeeds(pid_t child)
{
    return exits_with(child, EXIT_SUCCESS);
}

int main(void)
{
    static const char *const settings[] = {
        "CUDA_VISIBLE_DEVICES", "CUDA_SIM_DEVICES",     "CUDA_SIM_MEMORY_MB",
        "CUDA_SIM_PEER_ACCESS", "CUDA_SIM_IPC",         "CUDA_SIM_DELAY_US",
        "CUDA_SIM_KERNELS",     "CUDA_LAUNCH_BLOCKING", "CUDA_SIM_LINKS"};
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++) {
        unsetenv(settings[i]);
    }
    char job[32];
    snprintf(job, sizeof job, "check-%d", (int)getpid());
    setenv("CUDA_SIM_JOB", job, 1);

    int failures = 0;
    for (const test_case_t *test = cases; test->name; test++) {
        bool passed = succeeds(spawn(test->run));
        printf("%s %s\n", passed ? "ok    " : "FAILED", test->name);
        failures += !passed;
    }
    return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
