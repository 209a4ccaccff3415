/*
 * What host programs get away with on stock Open MPI. Only late-receiver is valid MPI. Each test
 * runs on pageable memory before CUDA has started, and then on pinned memory.
 */
#include "tests/mpi/buffer.h"
#include "tests/mpi/check.h"
#include "tests/mpi/flags.h"
#include "tests/mpi/job.h"
#include "tests/mpi/menu.h"
#include "tests/mpi/paths.h"

#include <string.h>
#include <unistd.h>

enum {
    RANKS = 4,
    RANK_SUM = RANKS * (RANKS + 1) / 2,
    MESSAGE_INTS = 16384,
    BUFFER_INTS = 66000 /* above every small bin */
};

/* What a test starts with: a communicator that has seen only a barrier, and zeroed buffers. */
static MPI_Comm comm;
static int *send;
static int *receive;
static int rank;

/* The test's collectives on this rank, each of which must count as a host call. */
static int calls;
#define COLLECTIVE(call) (CHECK_MPI(call), calls++)

static void test_aliased_buffers(void)
{
    /* Whether a rank reads an operand that a peer has overwritten depends on their order. */
    for (int round = 0; round < 20; round++) {
        *send = rank + 1;
        COLLECTIVE(MPI_Allreduce(send, send, 1, MPI_INT, MPI_SUM, comm));
        CHECK(*send == RANK_SUM);

        *send = 10 - rank;
        COLLECTIVE(MPI_Allreduce(send, send, 1, MPI_INT, MPI_MIN, comm));
        CHECK(*send == 11 - RANKS);

        *send = rank + 1;
        COLLECTIVE(MPI_Allgather(send, 1, MPI_INT, send, 1, MPI_INT, comm));
        CHECK(send[rank] == rank + 1);

        *send = rank + 1;
        COLLECTIVE(MPI_Scan(send, send, 1, MPI_INT, MPI_SUM, comm));
        CHECK(*send == (rank + 1) * (rank + 2) / 2);
    }
}

/*
 * The late rank goes on, without any MPI call, once the others are about to make their next one.
 * The nap lets them get inside it. If it is too short, a fault is missed, but none is made up.
 */
static void arrive_last(atomic_int *flags, int late_rank, int round)
{
    atomic_store(&flags[rank], round);
    if (rank == late_rank) {
        for (int other = 0; other < RANKS; other++) {
            flag_await(&flags[other], round);
        }
        usleep(10000);
    }
}

/* A termination loop, in which only the collective gives the receiver's rendezvous any progress. */
static void test_late_receiver(void)
{
    atomic_int *flags = flags_create();
    int *message = receive + 1;
    MPI_Request request = MPI_REQUEST_NULL;

    if (rank == 0) {
        CHECK_MPI(MPI_Irecv(message, MESSAGE_INTS - 1, MPI_INT, 1, 0, comm, &request));
    }
    for (int round = 1; !*receive; round++) {
        CHECK(round <= 30);
        *send = 1;
        if (rank == 1) {
            if (round == 2) {
                message[MESSAGE_INTS - 2] = 7;
                CHECK_MPI(MPI_Isend(message, MESSAGE_INTS - 1, MPI_INT, 0, 0, comm, &request));
            }
            CHECK_MPI(MPI_Test(&request, send, MPI_STATUS_IGNORE));
            *send &= round > 1;
        }
        arrive_last(flags, 0, round);
        COLLECTIVE(MPI_Allreduce(send, receive, 1, MPI_INT, MPI_LAND, comm));
    }
    CHECK_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE));
    CHECK(rank != 0 || message[MESSAGE_INTS - 2] == 7);
    flags_destroy(flags);
}

static void test_probe_after_barrier(void)
{
    atomic_int *flags = flags_create();

    for (int round = 1; round <= 5; round++) {
        if (rank == 0) {
            CHECK_MPI(MPI_Send(send, 1, MPI_INT, 1, round, comm));
        }
        arrive_last(flags, 1, round);
        COLLECTIVE(MPI_Barrier(comm));
        if (rank == 1) {
            int arrived;
            CHECK_MPI(MPI_Iprobe(0, round, comm, &arrived, MPI_STATUS_IGNORE));
            CHECK(arrived);
            CHECK_MPI(MPI_Recv(receive, 1, MPI_INT, 0, round, comm, MPI_STATUS_IGNORE));
        }
    }
    flags_destroy(flags);
}

/* The root counts on short broadcasts being eager. */
static void test_root_runs_ahead(void)
{
    if (rank == 1) {
        CHECK_MPI(MPI_Recv(receive, 1, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE));
    }
    for (int i = 1; i <= 40; i++) {
        *send = rank == 0 ? i : 0;
        COLLECTIVE(MPI_Bcast(send, 1, MPI_INT, 0, comm));
        CHECK(*send == i);
    }
    if (rank == 0) {
        CHECK_MPI(MPI_Send(send, 1, MPI_INT, 1, 0, comm));
    }
}

