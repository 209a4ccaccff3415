/*
 * The reaper without MPI, whose launcher would end the job along with an exporter. This process
 * maps the memory of its children, which then end in each way, and it waits for the mappings to go.
 */
#include "coll_gpu/memory/reaper.h"
#include "coll_gpu/memory/exports.h"
#include "coll_gpu/memory/ipc.h"
#include "coll_gpu/util.h"
#include "tests/unit/expect.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define BYTES (66 * COLL_GPU_MIB) /* more than the reaper lets lie */
#define CU(call) EXPECT((call) == CUDA_SUCCESS)
#define DONE(call) EXPECT((call) == COLL_GPU_DONE)

typedef enum order {
    EXPORT,
    FREE,
    RECALL,
    FINALIZE,
    FORK,
    EXIT
} order_t;

typedef struct exporter {
    pid_t pid;
    int socket;
} exporter_t;

static coll_gpu_context_t *context;

static void start_cuda(void)
{
    CUcontext handle;
    CU(cuInit(0));
    CU(cuDevicePrimaryCtxRetain(&handle, 0));
    CU(cuCtxSetCurrent(handle));
    EXPECT(coll_gpu_driver_open() == NULL);
    DONE(coll_gpu_context_find(handle, 0, &context));
}

/* One child exits at once, through the handlers. Another stays until the test is over. */
static void fork_children(int socket)
{
    int status = -1;
    pid_t child = fork();
    if (child == 0) {
        exit(EXIT_SUCCESS);
    }
    EXPECT(waitpid(child, &status, 0) == child && status == 0);
    if (fork() == 0) {
        poll(&(struct pollfd){.fd = socket, .events = POLLRDHUP}, 1, -1);
        _exit(EXIT_SUCCESS);
    }
}

static _Noreturn void serve(int socket)
{
    coll_gpu_export_t exported = {0};
    coll_gpu_memory_t memory = {0};
    CUdeviceptr base = 0;
    order_t order;

    start_cuda();
    while (read(socket, &order, sizeof order) == sizeof order && order != EXIT) {
        if (order == EXPORT) {
            CU(cuMemAlloc(&base, BYTES));
            coll_gpu_query_address(base, &memory);
            DONE(coll_gpu_ipc_export(&memory.allocation, &exported));
        } else if (order == FREE) {
            CU(cuMemFree(base));
        } else if (order == RECALL) {
            coll_gpu_exports_recall(base, BYTES);
            DONE(coll_gpu_ipc_export(&memory.allocation, &exported));
        } else if (order == FINALIZE) {
            coll_gpu_ipc_close_all();
        } else {
            fork_children(socket);
        }
        EXPECT(write(socket, &exported, sizeof exported) == sizeof exported);
    }
    exit(EXIT_SUCCESS);
}

static exporter_t spawn(void)
{
    int sockets[2];
    EXPECT(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets) == 0);
    const pid_t pid = fork();
    EXPECT(pid >= 0);
    close(sockets[pid == 0 ? 0 : 1]);
    if (pid == 0) {
        serve(sockets[1]);
    }
    return (exporter_t){pid, sockets[0]};
}

static coll_gpu_export_t tell(exporter_t exporter, order_t order)
{
    coll_gpu_export_t exported = {0};
    EXPECT(write(exporter.socket, &order, sizeof order) == sizeof order);
    EXPECT(order == EXIT || read(exporter.socket, &exported, sizeof exported) == sizeof exported);
    return exported;
}

static bool is_mapped(uint64_t address)
{
    coll_gpu_memory_t memory = {0};
    coll_gpu_query_address(address, &memory);
    return memory.kind == COLL_GPU_DEVICE;
}

/* Returns its address. It outlasts a few of the reaper's rounds. */
static uint64_t map_new(exporter_t exporter, const char *step)
{
    const coll_gpu_export_t exported = tell(exporter, EXPORT);
    coll_gpu_mapping_t *mapping = NULL;
    CASE("%s", step);
    puts(step);
    fflush(stdout);
    DONE(coll_gpu_ipc_map(context, &exported, COLL_GPU_MAY_CLOSE, &mapping));
    const uint64_t address = coll_gpu_ipc_address(mapping, exported.allocation.base);
    coll_gpu_ipc_release(mapping);
    usleep(350000);
    EXPECT(is_mapped(address));
    return address;
}

