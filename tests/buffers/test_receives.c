/* A staged call changes only the bytes that it receives, and needs no room for any others. */
#include "buffers.h"
#include "forms.h"

/* coll/tuned picks one tree for both sizes. With two, a rank would send what nobody receives. */
enum {
    SENT = 10,
    ROOM = 60,
    MOST_INTS = 2 * RANKS * ROOM
};

/* Differs between the cases, so that what a host copy still holds of the last one is wrong. */
static int cases;

static int value(int rank, int index)
{
    return cases * 1000000 + rank * 100000 + index;
}

typedef struct long_receive {
    collective_t collective; /* ALLGATHER is the neighborhood's, on a line */
    form_t form;
    memory_t memory; /* of the receiver's buffers; its peers' are pageable */
    int stride;      /* of its receive type, in ints */
} long_receive_t;

/* The rank that expects ROOM ints in a block. It does not pass on what it receives. */
static int receiver_of(const long_receive_t *call)
{
    return call->collective == GATHER ? 0 : 1;
}

static void call_long_receive(const long_receive_t *call, void *send, void *receive, int count,
                              MPI_Datatype type, MPI_Comm line)
{
    switch (call->collective) {
    case BCAST:
        RUN_IN_FORM(call->form, Bcast, bcast, world_rank() == 0 ? send : receive, count, type, 0,
                    line);
        break;
    case SCATTER:
        RUN_IN_FORM(call->form, Scatter, scatter, send, SENT, MPI_INT, receive, count, type, 0,
                    line);
        break;
    case GATHER:
        RUN_IN_FORM(call->form, Gather, gather, send, SENT, MPI_INT, receive, count, type, 0, line);
        break;
    default:
        RUN_IN_FORM(call->form, Neighbor_allgather, neighbor_allgather, send, SENT, MPI_INT,
                    receive, count, type, line);
    }
}

/* What the receiver's buffer holds afterwards. It began as value(RANKS, index). */
static int expected_at(const long_receive_t *call, int index)
{
    const int block = index / call->stride / ROOM;
    const int element = index / call->stride % ROOM;
    const int blocks = call->collective == GATHER ? RANKS : call->collective == ALLGATHER ? 2 : 1;

    if (index % call->stride != 0 || element >= SENT || block >= blocks) {
        return value(RANKS, index);
    }
    if (call->collective == SCATTER) {
        return value(0, receiver_of(call) * SENT + element);
    }
    return value(call->collective == ALLGATHER ? 2 * block : block, element);
}

static buffer_t *numbered_buffer(memory_t memory, int rank)
{
    int values[MOST_INTS];
    buffer_t *buffer = buffer_acquire(memory, sizeof values);
    for (int i = 0; i < MOST_INTS; i++) {
        values[i] = value(rank, i);
    }
    buffer_write(buffer, values);
    return buffer;
}

static void run_long_receive(const long_receive_t *call, MPI_Comm line)
{
    cases++;
    check_case("a %s %s into %s memory with a stride of %d", form_names[call->form],
               collective_names[call->collective], memory_names[call->memory], call->stride);
    const bool receives = world_rank() == receiver_of(call);
    const memory_t memory = receives ? call->memory : MEMORY_PAGEABLE;
    buffer_t *send = numbered_buffer(memory, world_rank());
    buffer_t *receive = numbered_buffer(memory, RANKS);
    MPI_Datatype strided;
    CHECK_MPI(MPI_Type_create_resized(MPI_INT, 0, call->stride * sizeof(int), &strided));
    CHECK_MPI(MPI_Type_commit(&strided));

    const path_counts_t before = paths_read();
    call_long_receive(call, send->data, receive->data, receives ? ROOM : SENT,
                      receives && call->stride > 1 ? strided : MPI_INT, line);
    paths_expect_one(&before, paths_for_movement(memory_is_host(memory) ? PATH_HOST : PATH_STAGED));

    int values[MOST_INTS];
    buffer_read(receive, values);
    for (int i = 0; receives && i < MOST_INTS; i++) {
        if (values[i] != expected_at(call, i)) {
            FAIL("int %d is %d, not %d", i, values[i], expected_at(call, i));
        }
    }
    CHECK_MPI(MPI_Type_free(&strided));
    buffer_release(receive);
    buffer_release(send);
}

static MPI_Comm create_grid(int dimensions, const int *sizes)
{
    MPI_Comm grid;
    CHECK_MPI(MPI_Cart_create(MPI_COMM_WORLD, dimensions, sizes, (int[]){0, 0}, 0, &grid));
    return grid;
}

