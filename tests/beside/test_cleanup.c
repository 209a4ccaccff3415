/* Freeing, unpinning and unmapping wait for every kernel, so no MPI call may do them. */
#include "beside.h"
#include "tests/mpi/layout.h"

#include <stdlib.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)

enum {
    ROUNDS = 3,
    LATE_US = 300000 /* a few of the reaper's rounds */
};

void test_communicators(void)
{
    trial_load_kernels();
    for (const call_t *call = calls_of_job(); call->count; call++) {
        trial_t *trials[ROUNDS];
        for (int i = 0; i < ROUNDS; i++) {
            trials[i] = call_prepare(call, i % 2 ? NONBLOCKING : BLOCKING);
        }
        spinner_start(STREAM_NON_BLOCKING);
        for (int i = 0; i < ROUNDS; i++) {
            trials[i]->comm = duplicate_world();
            call_make(call, trials[i]);
            CHECK_MPI(MPI_Comm_free(&trials[i]->comm));
        }
        spinner_stop();
        for (int i = 0; i < ROUNDS; i++) {
            call_finish(trials[i]);
        }
    }
}

void test_requests(void)
{
    trial_load_kernels();
    for (const call_t *call = calls_of_job(); call->count; call++) {
        trial_t *trials[ROUNDS];
        for (int i = 0; i < ROUNDS; i++) {
            trials[i] = call_prepare(call, PERSISTENT);
        }
        spinner_start(STREAM_NON_BLOCKING);
        for (int i = 0; i < ROUNDS; i++) {
            call_make(call, trials[i]);
        }
        spinner_stop();
        for (int i = 0; i < ROUNDS; i++) {
            call_finish(trials[i]);
        }
    }
}

static buffer_t *numbered_ints(memory_t memory, int count)
{
    buffer_t *buffer = buffer_acquire(memory, count * sizeof(int));
    int *values = checked_calloc(count, sizeof *values);
    for (int i = 0; i < count; i++) {
        values[i] = i + world_rank();
    }
    buffer_write(buffer, values);
    CHECK_CUDA(cuCtxSynchronize());
    free(values);
    return buffer;
}

/* The ints that were sent must be rank 0's, and the rest this rank's own. Releases the buffer. */
static void expect_ints(buffer_t *buffer, bool (*was_sent)(int index))
{
    int *values = checked_calloc(buffer->bytes, 1);
    buffer_read(buffer, values);
    for (int i = 0; i < (int)(buffer->bytes / sizeof *values); i++) {
        CHECK(values[i] == i + (was_sent(i) ? 0 : world_rank()));
    }
    free(values);
    buffer_release(buffer);
}

static bool is_piece(int index)
{
    return index == irregular_place(index / 3);
}

/* Each type is longer than the last, so that its table does not simply take the other's place. */
static void free_types(int pieces, path_t path)
{
    trial_load_kernels();
    for (int i = 0; i < ROUNDS; i++, pieces += pieces / 2) {
        check_case("a type of %d pieces", pieces);
        buffer_t *buffer = numbered_ints(MEMORY_DEVICE, 3 * pieces);
        MPI_Datatype type = irregular_type(pieces);
        const path_counts_t before = paths_read();
        spinner_start(STREAM_NON_BLOCKING);
        CHECK_MPI(MPI_Bcast(buffer->data, 1, type, 0, MPI_COMM_WORLD));
        CHECK_MPI(MPI_Type_free(&type));
        spinner_stop();
        paths_expect(&before, path, 1);
        expect_ints(buffer, is_piece);
    }
}

void test_small_tables(void)
{
    free_types(1000, PATH_ZERO_COPY);
}

/* A table of over 131,072 pieces lies in managed memory, which peers cannot map. */
void test_large_tables(void)
{
    free_types(140000, PATH_BANKED);
}

static bool is_any(int index)
{
    return index >= 0;
}

static bool is_even(int index)
{
    return index % 2 == 0;
}

