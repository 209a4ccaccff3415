/* Kernels' twins, and the faults that they can cause. */
#include "harness.h"
#include "tests/sim/cuda_sim.h"

#include <libgen.h>
#include <limits.h>
#include <stdio.h>

/* number(address, first): thread i stores first + i in word i. */
static void number(const cuda_sim_launch_t *launch)
{
    uint64_t address = *(uint64_t *)launch->params[0];
    uint32_t first = *(uint32_t *)launch->params[1];
    for (uint32_t i = 0; i < launch->grid[0] * launch->block[0]; i++) {
        *(uint32_t *)launch->memory(address + 4 * (uint64_t)i, 4, 4) = first + i;
    }
}

const cuda_sim_kernel_t cuda_sim_kernel_number = {number, {sizeof(uint64_t), sizeof(uint32_t)}};

static CUresult get_function(const char *name, CUfunction *function)
{
    CUmodule module;
    OK(cuModuleLoadData(&module, "image"));
    return cuModuleGetFunction(function, module, name);
}

static CUresult launch(const char *name, CUdeviceptr address, unsigned blocks, unsigned threads)
{
    CUfunction function;
    uint32_t first = 100;
    OK(get_function(name, &function));
    OK(cuFuncLoad(function));
    return cuLaunchKernel(function, blocks, 1, 1, threads, 1, 1, 0, NULL,
                          (void *[]){&address, &first}, NULL);
}

/* Gives the kernel's outcome. After a fault, makes a fresh context. */
static CUresult outcome(CUdeviceptr address, unsigned words)
{
    CUdevice device;
    OK(cuCtxGetDevice(&device));
    OK(launch("number", address, 1, words));
    CUresult result = cuCtxSynchronize();
    if (result != CUDA_SUCCESS) {
        OK(cuDevicePrimaryCtxReset(device));
        start(device);
    }
    return result;
}

static void a_kernel_runs_later_on_copies_of_its_parameters(void)
{
    defer_forever();
    start(0);
    CUdeviceptr address = allocate(1024);
    OK(launch("number", address, 4, 64));
    CHECK(peek_word(address) != 100);
    CHECK(read_word(address) == 100 && read_word(address + 1020) == 355);
}

static void a_graph_runs_with_the_arguments_of_each_launch(void)
{
    defer_forever();
    start(0);
    CUdeviceptr words = allocate(8);
    CUdeviceptr address = words;
    uint32_t first = 100;
    CUDA_KERNEL_NODE_PARAMS params = {.gridDimX = 1,
                                      .gridDimY = 1,
                                      .gridDimZ = 1,
                                      .blockDimX = 1,
                                      .blockDimY = 1,
                                      .blockDimZ = 1,
                                      .kernelParams = (void *[]){&address, &first}};
    CUgraph graph;
    CUgraphNode node;
    CUgraphExec instance;
    OK(get_function("number", &params.func));
    OK(cuGraphCreate(&graph, 0));
    OK(cuGraphAddKernelNode(&node, graph, NULL, 0, &params));
    OK(cuGraphInstantiate(&instance, graph, 0));
    address += 4;
    first = 200;
    OK(cuGraphLaunch(instance, NULL));
    OK(cuGraphExecKernelNodeSetParams(instance, node, &params));
    OK(cuGraphLaunch(instance, NULL));
    CHECK(read_word(words) == 100 && read_word(words + 4) == 200);
    OK(cuGraphDestroy(graph));
    CHECK(cuGraphExecKernelNodeSetParams(instance, node, &params) != CUDA_SUCCESS);
    OK(cuGraphExecDestroy(instance));
}

static void twins_are_found_in_listed_objects(void)
{
    start(0);
    CUfunction function;
    GIVES(get_function("store", &function), CUDA_ERROR_NOT_FOUND);
    char program[PATH_MAX];
    char list[2 * PATH_MAX];
    CHECK(realpath("/proc/self/exe", program) != NULL);
    snprintf(list, sizeof list, "missing.so:%s/.libs/twin.so", dirname(program));
    setenv("CUDA_SIM_KERNELS", list, 1);
    CUdeviceptr address = allocate(4);
    OK(launch("store", address, 1, 1));
    CHECK(read_word(address) == 100);
}

static void impossible_launches_are_refused(void)
{
    start(0);
    CUdeviceptr address = allocate(MIB);
    GIVES(launch("number", address, 0, 1), CUDA_ERROR_INVALID_VALUE);
    GIVES(launch("number", address, 1, 1025), CUDA_ERROR_INVALID_VALUE);
    CUfunction function;
    int blocks;
    OK(get_function("number", &function));
    OK(cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, function, 256, 0));
    CHECK(blocks == 8);
}

static void a_fault_is_sticky_and_drops_later_work(void)
{
    defer_forever();
    start(0);
    uint32_t *flag = pinned_word();
    CUdeviceptr address = allocate(15);
    OK(launch("number", address, 1, 4));
    OK(cuStreamWriteValue32(NULL, (uintptr_t)flag, 1, 0));
    GIVES(cuStreamSynchronize(NULL), CUDA_ERROR_ILLEGAL_ADDRESS);
    GIVES(cuStreamQuery(NULL), CUDA_ERROR_ILLEGAL_ADDRESS);
    GIVES(cuMemAlloc(&address, 4), CUDA_ERROR_ILLEGAL_ADDRESS);
    CHECK(*flag == 0);
}

static void accesses_are_checked(void)
{
    uint32_t pageable = 0;
    start(0);
    OK(outcome(allocate(16), 4));
    OK(outcome((uintptr_t)pinned_word(), 1));
    GIVES(outcome(allocate(16) + 2, 1), CUDA_ERROR_MISALIGNED_ADDRESS);
    GIVES(outcome(allocate(16) - 4, 1), CUDA_ERROR_ILLEGAL_ADDRESS);
    GIVES(outcome((uintptr_t)&pageable, 1), CUDA_ERROR_ILLEGAL_ADDRESS);
    CUdeviceptr freed = allocate(4);
    OK(outcome(freed, 1));
    OK(cuMemFree(freed));
    GIVES(outcome(freed, 1), CUDA_ERROR_ILLEGAL_ADDRESS);
}

static void virtual_memory_needs_access(void)
{
    start(0);
    CUdeviceptr base = map_two_pieces();
    grant_access(base, 2 * MIB);
    GIVES(outcome(base + 2 * MIB - 4, 2), CUDA_ERROR_ILLEGAL_ADDRESS);
    grant_access(base, 4 * MIB);
    OK(outcome(base + 2 * MIB - 4, 2));
    CHECK(read_word(base + 2 * MIB) == 101);
}

static void another_device_needs_peer_access(void)
{
    CUcontext owner = start(0);
    CUdeviceptr address = allocate(4);
    start(1);
    GIVES(outcome(address, 1), CUDA_ERROR_ILLEGAL_ADDRESS);
    OK(cuCtxEnablePeerAccess(owner, 0));
    OK(outcome(address, 1));
}

const test_case_t cases[] = {
    {NAMED(a_kernel_runs_later_on_copies_of_its_parameters)},
    {NAMED(a_graph_runs_with_the_arguments_of_each_launch)},
    {NAMED(twins_are_found_in_listed_objects)},
    {NAMED(impossible_launches_are_refused)},
    {NAMED(a_fault_is_sticky_and_drops_later_work)},
    {NAMED(accesses_are_checked)},
    {NAMED(virtual_memory_needs_access)},
    {NAMED(another_device_needs_peer_access)},
    {NULL, NULL},
};