/* MPI wants the sizes to match. The run on pageable memory shows that Open MPI does not. */
void test_long_receives(void)
{
    static const collective_t collectives[] = {BCAST, SCATTER, GATHER, ALLGATHER};
    MPI_Comm line = create_grid(1, (int[]){RANKS});

    for (int i = 0; i < LENGTH(collectives); i++) {
        for (form_t form = BLOCKING; form < FORMS; form++) {
            for (int stride = 1; stride <= 2; stride++) {
                long_receive_t call = {collectives[i], form, MEMORY_PAGEABLE, stride};
                run_long_receive(&call, line);
                call.memory = MEMORY_DEVICE;
                run_long_receive(&call, line);
            }
        }
    }
    CHECK_MPI(MPI_Comm_free(&line));
}

enum {
    BLOCK = 1024,
    MOST_NEIGHBORS = 4
};

/* A device buffer that has room for only some of its blocks. */
typedef struct clipped {
    CUdeviceptr allocation;
    void *address; /* of block 0, for MPI */
} clipped_t;

static clipped_t clipped_create(int first, int last, int rank)
{
    const size_t bytes = (last - first + 1) * sizeof(int[BLOCK]);
    int values[MOST_NEIGHBORS * BLOCK];
    CUdeviceptr allocation;

    for (int i = 0; i < LENGTH(values); i++) {
        values[i] = value(rank, first * BLOCK + i);
    }
    CHECK_CUDA(cuMemAlloc(&allocation, bytes));
    CHECK_CUDA(cuMemcpyHtoD(allocation, values, bytes));
    return (clipped_t){allocation, (void *)(allocation - first * sizeof(int[BLOCK]))};
}

/* The neighbors that exist adjoin, from `first` to `last`, as only one dimension has any. */
static void find_neighbors(MPI_Comm grid, int *neighbors, int *first, int *last)
{
    int dimensions;
    CHECK_MPI(MPI_Cartdim_get(grid, &dimensions));
    for (int i = 0; i < dimensions; i++) {
        CHECK_MPI(MPI_Cart_shift(grid, i, 1, &neighbors[2 * i], &neighbors[2 * i + 1]));
    }
    *first = MOST_NEIGHBORS;
    *last = -1;
    for (int i = 0; i < 2 * dimensions; i++) {
        if (neighbors[i] != MPI_PROC_NULL) {
            *first = i < *first ? i : *first;
            *last = i;
        }
    }
}

static void run_absent_neighbors(MPI_Comm grid, form_t form, bool alltoall)
{
    int neighbors[MOST_NEIGHBORS] = {0};
    int first;
    int last;
    find_neighbors(grid, neighbors, &first, &last);
    cases++;
    check_case("a %s neighbor_%s with room for blocks %d to %d", form_names[form],
               alltoall ? "alltoall" : "allgather", first, last);
    const clipped_t send = clipped_create(alltoall ? first : 0, alltoall ? last : 0, world_rank());
    const clipped_t receive = clipped_create(first, last, RANKS);

    const path_counts_t before = paths_read();
    if (alltoall) {
        RUN_IN_FORM(form, Neighbor_alltoall, neighbor_alltoall, send.address, BLOCK, MPI_INT,
                    receive.address, BLOCK, MPI_INT, grid);
    } else {
        RUN_IN_FORM(form, Neighbor_allgather, neighbor_allgather, send.address, BLOCK, MPI_INT,
                    receive.address, BLOCK, MPI_INT, grid);
    }
    /* The buffers are new each time, and so are soon not mapped. */
    paths_expect_one(&before, setting == TWO_NODES ? paths_for_movement(PATH_STAGED)
                                                   : PATH_SET(PATH_ZERO_COPY) | UNMAPPED_PATHS);

    for (int block = first; block <= last; block++) {
        const int sent_block = alltoall ? block ^ 1 : 0;
        int values[BLOCK];
        CHECK_CUDA(cuMemcpyDtoH(values, receive.allocation + (block - first) * sizeof values,
                                sizeof values));
        for (int i = 0; i < BLOCK; i++) {
            CHECK(values[i] == value(neighbors[block], sent_block * BLOCK + i));
        }
    }
    CHECK_CUDA(cuMemFree(receive.allocation));
    CHECK_CUDA(cuMemFree(send.allocation));
}

/* At a line's ends the first or the last block is absent; in a grid one rank wide, two more are. */
void test_absent_neighbors(void)
{
    MPI_Comm grids[] = {create_grid(1, (int[]){RANKS}), create_grid(2, (int[]){RANKS, 1}),
                        create_grid(2, (int[]){1, RANKS})};

    for (int i = 0; i < LENGTH(grids); i++) {
        for (form_t form = BLOCKING; form < FORMS; form++) {
            run_absent_neighbors(grids[i], form, false);
            run_absent_neighbors(grids[i], form, true);
        }
        CHECK_MPI(MPI_Comm_free(&grids[i]));
    }
}
