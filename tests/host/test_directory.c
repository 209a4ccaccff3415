/*
 * A rank with device buffers must learn that a peer has opted out of its call, though the peer may
 * be long gone from it, and Open MPI gives the context id of a freed communicator to the next one.
 */
#include "teams.h"

#include "tests/mpi/random.h"

/* Open MPI's Fortran handle is the process's index of the communicator, and so its context id. */
static MPI_Fint id_of(MPI_Comm comm)
{
    return MPI_Comm_c2f(comm);
}

static void reuse_id(MPI_Comm parent, MPI_Fint id)
{
    for (int i = 0; i < 4; i++) {
        MPI_Comm comm;
        CHECK_MPI(MPI_Comm_dup(parent, &comm));
        CHECK(id_of(comm) == id);
        run_short(ALLREDUCE, i % 2 ? NONBLOCKING : BLOCKING,
                  i < 2 ? MEMORY_DEVICE : MEMORY_PAGEABLE, comm);
        CHECK_MPI(MPI_Comm_free(&comm));
    }
}

/* With `warm`, the communicator has had a device call, and so has its segment. */
static void move_on(form_t form, bool warm, MPI_Comm fast_ranks)
{
    const int rank = world_rank();
    scenario_t scenario = scenario_plain(BCAST, form, 5, MEMORY_PAGEABLE);
    atomic_int *gone = flags_create();
    MPI_Comm comm = duplicate_world();
    const MPI_Fint id = id_of(comm);

    check_case("root-moves-on, %s, %s", form_names[form], warm ? "warm" : "cold");
    scenario_set_rank_memory(&scenario, LAST, MEMORY_DEVICE);
    if (warm) {
        run_short(ALLREDUCE, form, MEMORY_DEVICE, comm);
    }
    CHECK_MPI(MPI_Barrier(MPI_COMM_WORLD));
    if (rank == LAST) {
        flag_await(&gone[0], 1);
    }
    for (int i = 0; i < 3; i++) {
        CHECK(PATH_SET(trial_run(&scenario, comm, rank)) &
              paths_for_movement(rank == LAST ? PATH_STAGED : PATH_HOST));
    }
    CHECK_MPI(MPI_Comm_free(&comm));
    if (rank != LAST) {
        reuse_id(fast_ranks, id);
        atomic_store(&gone[rank], 1);
    }
    reuse_id(MPI_COMM_WORLD, id);
    flags_destroy(gone);
}

void test_root_moves_on(void)
{
    MPI_Comm fast_ranks;
    CHECK_MPI(MPI_Comm_split(MPI_COMM_WORLD, world_rank() == LAST, 0, &fast_ranks));
    for (form_t form = BLOCKING; form < FORMS; form++) {
        move_on(form, false, fast_ranks);
        move_on(form, true, fast_ranks);
    }
    CHECK_MPI(MPI_Comm_free(&fast_ranks));
}

/* All ranks on the host, all on the device, or one of them on the host. */
static void run_drawn_call(uint64_t seed, MPI_Comm comm)
{
    const collective_t collectives[] = {BCAST, REDUCE, ALLREDUCE};
    const int kind = (int)(random_at(seed, 0) % 3);
    int rank;
    int size;
    CHECK_MPI(MPI_Comm_rank(comm, &rank));
    CHECK_MPI(MPI_Comm_size(comm, &size));

    scenario_t scenario =
        scenario_among(size, collectives[random_at(seed, 1) % LENGTH(collectives)],
                       random_at(seed, 2) % FORMS, 5, kind == 0 ? MEMORY_PAGEABLE : MEMORY_DEVICE);
    scenario.root = (int)(random_at(seed, 3) % size);
    if (kind == 1) {
        scenario_set_rank_memory(&scenario, (int)(random_at(seed, 4) % size), MEMORY_PAGEABLE);
    }
    check_case("%s", scenario_describe(&scenario));
    trial_run(&scenario, comm, rank);
}

/* Ranks run ahead where they can, and the id comes again for all ranks, or for some in any order.
 */
void test_reused_ids(void)
{
    MPI_Comm comm = duplicate_world();
    const MPI_Fint id = id_of(comm);
    CHECK_MPI(MPI_Comm_free(&comm));

    for (uint64_t round = 0; round < 200; round++) {
        const bool left_out = (int)(random_at(round, 0) % (UINT64_C(2) * RANKS)) == world_rank();
        const int order = random_at(round, 1) % 4 == 0 ? -world_rank() : 0;
        CHECK_MPI(MPI_Comm_split(MPI_COMM_WORLD, left_out ? MPI_UNDEFINED : 0, order, &comm));
        if (left_out) {
            continue;
        }
        CHECK(id_of(comm) == id);
        for (uint64_t calls = random_at(round, 2) % 4; calls > 0; calls--) {
            run_drawn_call(round * 4 + calls, comm);
        }
        CHECK_MPI(MPI_Comm_free(&comm));
    }
}

/* The ranks get a communicator at different times, within calls on its parent and its sibling. */
void test_idup(void)
{
    for (uint64_t round = 0; round < 30; round++) {
        MPI_Comm sibling = duplicate_world();
        MPI_Comm comm;
        MPI_Request request;
        CHECK_MPI(MPI_Comm_idup(MPI_COMM_WORLD, &comm, &request));
        run_short(ALLREDUCE, BLOCKING, MEMORY_DEVICE, MPI_COMM_WORLD);
        run_drawn_call(round * 3, sibling);
        CHECK_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE));
        CHECK_MPI(MPI_Comm_free(&sibling));
        run_drawn_call(round * 3 + 1, comm);
        run_drawn_call(round * 3 + 2, comm);
        CHECK_MPI(MPI_Comm_free(&comm));
    }
}
