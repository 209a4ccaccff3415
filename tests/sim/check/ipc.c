/* Memory across processes. The case's own process exports, and a peer imports. */
#include "harness.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#define LAZY CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS
#define AS_FILE CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR
#define SIZE (8 * MIB)

static int channel;

static pid_t spawn_peer(void (*run)(void))
{
    int ends[2];
    CHECK(!socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends));
    channel = ends[1];
    pid_t peer = spawn(run);
    close(ends[1]);
    channel = ends[0];
    return peer;
}

static void meet(void)
{
    char token = 0;
    CHECK(write(channel, &token, 1) == 1 && read(channel, &token, 1) == 1);
}

/* Exports by an interior pointer. The first word holds 11. */
static CUdeviceptr send_buffer(void)
{
    CUipcMemHandle handle;
    CUdeviceptr address = allocate(SIZE);
    OK(cuMemsetD32(address, 11, 1));
    OK(cuCtxSynchronize());
    OK(cuIpcGetMemHandle(&handle, address + 256));
    CUdeviceptr own;
    GIVES(cuIpcOpenMemHandle(&own, handle, LAZY), CUDA_ERROR_INVALID_CONTEXT);
    CHECK(write(channel, &handle, sizeof handle) == sizeof handle);
    return address;
}

static CUipcMemHandle receive_handle(void)
{
    CUipcMemHandle handle;
    CHECK(read(channel, &handle, sizeof handle) == sizeof handle);
    return handle;
}

static CUdeviceptr open_handle(CUipcMemHandle handle)
{
    CUdeviceptr address;
    OK(cuIpcOpenMemHandle(&address, handle, LAZY));
    return address;
}

static void open_twice_and_write(void)
{
    start(1);
    CUipcMemHandle handle = receive_handle();
    CUdeviceptr address = open_handle(handle);
    CHECK(open_handle(handle) == address && cpu_faults(address));
    OK(cuIpcCloseMemHandle(address));
    CHECK(read_word(address) == 11);
    OK(cuMemsetD32(address + SIZE - 4, 12, 1));
    OK(cuCtxSynchronize());
    OK(cuIpcCloseMemHandle(address));
    GIVES(cuIpcCloseMemHandle(address), CUDA_ERROR_INVALID_VALUE);
}

static void peers_share_bytes_and_opens_are_counted(void)
{
    pid_t peer = spawn_peer(open_twice_and_write);
    start(0);
    CUdeviceptr address = send_buffer();
    CHECK(succeeds(peer) && read_word(address + SIZE - 4) == 12);
}

static void write_and_close(void)
{
    defer_forever();
    start(0);
    CUdeviceptr address = open_handle(receive_handle());
    OK(cuMemsetD32Async(address, 12, 1, new_stream(CU_STREAM_NON_BLOCKING)));
    OK(cuIpcCloseMemHandle(address));
}

static void closing_waits_for_queued_work(void)
{
    pid_t peer = spawn_peer(write_and_close);
    start(0);
    CUdeviceptr address = send_buffer();
    CHECK(succeeds(peer) && read_word(address) == 12);
}

static void hold_past_the_free(void)
{
    start(0);
    CUipcMemHandle handle = receive_handle();
    CUdeviceptr address = open_handle(handle);
    CHECK(free_bytes() == 32768 * MIB - SIZE);
    meet();
    meet();
    CHECK(read_word(address) == 11);
    OK(cuIpcCloseMemHandle(address));
    GIVES(cuIpcOpenMemHandle(&address, handle, LAZY), CUDA_ERROR_INVALID_VALUE);
    meet();
    meet();
}

static void freed_memory_stays_taken_until_closed(void)
{
    pid_t peer = spawn_peer(hold_past_the_free);
    start(0);
    size_t before = free_bytes();
    CUdeviceptr address = send_buffer();
    meet();
    OK(cuMemFree(address));
    CHECK(free_bytes() == before - SIZE);
    meet();
    meet();
    CHECK(free_bytes() == before);
    meet();
    CHECK(succeeds(peer));
}

static void open_and_reset(void)
{
    start(0);
    CUdeviceptr address = open_handle(receive_handle());
    meet();
    meet();
    OK(cuDevicePrimaryCtxReset(0));
    start(0);
    CHECK(free_bytes() == 32768 * MIB);
    GIVES(cuIpcCloseMemHandle(address), CUDA_ERROR_INVALID_VALUE);
}

static void a_reset_closes_mappings(void)
{
    pid_t peer = spawn_peer(open_and_reset);
    start(0);
    CUdeviceptr address = send_buffer();
    meet();
    OK(cuMemFree(address));
    meet();
    CHECK(succeeds(peer));
}

static void allocate_on_second_card(void)
{
    setenv("CUDA_VISIBLE_DEVICES", "1", 1);
    start(0);
    allocate(SIZE);
    meet();
    pause();
}

static void a_killed_process_gives_its_memory_back(void)
{
    pid_t peer = spawn_peer(allocate_on_second_card);
    start(1);
    meet();
    CHECK(free_bytes() == 32768 * MIB - SIZE);
    CHECK(!kill(peer, SIGKILL) && !succeeds(peer));
    CHECK(free_bytes() == 32768 * MIB);
}

