/* What derived datatypes take: memory for their tables, and copies when they are staged. */
#include "leaks.h"

#include <stdlib.h>

/* Single ints that lie 2, 3 or 4 apart, in no pattern that strides could describe. */
static int place_of(int piece)
{
    return 3 * piece + __builtin_parity((unsigned)piece);
}

static MPI_Datatype irregular_type(int pieces)
{
    int *places = checked_calloc(pieces, sizeof *places);
    MPI_Datatype type;
    for (int i = 0; i < pieces; i++) {
        places[i] = place_of(i);
    }
    CHECK_MPI(MPI_Type_create_indexed_block(pieces, 1, places, MPI_INT, &type));
    CHECK_MPI(MPI_Type_commit(&type));
    free(places);
    return type;
}

static void bcast_pieces(MPI_Datatype type, int pieces, path_t path)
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
    paths_expect(&before, path, 1);

    CHECK_CUDA(cuMemcpyDtoH(values, buffer, ints * sizeof(int)));
    for (int i = 0; i < ints; i++) {
        CHECK(values[i] == i + (i == place_of(i / 3) ? 0 : world_rank()));
    }
    CHECK_CUDA(cuMemFree(buffer));
    free(values);
}

/* Returns the device memory that a new type takes, once the banks are there. */
static long use_type(int pieces)
{
    const long device_bytes = spy.device_bytes;
    const long pinned = spy.pinned_regions;
    MPI_Datatype type = irregular_type(pieces);
    bcast_pieces(type, pieces, PATH_BANKED);
    const long taken = spy.device_bytes - device_bytes;
    CHECK_MPI(MPI_Type_free(&type));
    CHECK(spy.device_bytes == device_bytes && spy.pinned_regions == pinned);
    return taken;
}

void test_tables(void)
{
    enum {
        FEW = 100000,
        MANY = 400000
    };
    MPI_Datatype type = irregular_type(FEW);
    bcast_pieces(type, FEW, PATH_BANKED);
    check_case("two tables do not fit 2 MiB");
    CHECK(use_type(FEW) == 0);
    CHECK_MPI(MPI_Type_free(&type));

    check_case("a table lies on the device, and makes room for the next");
    CHECK(use_type(FEW) > 0 && use_type(FEW) > 0);
    check_case("one of over 2 MiB does not");
    CHECK(use_type(MANY) == 0);

    check_case("no device memory for a table");
    const long refusals = spy.refusals;
    spy.lacking = DEVICE_MEMORY;
    CHECK(use_type(FEW) == 0);
    spy.lacking = NO_RESOURCE;
    CHECK(spy.refusals > refusals);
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

/* A user's op on a column of a matrix, whose twin on the host is too sparse to be pinned. */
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
