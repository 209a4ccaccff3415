/*
 * The MPI_Name_c functions on device memory, on two ranks. Their arrays have 64-bit items. With
 * --huge, counts and displacements are past 2^31; that takes 4 GiB on each rank.
 */
#include "buffer.h"
#include "check.h"
#include "paths.h"

#include <mpi.h>
#include <stdint.h>
#include <string.h>

#if OMPI_MAJOR_VERSION >= 6

enum {
    RANKS = 2,
    SHORT = 1000, /* a block beside the long one */
    GAP = 24,
    UNTOUCHED = 0xee,
    ROOM = 2 * SHORT + 2 * GAP
};

static MPI_Count long_count;
static char *send;
static char *receive;
static int rank;
static path_t path; /* that the calls must take */
static path_counts_t before;

static void fill(char *base, MPI_Count first, MPI_Count count, int value)
{
    CHECK_CUDA(cuMemsetD8((CUdeviceptr)(base + first), (unsigned char)value, (size_t)count));
}

static void expect(MPI_Count first, MPI_Count count, int value)
{
    static unsigned char piece[1 << 22];
    for (MPI_Count done = 0; done < count; done += (MPI_Count)sizeof piece) {
        const size_t left = (size_t)(count - done);
        const size_t bytes = left < sizeof piece ? left : sizeof piece;
        CHECK_CUDA(cuMemcpyDtoH(piece, (CUdeviceptr)(receive + first + done), bytes));
        if (piece[0] != value || memcmp(piece, piece + 1, bytes - 1) != 0) {
            FAIL("not all of the %zu bytes from %lld are %d", bytes, first + done, value);
        }
    }
}

static void begin(const char *name)
{
    check_case("%s with a count of %lld", name, long_count);
    fill(receive, 0, long_count + ROOM, UNTOUCHED);
    before = paths_read();
}

static void end(int error)
{
    CHECK_MPI(error);
    paths_expect(&before, path, 1);
}

static void add_bytes(void *left, void *right, MPI_Count *count, MPI_Datatype *type)
{
    (void)type;
    for (MPI_Count i = 0; i < *count; i++) {
        ((uint8_t *)right)[i] += ((const uint8_t *)left)[i];
    }
}

static void test_allreduce(MPI_Op op)
{
    begin("MPI_Allreduce_c");
    fill(send, 0, long_count - SHORT, 1 + rank);
    fill(send, long_count - SHORT, SHORT, 10 + rank);
    end(MPI_Allreduce_c(send, receive, long_count, MPI_UINT8_T, op, MPI_COMM_WORLD));
    expect(0, long_count - SHORT, 3);
    expect(long_count - SHORT, SHORT, 21);
    expect(long_count, ROOM, UNTOUCHED);
}

static void test_reduce_scatter(MPI_Op op)
{
    const MPI_Count counts[RANKS] = {long_count, SHORT};
    begin("MPI_Reduce_scatter_c");
    fill(send, 0, long_count, 1 + rank);
    fill(send, long_count, SHORT, 10 + rank);
    end(MPI_Reduce_scatter_c(send, receive, counts, MPI_UINT8_T, op, MPI_COMM_WORLD));
    expect(0, counts[rank], rank == 0 ? 3 : 21);
    expect(counts[rank], GAP, UNTOUCHED);
}

/* Rank 0's long block, and rank 1's short one, each after a gap. */
static void expect_gathered(void)
{
    expect(0, GAP, UNTOUCHED);
    expect(GAP, long_count, 1);
    expect(GAP + long_count, GAP, UNTOUCHED);
    expect(2 * GAP + long_count, SHORT, 2);
    expect(2 * GAP + long_count + SHORT, SHORT, UNTOUCHED);
}

static void test_allgatherv(void)
{
    const MPI_Count counts[RANKS] = {long_count, SHORT};
    const MPI_Aint displs[RANKS] = {GAP, 2 * GAP + long_count};
    MPI_Request request;
    begin("MPI_Iallgatherv_c");
    fill(send, 0, counts[rank], 1 + rank);
    CHECK_MPI(MPI_Iallgatherv_c(send, counts[rank], MPI_BYTE, receive, counts, displs, MPI_BYTE,
                                MPI_COMM_WORLD, &request));
    end(MPI_Wait(&request, MPI_STATUS_IGNORE));
    expect_gathered();
}

static void test_alltoallw(void)
{
    const MPI_Count counts[RANKS] = {long_count, SHORT};
    const MPI_Aint displs[RANKS] = {GAP, 2 * GAP + long_count};
    const MPI_Count own[RANKS] = {counts[rank], counts[rank]};
    const MPI_Aint zeros[RANKS] = {0};
    const MPI_Datatype types[RANKS] = {MPI_BYTE, MPI_BYTE};
    MPI_Request request;
    begin("MPI_Alltoallw_init_c");
    fill(send, 0, counts[rank], 1 + rank);
    CHECK_MPI(MPI_Alltoallw_init_c(send, own, zeros, types, receive, counts, displs, types,
                                   MPI_COMM_WORLD, MPI_INFO_NULL, &request));
    CHECK_MPI(MPI_Start(&request));
    end(MPI_Wait(&request, MPI_STATUS_IGNORE));
    CHECK_MPI(MPI_Request_free(&request));
    expect_gathered();
}

/* Both ranks are neighbors of both. */
static void test_neighbor_allgatherv(void)
{
    const MPI_Count counts[RANKS] = {long_count, SHORT};
    const MPI_Aint displs[RANKS] = {GAP, 2 * GAP + long_count};
    const int both[RANKS] = {0, 1};
    const int weights[RANKS] = {1, 1};
    MPI_Comm comm;
    CHECK_MPI(MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, RANKS, both, weights, RANKS, both,
                                             weights, MPI_INFO_NULL, 0, &comm));
    begin("MPI_Neighbor_allgatherv_c");
    fill(send, 0, counts[rank], 1 + rank);
    end(MPI_Neighbor_allgatherv_c(send, counts[rank], MPI_BYTE, receive, counts, displs, MPI_BYTE,
                                  comm));
    expect_gathered();
    CHECK_MPI(MPI_Comm_free(&comm));
}

int main(int argc, char **argv)
{
    MPI_Op user_op;
    check_init(MPI_THREAD_SINGLE);
    CHECK(world_size() == RANKS);
    rank = world_rank();
    long_count = argc > 1 && strcmp(argv[1], "--huge") == 0 ? (1LL << 31) + 4099 : 300007;
    paths_open();
    gpu_open(0);
    CHECK_CUDA(cuMemAlloc((CUdeviceptr *)&send, (size_t)(long_count + ROOM)));
    CHECK_CUDA(cuMemAlloc((CUdeviceptr *)&receive, (size_t)(long_count + ROOM)));
    CHECK_MPI(MPI_Op_create_c(add_bytes, 1, &user_op));

    path = PATH_ZERO_COPY;
    test_allreduce(MPI_SUM);
    test_reduce_scatter(MPI_SUM);
    test_allgatherv();
    test_alltoallw();
    test_neighbor_allgatherv();
    path = PATH_STAGED;
    test_allreduce(user_op);
    test_reduce_scatter(user_op);

    CHECK_MPI(MPI_Op_free(&user_op));
    CHECK_CUDA(cuMemFree((CUdeviceptr)send));
    CHECK_CUDA(cuMemFree((CUdeviceptr)receive));
    paths_close();
    MPI_Finalize();
    gpu_close();
    return 0;
}

#else

int main(void)
{
    FAIL("large counts need Open MPI 6.0 or later");
}

#endif