/* The root's pageable buffers have the others stage theirs. Two calls need two copies at once. */
static void stage(int ints, bool strided)
{
    const bool root = world_rank() == 0;
    buffer_t *buffers[2];
    MPI_Request requests[2];
    MPI_Datatype type;
    check_case("staging %d ints%s", ints, strided ? " with gaps" : "");
    CHECK_MPI(MPI_Type_vector(ints, 1, 1 + strided, MPI_INT, &type));
    CHECK_MPI(MPI_Type_commit(&type));
    for (int i = 0; i < 2; i++) {
        buffers[i] = numbered_ints(root ? MEMORY_PAGEABLE : MEMORY_DEVICE, ints * (1 + strided));
    }
    CHECK_MPI(MPI_Barrier(MPI_COMM_WORLD));

    const path_counts_t before = paths_read();
    spinner_start(STREAM_NON_BLOCKING);
    for (int i = 0; i < 2; i++) {
        CHECK_MPI(MPI_Ibcast(buffers[i]->data, 1, type, 0, MPI_COMM_WORLD, &requests[i]));
    }
    CHECK_MPI(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
    CHECK_MPI(MPI_Type_free(&type));
    spinner_stop();
    paths_expect_movement(&before, root ? PATH_HOST : PATH_STAGED, 2);
    for (int i = 0; i < 2; i++) {
        expect_ints(buffers[i], strided ? is_even : is_any);
    }
}

/* Together the sizes are more than stays pinned. */
void test_staged_sizes(void)
{
    trial_load_kernels();
    for (size_t ints = 5; ints * sizeof(int) <= 80 * MIB; ints *= 2) {
        stage((int)ints, false);
        if (ints * sizeof(int) <= MIB) {
            stage((int)ints, true);
        }
    }
    stage(SMALL_COUNT, false);
    buffer_free_unused();
}

/* The executor's mappings of the last round's buffers are stale, in the call and after it. */
void test_reused_addresses(void)
{
    const void *previous = NULL;
    long reuses = 0;
    trial_load_kernels();
    for (int round = 0; round <= ROUNDS; round++) {
        buffer_free_unused();
        trial_t *trial = call_prepare(&small_sum, round % FORMS);
        reuses += trial->send.address == previous;
        previous = trial->send.address;
        spinner_start(STREAM_NON_BLOCKING);
        call_make(&small_sum, trial);
        usleep(LATE_US);
        call_make(&small_sum, trial);
        spinner_stop();
        call_finish(trial);
    }
    CHECK(world_total(reuses) > 0);
}

static size_t free_bytes(void)
{
    size_t available;
    size_t total;
    CHECK_CUDA(cuMemGetInfo(&available, &total));
    return available;
}

/* Leaves a large allocation among the owner's unused buffers, and mapped by the next rank. */
static void lend_large_buffer(int owner, size_t bytes)
{
    buffer_free_unused();
    if (world_rank() == owner) {
        buffer_release(buffer_acquire(MEMORY_DEVICE, bytes));
    }
    trial_t *trial = call_prepare(&large_sum, BLOCKING);
    for (int i = 0; i < 4; i++) {
        arrive_late((owner + 1) % world_size());
        call_make(&large_sum, trial);
    }
    call_finish(trial);
}

/* The owner frees while the others wait for it in a call, each beside its kernel. */
static void free_before_arriving(int owner, form_t form)
{
    const size_t bytes = 256 * MIB;
    trial_t *trial = call_prepare(&small_sum, form);
    lend_large_buffer(owner, bytes);
    check_case("rank %d frees a large buffer before a %s call", owner, form_names[form]);
    CHECK_MPI(MPI_Barrier(MPI_COMM_WORLD));
    const size_t before = free_bytes();
    CHECK_MPI(MPI_Barrier(MPI_COMM_WORLD));
    if (world_rank() == owner) {
        usleep(LATE_US);
        buffer_free_unused();
        usleep(LATE_US);
    }
    spinner_start(STREAM_NON_BLOCKING);
    call_make(&small_sum, trial);
    spinner_stop();
    call_finish(trial);

    check_case("the memory that rank %d has freed comes back", owner);
    while (free_bytes() < before + bytes / 2) {
        usleep(1000);
    }
    CHECK_MPI(MPI_Barrier(MPI_COMM_WORLD));
}

/* Under MPS the executor stays the same, so two ranks take turns as the owner. */
void test_large_free(void)
{
    trial_load_kernels();
    free_before_arriving(0, BLOCKING);
    free_before_arriving(1, NONBLOCKING);
}