static void other_jobs_are_not_counted(void)
{
    pid_t peer = spawn_peer(allocate_on_second_card);
    setenv("CUDA_SIM_JOB", "another", 1);
    start(1);
    meet();
    CHECK(free_bytes() == 32768 * MIB);
    CHECK(!kill(peer, SIGKILL) && !succeeds(peer));
}

static void open_on_each_device(void)
{
    CUdeviceptr address;
    CUipcMemHandle handle = receive_handle();
    start(1);
    GIVES(cuIpcOpenMemHandle(&address, handle, LAZY), CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
    start(0);
    CHECK(read_word(open_handle(handle)) == 11);
}

static void peer_access_can_be_turned_off(void)
{
    setenv("CUDA_SIM_PEER_ACCESS", "0", 1);
    pid_t peer = spawn_peer(open_on_each_device);
    start(0);
    int can;
    OK(cuDeviceCanAccessPeer(&can, 0, 1));
    send_buffer();
    CHECK(!can && succeeds(peer));
}

static void write_and_read_across_pcie(void)
{
    start(1);
    CUdeviceptr address = open_handle(receive_handle());
    OK(cuMemcpyHtoD(address, &(uint32_t){12}, sizeof(uint32_t)));
    OK(cuCtxSynchronize());
    GIVES(cuMemcpyDtoH(&(uint32_t){0}, address, sizeof(uint32_t)), CUDA_ERROR_ILLEGAL_ADDRESS);
}

static void expect_across(const char *link, uint32_t word)
{
    setenv("CUDA_SIM_LINKS", link, 1);
    pid_t peer = spawn_peer(write_and_read_across_pcie);
    start(0);
    CUdeviceptr address = send_buffer();
    CHECK(succeeds(peer) && read_word(address) == word);
}

static void pcie_takes_only_writes(void)
{
    expect_across("pcie", 12);
}

static void a_lossy_link_drops_them(void)
{
    expect_across("pcie,1-0=lossy", 11);
}

static void fail_to_open(void)
{
    CUdeviceptr address;
    start(0);
    GIVES(cuIpcOpenMemHandle(&address, receive_handle(), LAZY), CUDA_ERROR_MAP_FAILED);
}

static void ipc_can_be_turned_off(void)
{
    setenv("CUDA_SIM_IPC", "0", 1);
    pid_t peer = spawn_peer(fail_to_open);
    start(0);
    send_buffer();
    CHECK(succeeds(peer));
}

static CUdeviceptr map_piece(CUmemGenericAllocationHandle handle)
{
    CUdeviceptr base;
    OK(cuMemAddressReserve(&base, SIZE, 0, 0, 0));
    GIVES(cuMemMap(base, SIZE / 2, 0, handle, 0), CUDA_ERROR_NOT_SUPPORTED);
    OK(cuMemMap(base, SIZE, 0, handle, 0));
    OK(cuMemRelease(handle));
    grant_access(base, SIZE);
    return base;
}

/* It takes the file through /proc, which is as good as a socket for the simulator's. */
static void import_piece(void)
{
    CUmemGenericAllocationHandle handle;
    char path[64];
    int file;
    start(0);
    CHECK(read(channel, &file, sizeof file) == sizeof file);
    snprintf(path, sizeof path, "/proc/%d/fd/%d", getppid(), file);
    OK(cuMemImportFromShareableHandle(&handle, (void *)(intptr_t)open(path, O_RDONLY), AS_FILE));
    GIVES(cuMemExportToShareableHandle(&file, handle, AS_FILE, 0), CUDA_ERROR_INVALID_VALUE);
    CUdeviceptr base = map_piece(handle);
    meet();
    meet();
    CHECK(read_word(base) == 11);
    OK(cuMemUnmap(base, SIZE));
    meet();
}

static void an_unmapped_piece_stays_taken_until_its_importer_unmaps(void)
{
    const CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                            .requestedHandleTypes = AS_FILE,
                                            .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
    CUmemGenericAllocationHandle handle;
    int file;
    pid_t peer = spawn_peer(import_piece);
    start(0);
    size_t before = free_bytes();
    OK(cuMemCreate(&handle, SIZE, &properties, 0));
    OK(cuMemExportToShareableHandle(&file, handle, AS_FILE, 0));
    CUdeviceptr base = map_piece(handle);
    OK(cuMemsetD32(base, 11, 1));
    OK(cuCtxSynchronize());
    CHECK(write(channel, &file, sizeof file) == sizeof file);
    meet();
    OK(cuMemUnmap(base, SIZE));
    CHECK(free_bytes() == before - SIZE);
    meet();
    meet();
    CHECK(free_bytes() == before && succeeds(peer));
}

const test_case_t cases[] = {
    {NAMED(peers_share_bytes_and_opens_are_counted)},
    {NAMED(closing_waits_for_queued_work)},
    {NAMED(freed_memory_stays_taken_until_closed)},
    {NAMED(an_unmapped_piece_stays_taken_until_its_importer_unmaps)},
    {NAMED(a_reset_closes_mappings)},
    {NAMED(a_killed_process_gives_its_memory_back)},
    {NAMED(other_jobs_are_not_counted)},
    {NAMED(pcie_takes_only_writes)},
    {NAMED(a_lossy_link_drops_them)},
    {NAMED(peer_access_can_be_turned_off)},
    {NAMED(ipc_can_be_turned_off)},
    {NULL, NULL},
};
