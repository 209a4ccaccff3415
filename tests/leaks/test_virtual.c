/* Virtual memory that can be exported: pieces that come and go in one reservation, as PyTorch's do.
 */
#include "leaks.h"
#include "tests/mpi/flags.h"

#include <glob.h>
#include <unistd.h>

#define PIECE BLOCK_BYTES

static size_t count_files(void)
{
    glob_t files;
    CHECK(glob("/proc/self/fd/*", 0, NULL, &files) == 0);
    const size_t count = files.gl_pathc;
    globfree(&files);
    return count;
}

/* Each rank has the seams at other places in its buffer. */
static void sum_across(CUdeviceptr base, int pieces, path_set_t allowed)
{
    const CUdeviceptr buffer = base + PIECE - KIB * (1 + world_rank());
    sum(buffer, (pieces - 2) * PIECE + 16 * KIB, MPI_COMM_WORLD, allowed);
}

/* A sum through a stale mapping would miss the new piece. */
void test_pieces(void)
{
    const CUdeviceptr base = reserve(8 * PIECE);
    for (int i = 0; i < 3; i++) {
        map_piece(base + i * PIECE, PIECE, true);
    }
    sum_across(base, 3, ZERO_COPY);
    const size_t files = count_files();

    check_case("steady calls");
    const long opens = spy.opens;
    for (int i = 0; i < 20; i++) {
        sum_across(base, 2, ZERO_COPY);
        share(base + PIECE + i * KIB);
    }
    CHECK(spy.opens - opens <= 2L * (world_size() - 1));

    for (int i = 0; i < 6; i++) {
        check_case("piece %d is replaced, in round %d", i % 3, i / 3);
        if (i < 3 || world_rank() == i % world_size()) {
            CHECK_CUDA(cuMemUnmap(base + i % 3 * PIECE, PIECE));
            map_piece(base + i % 3 * PIECE, PIECE, true);
        }
        sum_across(base, 3, ZERO_COPY);
    }
    check_case("two pieces become one");
    CHECK_CUDA(cuMemUnmap(base + PIECE, 2 * PIECE));
    map_piece(base + PIECE, 2 * PIECE, true);
    sum_across(base, 3, ZERO_COPY);

    check_case("one rank has a piece that cannot be exported");
    map_piece(base + 3 * PIECE, PIECE, world_rank() != 1);
    sum_across(base + 2 * PIECE, 2, BANKED);
    sum_across(base, 3, ZERO_COPY);

    let_reapers_work();
    CHECK(count_files() <= files + world_size()); /* the simulator opens one for each peer */
    CHECK_CUDA(cuMemUnmap(base, 4 * PIECE));
    CHECK_CUDA(cuMemAddressFree(base, 8 * PIECE));
}

/* The last piece of a span goes, and with it the peers' hold on all of it. */
void test_unmapped(void)
{
    const CUdeviceptr base = reserve(PIECE + OVER_ALLOWANCE);
    map_piece(base, PIECE, true);
    for (int round = 0; round < 2; round++) {
        const size_t available = free_device_bytes();
        CHECK_MPI(MPI_Barrier(MPI_COMM_WORLD));
        map_piece(base + PIECE, OVER_ALLOWANCE, true);
        sum_across(base, 2, ZERO_COPY);
        const long mappings = spy.mappings;
        let_reapers_work();
        CHECK(spy.mappings == mappings && world_total(mappings) > 0);

        CHECK_CUDA(cuMemUnmap(base + PIECE, OVER_ALLOWANCE));
        await_mappings(0);
        while (gpu_is_ours && round > 0 && free_device_bytes() + 16 * MIB < available) {
            usleep(1000);
        }
        CHECK_MPI(MPI_Barrier(MPI_COMM_WORLD));
    }
    CHECK_CUDA(cuMemUnmap(base, PIECE));
    CHECK_CUDA(cuMemAddressFree(base, PIECE + OVER_ALLOWANCE));
}

/* The last rank maps the others' new pieces, and ends the call, while they stay outside MPI. */
void test_absent_owner(void)
{
    const int last = world_size() - 1;
    atomic_int *flags = flags_create();
    const CUdeviceptr buffer = allocate_virtual(PIECE);
    const CUdeviceptr warm = allocate(KIB);
    MPI_Request request;
    int value = 1;

    CHECK_CUDA(cuMemcpyHtoD(buffer, &value, sizeof value));
    CHECK_MPI(
        MPI_Iallreduce(MPI_IN_PLACE, (void *)warm, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD, &request));
    CHECK_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE));
    CHECK_CUDA(cuCtxSynchronize());
    CHECK_MPI(MPI_Barrier(MPI_COMM_WORLD));

    const path_counts_t before = paths_read();
    for (int rank = 0; world_rank() == last && rank < last; rank++) {
        flag_await(&flags[rank], 1);
    }
    CHECK_MPI(MPI_Iallreduce(MPI_IN_PLACE, (void *)buffer, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD,
                             &request));
    if (world_rank() != last) {
        atomic_store(&flags[world_rank()], 1);
        flag_await(&flags[last], 1);
    }
    CHECK_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE));
    atomic_store(&flags[world_rank()], 1);
    paths_expect(&before, PATH_ZERO_COPY, 1);
    CHECK_CUDA(cuMemcpyDtoH(&value, buffer, sizeof value));
    CHECK(value == world_size());

    flags_destroy(flags);
    free_virtual(buffer, PIECE);
    CHECK_CUDA(cuMemFree(warm));
}

/* Whatever keeps a piece from its importer, virtual memory is banked and the rest is still mapped.
 */
void test_no_socket(void)
{
    const CUdeviceptr plain = allocate(KIB);

    for (resource_t lack = OWN_SOCKET; lack <= PEERS_PIECE; lack++) {
        const CUdeviceptr buffer = allocate_virtual(PIECE);
        const long refusals = spy.refusals;
        MPI_Comm comm;
        check_case("resource %d", lack);
        CHECK_MPI(MPI_Comm_dup(MPI_COMM_WORLD, &comm));
        spy.lacking = lack;
        sum(buffer, KIB, comm, BANKED);
        CHECK(world_total(spy.refusals - refusals) > 0);
        sum(buffer, PIECE, comm, BANKED);
        share_on(plain, comm);
        spy.lacking = NO_RESOURCE;
        CHECK_MPI(MPI_Comm_free(&comm));
        share(buffer);
        free_virtual(buffer, PIECE);
    }
    CHECK_CUDA(cuMemFree(plain));
}

/* For the protocols that have no banks. An attempt may take seconds, so there is no second. */
void test_no_socket_once(void)
{
    const scenario_t scenario =
        scenario_plain(BCAST, BLOCKING, MIB / sizeof(int), MEMORY_TWO_MAPPINGS);
    trial_t *trial = trial_create(&scenario, MPI_COMM_WORLD, world_rank());

    spy.lacking = PEERS_SOCKET;
    for (int call = 0; call < 2; call++) {
        const long refusals = spy.refusals;
        check_case("call %d", call);
        trial_load(trial);
        trial_complete(trial, paths_for_movement(PATH_STAGED));
        CHECK((world_total(spy.refusals - refusals) > 0) == (call == 0));
    }
    spy.lacking = NO_RESOURCE;
    trial_destroy(trial);
}
