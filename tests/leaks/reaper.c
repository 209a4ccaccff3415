/*
 * The reaper without MPI, whose launcher would end the job along with an exporter. This process
 * maps the memory of its children, which then end in each way, and it waits for the mappings to go.
 * They also map its memory, and then fail to answer in each way.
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
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define BYTES (66 * COLL_GPU_MIB) /* more than the reaper lets lie */
#define ARENAS 100                /* to wait anew for each would outlast the test's time limit */
#define CU(call) EXPECT((call) == CUDA_SUCCESS)
#define DONE(call) EXPECT((call) == COLL_GPU_DONE)

typedef enum order {
    /* These are answered with an export. */
    EXPORT,
    EXPORT_SPAN,
    RECALL,
    FORK,

    FREE,
    FINALIZE,
    MAP,
    MAP_AND_HOLD,
    RELEASE,
    EXIT
} order_t;

typedef struct message {
    order_t order;
    coll_gpu_export_t exported; /* to be mapped */
} message_t;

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

static coll_gpu_allocation_t allocate(size_t bytes)
{
    coll_gpu_memory_t memory = {0};
    CUdeviceptr base;
    CU(cuMemAlloc(&base, bytes));
    coll_gpu_query_address(base, &memory);
    return memory.allocation;
}

static coll_gpu_allocation_t allocate_span(void)
{
    const CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                            .requestedHandleTypes =
                                                CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
                                            .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
    CUmemGenericAllocationHandle piece;
    coll_gpu_allocation_t span;
    CUdeviceptr base;
    CU(cuMemAddressReserve(&base, BYTES, 0, 0, 0));
    CU(cuMemCreate(&piece, BYTES, &properties, 0));
    CU(cuMemMap(base, BYTES, 0, piece, 0));
    EXPECT(coll_gpu_span_find(base, base + 1, &span));
    return span;
}

/*
 * One child exits at once, through the handlers, of which one tries to free the allocation. Another
 * stays until the test is over.
 */
