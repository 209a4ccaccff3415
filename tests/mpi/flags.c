#include "flags.h"

#include "buffer.h"
#include "check.h"

#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static size_t flags_bytes(void)
{
    return world_size() * sizeof(atomic_int);
}

atomic_int *flags_create(void)
{
    char name[64];
    int owner = getpid();
    CHECK_MPI(MPI_Bcast(&owner, 1, MPI_INT, 0, MPI_COMM_WORLD));
    snprintf(name, sizeof name, "/coll-gpu-test-flags.%d", owner);
    const int file = shm_open(name, O_RDWR | O_CREAT, 0600);
    CHECK(file >= 0 && ftruncate(file, (off_t)flags_bytes()) == 0);
    atomic_int *flags = mmap(NULL, flags_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    CHECK(flags != MAP_FAILED && close(file) == 0);
    CHECK_MPI(MPI_Barrier(MPI_COMM_WORLD));
    if (world_rank() == 0) {
        CHECK(shm_unlink(name) == 0);
    }
    return flags;
}

void flags_destroy(atomic_int *flags)
{
    CHECK(munmap(flags, flags_bytes()) == 0);
}

void flag_await(const atomic_int *flag, int value)
{
    while (atomic_load(flag) < value) {
        usleep(100);
    }
}

static void await_release(void *released)
{
    flag_await(released, 1);
}

void flag_hold_stream(atomic_int *released)
{
    CHECK_CUDA(cuLaunchHostFunc(NULL, await_release, released));
}