/* Rank 1, a leaf of every tree, sends less than the root expects. */
static void test_uneven_gather(void)
{
    enum {
        LONG = 2250,
        SHORT = 25
    };
    for (int i = 0; i < LONG; i++) {
        send[i] = rank + 1;
    }
    COLLECTIVE(
        MPI_Gather(send, rank == 1 ? SHORT : LONG, MPI_INT, receive, LONG, MPI_INT, 0, comm));
    for (int i = 0; rank == 0 && i < RANKS * LONG; i++) {
        CHECK(receive[i] == (i / LONG == 1 && i % LONG >= SHORT ? 0 : i / LONG + 1));
    }
}

static void test_mixed_signedness(void)
{
    *send = rank + 1;
    COLLECTIVE(MPI_Reduce(send, receive, 1, rank == 0 ? MPI_INT : MPI_UNSIGNED, MPI_SUM, 0, comm));
    CHECK(rank != 0 || *receive == RANK_SUM);
}

/* Across nodes, the ranks of so long a call compare their signatures in an agreement. */
static void test_long_mixed_signedness(void)
{
    for (int i = 0; i < BUFFER_INTS; i++) {
        send[i] = i + rank + 1;
    }
    COLLECTIVE(MPI_Allreduce(send, receive, BUFFER_INTS, rank == 0 ? MPI_INT : MPI_UNSIGNED,
                             MPI_SUM, comm));
    for (int i = 0; i < BUFFER_INTS; i++) {
        CHECK(receive[i] == RANKS * i + RANK_SUM);
    }
}

/* The root reduces two elements and the others one, so only the first sum means anything. */
static void test_short_operands(void)
{
    *send = rank + 1;
    COLLECTIVE(MPI_Reduce(send, receive, rank == 0 ? 2 : 1, MPI_INT, MPI_SUM, 0, comm));
    CHECK(rank != 0 || *receive == RANK_SUM);
}

static void test_crossed_order(void)
{
    int *announced = send + 1;

    *send = rank + 1;
    if (rank == 0) {
        *announced = 7;
        COLLECTIVE(MPI_Bcast(announced, 1, MPI_INT, 0, comm));
    }
    COLLECTIVE(MPI_Reduce(send, receive, 1, MPI_INT, MPI_SUM, 0, comm));
    if (rank != 0) {
        COLLECTIVE(MPI_Bcast(announced, 1, MPI_INT, 0, comm));
    }
    CHECK(*announced == 7 && (rank != 0 || *receive == RANK_SUM));
}

static void test_stray_bcast(void)
{
    *send = rank + 1;
    if (rank == 0) {
        COLLECTIVE(MPI_Bcast(send, 1, MPI_INT, 0, comm));
    }
    COLLECTIVE(MPI_Allreduce(send, receive, 1, MPI_INT, MPI_SUM, comm));
    CHECK(*receive == RANK_SUM);
}

static const named_test_t tests[] = {
    {"aliased-buffers", test_aliased_buffers},
    {"late-receiver", test_late_receiver},
    {"probe-after-barrier", test_probe_after_barrier},
    {"root-runs-ahead", test_root_runs_ahead},
    {"uneven-gather", test_uneven_gather},
    {"mixed-signedness", test_mixed_signedness},
    {"long-mixed-signedness", test_long_mixed_signedness},
    {"short-operands", test_short_operands},
    {"crossed-order", test_crossed_order},
    {"stray-bcast", test_stray_bcast},
    {NULL, NULL},
};

/* The communicator is never freed, or a stray message could reach the next one with its id. */
static void run(const char *name, memory_t memory, bool counted)
{
    buffer_t *buffer = buffer_acquire(memory, sizeof(int[2][BUFFER_INTS]));
    send = memset(buffer->data, 0, buffer->bytes);
    receive = send + BUFFER_INTS;
    comm = duplicate_world();
    CHECK_MPI(MPI_Barrier(comm));

    const path_counts_t before = counted ? paths_read() : (path_counts_t){0};
    calls = 0;
    menu_run(tests, name);
    if (counted) {
        paths_expect(&before, PATH_HOST, calls);
    }
    buffer_release(buffer);
}

static void run_all(char **names, memory_t memory, bool counted)
{
    say("On %s memory:", memory_names[memory]);
    for (; *names; names++) {
        run(*names, memory, counted);
    }
}

int main(int argc, char **argv)
{
    const bool counted = argc < 2 || strcmp(argv[1], "--stock") != 0;
    char **names = argv + 1 + !counted;
    menu_require(tests, names,
                 "usage: mpirun -n 4 habits [--stock] TEST...\n"
                 "--stock is for a job without the component.\n");

    check_init(MPI_THREAD_SINGLE);
    CHECK(world_size() == RANKS);
    rank = world_rank();
    if (counted) {
        paths_open();
    }
    run_all(names, MEMORY_PAGEABLE, counted);
    gpu_open(0);
    run_all(names, MEMORY_PINNED, counted);

    check_case("shutdown");
    if (counted) {
        paths_close();
    }
    gpu_close();
    return MPI_Finalize();
}