static void fork_children(int socket, const coll_gpu_allocation_t *allocation)
{
    int status = -1;
    pid_t child = fork();
    if (child == 0) {
        coll_gpu_exports_recall(allocation->base, allocation->size);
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
    coll_gpu_allocation_t allocation = {0};
    coll_gpu_mapping_t *mappings[ARENAS];
    int held = 0;
    message_t message;

    start_cuda();
    while (read(socket, &message, sizeof message) == sizeof message && message.order != EXIT) {
        const order_t order = message.order;
        if (order == EXPORT || order == EXPORT_SPAN) {
            allocation = order == EXPORT ? allocate(BYTES) : allocate_span();
        } else if (order == RECALL) {
            coll_gpu_exports_recall(allocation.base, BYTES);
        } else if (order == FORK) {
            fork_children(socket, &allocation);
        } else if (order == FREE) {
            CU(cuMemFree(allocation.base));
        } else if (order == FINALIZE) {
            coll_gpu_ipc_close_all();
        } else if (order != RELEASE) {
            DONE(coll_gpu_ipc_map(context, &message.exported, 0, &mappings[held++]));
        }
        if (order < FREE) {
            DONE(coll_gpu_ipc_export(&allocation, &exported));
        }
        while (order != MAP_AND_HOLD && held > 0) {
            coll_gpu_ipc_release(mappings[--held]);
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

static coll_gpu_export_t send_message(exporter_t exporter, message_t message)
{
    coll_gpu_export_t exported = {0};
    EXPECT(write(exporter.socket, &message, sizeof message) == sizeof message);
    EXPECT(message.order == EXIT ||
           read(exporter.socket, &exported, sizeof exported) == sizeof exported);
    return exported;
}

static coll_gpu_export_t tell(exporter_t exporter, order_t order)
{
    return send_message(exporter, (message_t){.order = order});
}

/* SIGSTOP or SIGKILL, which has taken effect on return. */
static void halt(exporter_t exporter, int signal)
{
    EXPECT(kill(exporter.pid, signal) == 0);
    EXPECT(waitpid(exporter.pid, NULL, WUNTRACED) == exporter.pid);
}

static bool is_mapped(uint64_t address)
{
    coll_gpu_memory_t memory = {0};
    coll_gpu_query_address(address, &memory);
    return memory.kind == COLL_GPU_DEVICE;
}

/* Returns its address. It outlasts a few of the reaper's rounds. */
static uint64_t map_after(exporter_t exporter, order_t order, const char *step)
{
    const coll_gpu_export_t exported = tell(exporter, order);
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

static bool inspect_thread(void)
{
    sigset_t blocked;
    EXPECT(pthread_sigmask(SIG_SETMASK, NULL, &blocked) == 0);
    EXPECT(sigismember(&blocked, SIGINT) && sigismember(&blocked, SIGRTMAX));
    inspected = true;
    return true;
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
    const message_t message = {.order = RECALL};
    uint64_t address = 0;
    CASE("a race for a mapping");
    for (int i = 0; i < 300; i++) {
        EXPECT(write(exporter.socket, &message, sizeof message) == sizeof message);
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
    const uint64_t address = map_after(exporter, EXPORT, "a free while a stream is being captured");
    CU(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    CU(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    tell(exporter, FREE);
    await_close(address);
    CU(cuStreamEndCapture(stream, &graph));
    CU(cuGraphDestroy(graph));
    CU(cuStreamDestroy(stream));
}

/* Has a child map allocations that are outside the budget. */
static void lend(exporter_t importer, order_t order, coll_gpu_export_t *arenas)
{
    for (int i = 0; i < ARENAS; i++) {
        const coll_gpu_allocation_t allocation = allocate(COLL_GPU_ALLOCATION_BLOCK);
        DONE(coll_gpu_ipc_export(&allocation, &arenas[i]));
        coll_gpu_exports_set_caching(arenas[i].entry, COLL_GPU_UNTIL_RECALL);
        send_message(importer, (message_t){order, arenas[i]});
    }
}

static void free_arenas(const coll_gpu_export_t *arenas, bool closed)
{
    for (int i = 0; i < ARENAS; i++) {
        coll_gpu_exports_recall(arenas[i].allocation.base, arenas[i].allocation.size);
        EXPECT(coll_gpu_exports_is_mapped(arenas[i].entry) != closed);
        CU(cuMemFree(arenas[i].allocation.base));
    }
}

static void await_importer(const coll_gpu_export_t *arenas)
{
    for (int i = 0; i < ARENAS; i++) {
        while (coll_gpu_exports_is_mapped(arenas[i].entry)) {
            usleep(1000);
        }
    }
    usleep(350000); /* for its answer */
}

/* An importer that cannot close holds up the first free, and no other. */
static void test_recall(exporter_t importer)
{
    coll_gpu_export_t arenas[ARENAS];

    CASE("the importer has yet to complete its calls");
    lend(importer, MAP_AND_HOLD, arenas);
    free_arenas(arenas, false);
    tell(importer, RELEASE);
    await_importer(arenas);

    CASE("it is stopped");
    lend(importer, MAP, arenas);
    halt(importer, SIGSTOP);
    free_arenas(arenas, false);
    EXPECT(kill(importer.pid, SIGCONT) == 0);
    await_importer(arenas);

    CASE("it answers again");
    lend(importer, MAP, arenas);
    free_arenas(arenas, true);

    CASE("it is dead");
    lend(importer, MAP, arenas);
    halt(importer, SIGKILL);
    free_arenas(arenas, false);
}

static void ignore(int signal)
{
    (void)signal;
}

/* A profiler's signals neither end the wait for a span's owner, nor keep it from ending. */
static void test_signals(exporter_t exporter)
{
    const coll_gpu_export_t exported = tell(exporter, EXPORT_SPAN);
    coll_gpu_mapping_t *mapping = NULL;

    CASE("an import under a timer");
    EXPECT(signal(SIGALRM, ignore) != SIG_ERR);
    EXPECT(setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL) == 0);
    halt(exporter, SIGSTOP);
    EXPECT(coll_gpu_ipc_map(context, &exported, 0, &mapping) == COLL_GPU_FAILED);
    EXPECT(kill(exporter.pid, SIGCONT) == 0);
    DONE(coll_gpu_ipc_map(context, &exported, COLL_GPU_MAY_CLOSE, &mapping));
    EXPECT(setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL) == 0);
    EXPECT(is_mapped(coll_gpu_ipc_address(mapping, exported.allocation.base)));
    coll_gpu_ipc_release(mapping);
}

int main(void)
{
    const exporter_t exits = spawn();
    const exporter_t dies = spawn();
    const exporter_t stops = spawn();
    int status = -1;
    start_cuda();
    coll_gpu_cuda.cuIpcCloseMemHandle = close_if_relaxed;
    test_thread();

    uint64_t address = map_after(exits, EXPORT, "the exporter finalizes");
    tell(exits, FINALIZE);
    await_close(address);

    map_after(exits, EXPORT, "its second life");
    address = map_after(exits, FORK, "it forks, and frees");
    tell(exits, FREE);
    await_close(address);

    test_race(exits);
    coll_gpu_ipc_close_all();
    test_capture(exits);
    address =
        map_after(exits, EXPORT, "it exits without finalizing, in the importer's second life");
    tell(exits, EXIT);
    EXPECT(waitpid(exits.pid, &status, 0) == exits.pid && status == 0);
    await_close(address);

    tell(dies, EXPORT);
    address = map_after(dies, FORK, "it is killed, and its child lives on");
    halt(dies, SIGKILL);
    await_close(address);

    test_signals(stops);
    test_recall(stops);
    return EXIT_SUCCESS;
}