static atomic_int closes;

/* In any other mode a close could spoil another thread's capture of a graph. */
static CUresult close_if_relaxed(CUdeviceptr base)
{
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    CU(cuThreadExchangeStreamCaptureMode(&mode));
    EXPECT(mode == CU_STREAM_CAPTURE_MODE_RELAXED);
    closes++;
    return cuIpcCloseMemHandle(base);
}

static void await_close(uint64_t address)
{
    while (is_mapped(address)) {
        usleep(1000);
    }
    EXPECT(atomic_exchange(&closes, 0) > 0);
}

static atomic_bool inspected;

static void inspect_thread(void)
{
    sigset_t blocked;
    EXPECT(pthread_sigmask(SIG_SETMASK, NULL, &blocked) == 0);
    EXPECT(sigismember(&blocked, SIGINT) && sigismember(&blocked, SIGRTMAX));
    inspected = true;
}

static void test_thread(void)
{
    sigset_t blocked;
    EXPECT(coll_gpu_exports_create() && coll_gpu_reaper_start(inspect_thread));
    EXPECT(pthread_sigmask(SIG_SETMASK, NULL, &blocked) == 0 && !sigismember(&blocked, SIGRTMAX));
    while (!inspected) {
        usleep(1000);
    }
    coll_gpu_reaper_stop();
    coll_gpu_exports_destroy();
}

/* The reaper is sent after a mapping again and again, while this thread takes it and lets it go. */
static void test_race(exporter_t exporter)
{
    coll_gpu_export_t exported = tell(exporter, EXPORT);
    const order_t order = RECALL;
    uint64_t address = 0;
    CASE("a race for a mapping");
    for (int i = 0; i < 300; i++) {
        EXPECT(write(exporter.socket, &order, sizeof order) == sizeof order);
        do {
            coll_gpu_mapping_t *mapping = NULL;
            DONE(coll_gpu_ipc_map(context, &exported, COLL_GPU_MAY_CLOSE, &mapping));
            address = coll_gpu_ipc_address(mapping, exported.allocation.base);
            sched_yield();
            EXPECT(is_mapped(address));
            coll_gpu_ipc_release(mapping);
        } while (recv(exporter.socket, &exported, sizeof exported, MSG_DONTWAIT) < 0);
    }
    tell(exporter, FREE);
    await_close(address);
}

static void test_capture(exporter_t exporter)
{
    CUstream stream;
    CUgraph graph;
    const uint64_t address = map_new(exporter, "a free while a stream is being captured");
    CU(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    CU(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    tell(exporter, FREE);
    await_close(address);
    CU(cuStreamEndCapture(stream, &graph));
    CU(cuGraphDestroy(graph));
    CU(cuStreamDestroy(stream));
}

int main(void)
{
    const exporter_t exits = spawn();
    const exporter_t dies = spawn();
    int status = -1;
    start_cuda();
    coll_gpu_cuda.cuIpcCloseMemHandle = close_if_relaxed;
    test_thread();

    uint64_t address = map_new(exits, "the exporter finalizes");
    tell(exits, FINALIZE);
    await_close(address);

    address = map_new(exits, "it forks in its second life, and frees");
    tell(exits, FORK);
    tell(exits, FREE);
    await_close(address);

    test_race(exits);
    coll_gpu_ipc_close_all();
    test_capture(exits);
    address = map_new(exits, "it exits without finalizing, in the importer's second life");
    tell(exits, EXIT);
    EXPECT(waitpid(exits.pid, &status, 0) == exits.pid && status == 0);
    await_close(address);

    address = map_new(dies, "it is killed, and its child lives on");
    tell(dies, FORK);
    EXPECT(kill(dies.pid, SIGKILL) == 0 && waitpid(dies.pid, NULL, 0) == dies.pid);
    await_close(address);
    return EXIT_SUCCESS;
}
