/* What derived datatypes take: memory for their tables, and copies when they are staged. */
#include "leaks.h"
#include "tests/mpi/layout.h"

#include <stdlib.h>

static path_t bcast_pieces(MPI_Datatype type, int pieces)
{
    const int ints = 3 * pieces;
    int *values = checked_calloc(ints, sizeof *values);
    const CUdeviceptr buffer = allocate(ints * sizeof(int));
    for (int i = 0; i < ints; i++) {
        values[i] = i + world_rank();
    }
    CHECK_CUDA(cuMemcpyHtoD(buffer, values, ints * sizeof(int)));

    const path_counts_t before = paths_read();
    CHECK_MPI(MPI_Bcast((void *)buffer, 1, type, 0, MPI_COMM_WORLD));
    const path_t path = paths_expect_one(&before, PATH_SET(PATH_ZERO_COPY) | PATH_SET(PATH_BANKED));

    CHECK_CUDA(cuMemcpyDtoH(values, buffer, ints * sizeof(int)));
    for (int i = 0; i < ints; i++) {
        CHECK(values[i] == i + (i == irregular_place(i / 3) ? 0 : world_rank()));
    }
    CHECK_CUDA(cuMemFree(buffer));
    free(values);
    return path;
}

/* Uses the type, and returns the kind of memory that its table went to. */
static spy_place_t use_type(MPI_Datatype type, int pieces)
{
    spy.last_upload = 0;
    const path_t path = bcast_pieces(type, pieces);
    const spy_place_t place = spy_place_of(spy.last_upload);
    CHECK(path == (place == IN_DEVICE ? PATH_ZERO_COPY : PATH_BANKED));
    return place;
}

static spy_place_t use_new_type(int pieces)
{
    MPI_Datatype type = irregular_type(pieces);
    const spy_place_t place = use_type(type, pieces);
    CHECK_MPI(MPI_Type_free(&type));
    return place;
}

/* Types with long tables go through the device's banks, as managed memory does even without MPS. */
static void make_little_bank(void)
{
    CUdeviceptr managed;

    CHECK_CUDA(cuMemAllocManaged(&managed, 64 * KIB, CU_MEM_ATTACH_GLOBAL));
    sum(managed, 64 * KIB, MPI_COMM_WORLD, PATH_SET(PATH_BANKED));
    CHECK_CUDA(cuMemFree(managed));
}

/* The process has its full bank, and has had no table yet. */
void test_tables(void)
{
    enum {
        FEW = 100000,
        MANY = 400000
    };
    make_little_bank();

    const long device_bytes = spy.device_bytes;
    const long refusals = spy.refusals;

    check_case("no device memory for a table");
    spy.lacking = DEVICE_MEMORY;
    CHECK(use_new_type(FEW) == IN_MANAGED);
    spy.lacking = NO_RESOURCE;
    CHECK(spy.refusals > refusals);

    for (long round = 0, managed = 0; round < 3; round++) {
        check_case("a table lies on the device, but two do not fit 2 MiB; round %ld", round);
        MPI_Datatype type = irregular_type(FEW);
        CHECK(use_type(type, FEW) == IN_DEVICE);
        CHECK(use_new_type(FEW) == IN_MANAGED);
        CHECK_MPI(MPI_Type_free(&type));

        check_case("nor does one that is longer; round %ld", round);
        CHECK(use_new_type(MANY) == IN_MANAGED);

        check_case("the tables of freed types have made room; round %ld", round);
        CHECK(spy.device_bytes == device_bytes + 2 * (long)MIB);
        CHECK(round == 0 || spy.managed_bytes == managed);
        managed = spy.managed_bytes;
    }
}

enum {
    ROWS = 500,
    COLUMNS = 40000
};

/* NOLINTNEXTLINE(readability-non-const-parameter): MPI's signature */
static void add_columns(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)type;
    CHECK(*count == 1);
    for (size_t row = 0; row < ROWS; row++) {
        ((int *)inout)[row * COLUMNS] += ((const int *)in)[row * COLUMNS];
    }
}

/* A user's op on a column of a matrix, whose host copy is too sparse to be pinned. */
void test_sparse_staging(void)
{
    const size_t pitch = COLUMNS * sizeof(int);
    const CUdeviceptr matrix = allocate(ROWS * pitch);
    MPI_Datatype column;
    MPI_Op op;
    CHECK_MPI(MPI_Type_vector(ROWS, 1, COLUMNS, MPI_INT, &column));
    CHECK_MPI(MPI_Type_commit(&column));
    CHECK_MPI(MPI_Op_create(add_columns, 1, &op));
    for (int row = 0; row < ROWS; row++) {
        CHECK_CUDA(cuMemcpyHtoD(matrix + row * pitch, (int[]){row + world_rank(), -1}, 8));
    }

    const long copies = spy.copies;
    const path_counts_t before = paths_read();
    CHECK_MPI(MPI_Allreduce(MPI_IN_PLACE, (void *)matrix, 1, column, op, MPI_COMM_WORLD));
    paths_expect(&before, PATH_STAGED, 1);
    CHECK(spy.copies == copies);

    for (int row = 0; row < ROWS; row++) {
        int pair[2];
        CHECK_CUDA(cuMemcpyDtoH(pair, matrix + row * pitch, sizeof pair));
        CHECK(pair[0] == world_size() * row + world_size() * (world_size() - 1) / 2);
        CHECK(pair[1] == -1);
    }
    CHECK_MPI(MPI_Op_free(&op));
    CHECK_MPI(MPI_Type_free(&column));
    CHECK_CUDA(cuMemFree(matrix));
}
