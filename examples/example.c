#include "example.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int rank;
int ranks;
CUstream stream;

static const char *program;
static double seconds;
static double collective_seconds;
static bool in_collective;

static void complain(const char *format, va_list arguments)
{
    char message[256];
    vsnprintf(message, sizeof message, format, arguments);
    fprintf(stderr, "%s: %s\n", program, message);
}

void refuse(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (rank == 0) {
        complain(format, arguments);
    }
    va_end(arguments);
    MPI_Finalize();
    exit(2);
}

void fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    complain(format, arguments);
    va_end(arguments);
    exit(EXIT_FAILURE);
}

void check(CUresult result)
{
    if (result != CUDA_SUCCESS) {
        const char *text = NULL;
        cuGetErrorString(result, &text);
        fail("CUDA failed: %s", text ? text : "unknown error");
    }
}

/* A node's ranks take its GPUs in turn. Some MPI libraries want that done before MPI_Init. */
static void choose_gpu(void)
{
    const char *local_rank = getenv("OMPI_COMM_WORLD_LOCAL_RANK");
    local_rank = local_rank ? local_rank : getenv("SLURM_LOCALID");
    int count;
    CUdevice device;
    CUcontext context;
    check(cuInit(0));
    check(cuDeviceGetCount(&count));
    check(cuDeviceGet(&device, local_rank ? (int)(strtoul(local_rank, NULL, 10) % count) : 0));
    check(cuDevicePrimaryCtxRetain(&context, device));
    check(cuCtxSetCurrent(context));
}

static void print_usage(const option_spec_t *options)
{
    printf("usage: mpirun [...] %s [OPTION]...\n", program);
    for (const option_spec_t *option = options; option->name; option++) {
        if (option->text) {
            printf("  %s TEXT\n      %s\n", option->name, option->about);
        } else {
            printf("  %s N\n      %s (default: %d)\n", option->name, option->about, *option->value);
        }
    }
}

static void set_option(const option_spec_t *option, const char *name, const char *text)
{
    while (option->name && strcmp(option->name, name) != 0) {
        option++;
    }
    if (!option->name) {
        refuse("there is no option \"%s\"; see --help", name);
    }
    if (option->text) {
        *option->text = text;
        return;
    }
    char *end;
    const long value = strtol(text, &end, 10);
    if (*end || value < 1 || value > option->most) {
        refuse("%s needs a whole number from 1 to %d, not \"%s\"", name, option->most, text);
    }
    *option->value = (int)value;
}

void start(const char *name, const option_spec_t *options, int argc, char **argv)
{
    program = name;
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--help") == 0) {
            print_usage(options);
            exit(EXIT_SUCCESS);
        }
    }
    choose_gpu();
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    for (int i = 1; i < argc; i++) {
        char *value = argv[i];
        const char *option = strsep(&value, "=");
        if (!value) {
            value = ++i < argc ? argv[i] : "";
        }
        set_option(options, option, value);
    }
}

void *host_alloc(size_t bytes)
{
    void *memory = calloc(1, bytes);
    if (!memory) {
        fail("no host memory for %zu bytes", bytes);
    }
    return memory;
}

void *device_alloc(size_t bytes)
{
    CUdeviceptr memory;
    check(cuMemAlloc(&memory, bytes));
    check(cuMemsetD8(memory, 0, bytes));
    return (void *)memory;
}

double global_sum(double value)
{
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return value;
}

static double time_when_all_are_idle(void)
{
    check(cuStreamSynchronize(stream));
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Wtime();
}

void start_clock(void)
{
    collective_seconds = 0;
    seconds -= time_when_all_are_idle();
}

void stop_clock(void)
{
    seconds += time_when_all_are_idle();
}

void enter_collective(void)
{
    check(cuStreamSynchronize(stream));
    in_collective = true;
    collective_seconds -= MPI_Wtime();
}

void leave_collective(void)
{
    collective_seconds += in_collective ? MPI_Wtime() : 0;
    in_collective = false;
}

int finish(bool right)
{
    const double mean = global_sum(collective_seconds) / ranks;
    if (rank == 0) {
        printf("%s: %s on %d ranks in %.4f s", program, right ? "right" : "WRONG", ranks, seconds);
        if (mean > 0) {
            printf(", %.4f s of it in collectives", mean);
        }
        printf("\n");
        fflush(stdout);
    }
    MPI_Finalize();
    return right ? EXIT_SUCCESS : EXIT_FAILURE;
}
