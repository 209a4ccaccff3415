#include "example_nccl.h"

#include "example.h"

nccl_library_t nccl;
nccl_comm_t nccl_world;

void check_nccl(int result)
{
    if (result != 0) {
        fail("NCCL failed: %s. NCCL_DEBUG=WARN says more.", nccl.GetErrorString(result));
    }
}

void start_nccl(const char *library)
{
    const char *problem = nccl_load(library, &nccl);
    if (problem) {
        fail("--nccl: %s", problem);
    }
    check_nccl(nccl_join(&nccl, &nccl_world));
}

void stop_nccl(void)
{
    check_nccl(nccl.CommDestroy(nccl_world));
}

void swap_with(int peer, const void *from, void *to, int count)
{
    check_nccl(nccl.Send(from, count, NCCL_FLOAT64, peer, nccl_world, stream));
    check_nccl(nccl.Recv(to, count, NCCL_FLOAT64, peer, nccl_world, stream));
}
