#include "churn.h"

#include "buffer.h"
#include "check.h"
#include "paths.h"

#include <mpi.h>

static CUdeviceptr pairs[CHURN_PATIENCE][2];

static void sum_ranks(const CUdeviceptr *pair, path_set_t allowed)
{
    int value = world_rank();
    CHECK_CUDA(cuMemcpyHtoD(pair[0], &value, sizeof value));
    const path_counts_t before = paths_read();
    CHECK_MPI(MPI_Allreduce((void *)pair[0], (void *)pair[1], 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD));
    paths_expect_one(&before, allowed);
    CHECK_CUDA(cuMemcpyDtoH(&value, pair[1], sizeof value));
    CHECK(value == world_size() * (world_size() - 1) / 2);
}

void churn_begin(void)
{
    check_case("calls on allocations that are used once");
    for (int i = 0; i < CHURN_PATIENCE; i++) {
        const bool may_trust = 2 * i < CHURN_PATIENCE;
        CHECK_CUDA(cuMemAlloc(&pairs[i][0], sizeof(int)));
        CHECK_CUDA(cuMemAlloc(&pairs[i][1], sizeof(int)));
        sum_ranks(pairs[i], UNMAPPED_PATHS | (may_trust ? PATH_SET(PATH_ZERO_COPY) : 0));
    }
}

void churn_end(void)
{
    check_case("calls on allocations that were used before");
    for (int i = 0; i < CHURN_PATIENCE; i++) {
        if (2 * i < CHURN_PATIENCE) {
            sum_ranks(pairs[i], PATH_SET(PATH_ZERO_COPY));
        }
        CHECK_CUDA(cuMemFree(pairs[i][0]));
        CHECK_CUDA(cuMemFree(pairs[i][1]));
    }
}
