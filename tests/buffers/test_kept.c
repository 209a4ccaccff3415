/* Whatever else a program allocates, a buffer that it keeps is banked at most at first sight. */
#include "buffers.h"

#include <stdlib.h>

#define FIRST_SIGHT (PATH_SET(PATH_ZERO_COPY) | PATH_SET(PATH_BANKED))

enum {
    MANY_BUFFERS = 1100
};

/* A buffer is two ints: an operand, and room for a sum. */
static CUdeviceptr allocate(void)
{
    CUdeviceptr buffer;
    CHECK_CUDA(cuMemAlloc(&buffer, sizeof(int[2])));
    return buffer;
}

static void sum(CUdeviceptr from, CUdeviceptr to, path_set_t allowed)
{
    static int calls;
    const int operand = ++calls + world_rank();
    const CUdeviceptr target = to + sizeof(int);
    int result;

    CHECK_CUDA(cuMemcpyHtoD(from, &operand, sizeof operand));
    CHECK_CUDA(cuStreamSynchronize(NULL));
    const path_counts_t before = paths_read();
    CHECK_MPI(MPI_Allreduce((void *)from, (void *)target, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD));
    paths_expect_one(&before, allowed);
    CHECK_CUDA(cuMemcpyDtoH(&result, target, sizeof result));
    CHECK(result == RANKS * calls + RANKS * (RANKS - 1) / 2);
}

static unsigned long long id_of(CUdeviceptr buffer)
{
    unsigned long long id;
    CHECK_CUDA(cuPointerGetAttribute(&id, CU_POINTER_ATTRIBUTE_BUFFER_ID, buffer));
    return id;
}

/* The last rank's two buffers have ids that would collide in a table of that many entries. */
void test_kept_apart(void)
{
    static const unsigned distances[] = {1024, 8192, 65536};
    const CUdeviceptr send = allocate();
    CUdeviceptr receives[LENGTH(distances)];

    for (int i = 0; i < LENGTH(distances); i++) {
        receives[i] = allocate();
        while (world_rank() == RANKS - 1 && id_of(receives[i]) < id_of(send) + distances[i]) {
            CHECK_CUDA(cuMemFree(receives[i]));
            receives[i] = allocate();
        }
    }
    for (int i = 0; i < LENGTH(distances); i++) {
        check_case("buffers with ids %u apart", distances[i]);
        sum(send, receives[i], FIRST_SIGHT);
        for (int call = 0; call < 40; call++) {
            sum(send, receives[i], PATH_SET(PATH_ZERO_COPY));
        }
        CHECK_CUDA(cuMemFree(receives[i]));
    }
    CHECK_CUDA(cuMemFree(send));
}

/* One rank's new buffers decide the path for all, so only the last rank has many. */
void test_kept_in_rotation(void)
{
    const int count = world_rank() == RANKS - 1 ? MANY_BUFFERS : 1;
    CUdeviceptr *buffers = checked_calloc(count, sizeof *buffers);

    for (int i = 0; i < count; i++) {
        buffers[i] = allocate();
    }
    for (int i = 0; i < 2 * MANY_BUFFERS; i++) {
        check_case("call %d of a rotation through %d buffers", i, MANY_BUFFERS);
        sum(buffers[i % count], buffers[i % count],
            i < MANY_BUFFERS ? FIRST_SIGHT : PATH_SET(PATH_ZERO_COPY));
    }
    for (int i = 0; i < count; i++) {
        CHECK_CUDA(cuMemFree(buffers[i]));
    }
    free(buffers);
}

static void use_once(int buffers, path_set_t allowed)
{
    for (int i = 0; i < buffers; i++) {
        const CUdeviceptr buffer = allocate();
        sum(buffer, buffer, allowed);
        CHECK_CUDA(cuMemFree(buffer));
    }
}

void test_kept_in_burst(void)
{
    use_once(40, FIRST_SIGHT);

    const CUdeviceptr kept = allocate();
    sum(kept, kept, PATH_SET(PATH_BANKED));
    use_once(MANY_BUFFERS, PATH_SET(PATH_BANKED));
    for (int i = 0; i < 20; i++) {
        check_case("use %d of a buffer that is kept among others that are not", i + 2);
        sum(kept, kept, PATH_SET(PATH_ZERO_COPY));
        use_once(2, PATH_SET(PATH_BANKED));
    }
    CHECK_CUDA(cuMemFree(kept));
}
