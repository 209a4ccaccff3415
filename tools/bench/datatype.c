#include "datatype.h"

#include "fail.h"
#include "geometry.h"

#include <stdlib.h>

MPI_Datatype bench_element_type(bench_type_t type)
{
    const MPI_Datatype types[BENCH_TYPES] = {[BENCH_FLOAT] = MPI_FLOAT,
                                             [BENCH_DOUBLE] = MPI_DOUBLE,
                                             [BENCH_INT32] = MPI_INT32_T,
                                             [BENCH_INT8] = MPI_INT8_T};
    return types[type];
}

#define ADD_AS(T)                                                                                  \
    for (int i = 0, n = *count; i < n; i++) {                                                      \
        ((T *)inout)[i] += ((const T *)in)[i];                                                     \
    }

static void add(void *in, void *inout, int *count, MPI_Datatype *type)
{
    if (*type == MPI_FLOAT) {
        ADD_AS(float)
    } else if (*type == MPI_DOUBLE) {
        ADD_AS(double)
    } else if (*type == MPI_INT32_T) {
        ADD_AS(uint32_t) /* timed turns add whatever a buffer holds, which may overflow */
    } else {
        ADD_AS(uint8_t)
    }
}

MPI_Op bench_user_op_create(void)
{
    MPI_Op op;
    MPI_Op_create(add, 1, &op);
    return op;
}

bool bench_layout_is_subarray(bench_layout_t layout)
{
    return layout == BENCH_SUBARRAY || layout == BENCH_HALO_SUBARRAY || layout == BENCH_PADDED;
}

bool bench_layout_is_derived(bench_layout_t layout)
{
    return bench_layout_is_subarray(layout) || layout == BENCH_STRIDED || layout == BENCH_IRREGULAR;
}

static void create_indexed(const bench_grid_t *grid, MPI_Datatype element, MPI_Datatype *type)
{
    size_t most = 2 * (grid->row / grid->period + 1);
    int *lengths = bench_calloc(most, sizeof *lengths),
        *starts = bench_calloc(most, sizeof *starts);
    int pieces = 0;
    for (uint64_t i = 0; i < grid->row; i++) {
        int offset = (int)bench_grid_offset(grid, i);
        if (pieces == 0 || offset != starts[pieces - 1] + lengths[pieces - 1]) {
            starts[pieces++] = offset;
        }
        lengths[pieces - 1]++;
    }
    MPI_Type_indexed(pieces, lengths, starts, element, type);
    free(starts);
    free(lengths);
}

MPI_Datatype bench_block_type_create(const bench_point_t *point, int block)
{
    bench_geometry_t geometry = bench_geometry(point);
    bench_grid_t grid = geometry.grid;
    MPI_Datatype type, element = bench_element_type(point->type);
    if (point->layout == BENCH_IRREGULAR) {
        create_indexed(&grid, element, &type);
    } else if (point->layout == BENCH_STRIDED) {
        MPI_Type_vector((int)grid.rows, (int)grid.row, (int)grid.row_stride, element, &type);
    } else {
        int whole[] = {(int)grid.planes, (int)(grid.plane_stride / grid.row_stride),
                       (int)grid.row_stride};
        int part[] = {(int)grid.planes, (int)grid.rows, (int)grid.row};
        size_t offset = geometry.first + (size_t)block * geometry.step;
        int start[] = {0, (int)(offset / grid.row_stride), (int)(offset % grid.row_stride)};
        MPI_Type_create_subarray(3, whole, part, start, MPI_ORDER_C, element, &type);
    }
    MPI_Type_commit(&type);
    return type;
}
