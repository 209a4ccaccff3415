/* A halo exchange as simulation codes write it: one array, and a subarray type for each face. */
#include "directed.h"
#include "neighbors.h"

#include "tests/buffers/forms.h"

#include <stdlib.h>
#include <string.h>

enum {
    AXES = 3,
    FACES = 2 * AXES
};

/* A rank's cells, with a layer of ghosts around them. The last axis is the fastest. */
typedef struct domain {
    int sizes[AXES];
    int cells;
} domain_t;

typedef struct face {
    int sizes[AXES];
    int starts[AXES];
} face_t;

/* The outermost layer of own cells that is sent, or the ghosts beyond it. */
static face_t face_of(const domain_t *domain, int block, direction_t direction)
{
    const int depth = direction == SEND;
    face_t face;
    for (int axis = 0; axis < AXES; axis++) {
        face.sizes[axis] = axis == block / 2 ? 1 : domain->sizes[axis] - 2;
        face.starts[axis] = 1;
    }
    face.starts[block / 2] = block % 2 ? domain->sizes[block / 2] - 1 - depth : depth;
    return face;
}

static int cell_of(const domain_t *domain, const face_t *face, int index)
{
    int cell = 0;
    for (int axis = AXES - 1, stride = 1; axis >= 0; stride *= domain->sizes[axis--]) {
        cell += (face->starts[axis] + index % face->sizes[axis]) * stride;
        index /= face->sizes[axis];
    }
    return cell;
}

static double value(int rank, int cell)
{
    return (double)cell * MAX_RANKS + rank;
}

static void fill_ghosts(const domain_t *domain, const scenario_t *scenario, double *cells)
{
    int peers[MAX_BLOCKS];
    neighbors_list(scenario, world_rank(), RECEIVE, peers);
    for (int block = 0; block < FACES; block++) {
        if (peers[block] == MPI_PROC_NULL) {
            continue;
        }
        const face_t to = face_of(domain, block, RECEIVE);
        const face_t from =
            face_of(domain, neighbors_sent_block(scenario, world_rank(), block), SEND);
        for (int i = 0; i < to.sizes[0] * to.sizes[1] * to.sizes[2]; i++) {
            cells[cell_of(domain, &to, i)] = value(peers[block], cell_of(domain, &from, i));
        }
    }
}

static void exchange(const domain_t *domain, const scenario_t *scenario, MPI_Comm comm,
                     path_set_t paths)
{
    static const int ones[FACES] = {1, 1, 1, 1, 1, 1};
    const size_t bytes = domain->cells * sizeof(double);
    buffer_t *array = buffer_acquire(scenario->placements[0][SEND].memory, bytes);
    double *expected = checked_calloc(bytes, 1);
    double *actual = checked_calloc(bytes, 1);
    /* Half the calls give the array's address as every displacement. */
    char *base = (scenario->form + scenario->grid.periodic[0]) % 2 ? MPI_BOTTOM : array->data;
    MPI_Aint places[FACES];
    MPI_Datatype types[2][FACES];

    check_case("a halo of %d cells: %s", domain->cells, scenario_describe(scenario));
    for (int i = 0; i < 2 * FACES; i++) {
        const face_t face = face_of(domain, i / 2, i % 2);
        CHECK_MPI(MPI_Type_create_subarray(AXES, domain->sizes, face.sizes, face.starts,
                                           MPI_ORDER_C, MPI_DOUBLE, &types[i % 2][i / 2]));
        CHECK_MPI(MPI_Type_commit(&types[i % 2][i / 2]));
        places[i / 2] = (MPI_Aint)array->data - (MPI_Aint)base;
    }
    for (int cell = 0; cell < domain->cells; cell++) {
        expected[cell] = value(world_rank(), cell);
    }
    buffer_write(array, expected);

    const path_counts_t before = paths_read();
    RUN_IN_FORM(scenario->form, Neighbor_alltoallw, neighbor_alltoallw, base, ones, places,
                types[SEND], base, ones, places, types[RECEIVE], comm);
    paths_expect_one(&before, paths);
    buffer_read(array, actual);
    fill_ghosts(domain, scenario, expected);
    for (int cell = 0; cell < domain->cells; cell++) {
        if (actual[cell] != expected[cell]) {
            FAIL("cell %d is %.0f, not %.0f", cell, actual[cell], expected[cell]);
        }
    }

    for (int i = 0; i < 2 * FACES; i++) {
        CHECK_MPI(MPI_Type_free(&types[i % 2][i / 2]));
    }
    free(actual);
    free(expected);
    buffer_release(array);
}

/* Six ranks have dimensions of 3, 2 and 1. The long domain's faces are of the large bin. */
void test_halo(void)
{
    static const int sizes[][AXES] = {{7, 6, 9}, {4, 200, 181}};
    const bool across_nodes = site_of_world().nodes > 1;
    for (int periodic = 0; periodic <= 1; periodic++) {
        scenario_t scenario = scenario_plain(ALLTOALLW, BLOCKING, 1, MEMORY_DEVICE);
        scenario.topology = CARTESIAN;
        scenario.grid = (grid_t){.dimensions = AXES, .periodic = {periodic, periodic, periodic}};
        CHECK_MPI(MPI_Dims_create(world_size(), AXES, scenario.grid.sizes));
        MPI_Comm comm = scenario_communicator(&scenario, MPI_COMM_WORLD);
        for (int i = 0; i < 2 * LENGTH(sizes) * FORMS; i++) {
            const bool pooled = i % 2;
            domain_t domain;
            memcpy(domain.sizes, sizes[i / 2 / FORMS], sizeof domain.sizes);
            domain.cells = domain.sizes[0] * domain.sizes[1] * domain.sizes[2];
            scenario.form = i / 2 % FORMS;
            scenario_set_memory(&scenario, pooled ? MEMORY_POOL : MEMORY_DEVICE);
            exchange(&domain, &scenario, comm,
                     across_nodes                ? paths_for_movement(PATH_STAGED)
                     : !pooled                   ? PATH_SET(PATH_ZERO_COPY)
                     : scenario.form == BLOCKING ? UNMAPPED_PATHS
                                                 : PATH_SET(PATH_BANKED));
        }
        CHECK_MPI(MPI_Comm_free(&comm));
    }
}
