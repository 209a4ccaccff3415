#include "nccl_library.h"

#include <dlfcn.h>
#include <mpi.h>
#include <stdbool.h>
#include <string.h>

static bool find(void *handle, const char *name, void *function)
{
    void *address = dlsym(handle, name);
    memcpy(function, &address, sizeof address);
    return address != NULL;
}

#define FIND(result, name, ...)                                                                    \
    if (!find(handle, "nccl" #name, &nccl->name)) {                                                \
        return "the library has no nccl" #name;                                                    \
    }

const char *nccl_load(const char *path, nccl_library_t *nccl)
{
    void *handle = dlopen(path, RTLD_NOW);
    if (!handle) {
        return dlerror();
    }
    NCCL_FUNCTIONS(FIND)
    return NULL;
}

int nccl_join(const nccl_library_t *nccl, nccl_comm_t *comm)
{
    int rank, ranks;
    nccl_id_t id = {0};
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    int result = rank == 0 ? nccl->GetUniqueId(&id) : 0;
    if (result != 0) {
        return result;
    }
    MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, MPI_COMM_WORLD);
    return nccl->CommInitRank(comm, ranks, id, rank);
}
