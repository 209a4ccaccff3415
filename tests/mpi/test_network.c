/*
 * Calls across nodes, real or pretended, and across GPUs that change or cannot reach each other.
 * Those that use SHORT_COUNT need small bins of a few hundred bytes.
 */
#include "directed.h"
#include "flags.h"

enum {
    SHORT_COUNT = 9001,      /* ints in a block: several of the shortest fragments */
    WHOLE_COUNT = 3 * 32768, /* in the default large bin, and whole chunks on two to four nodes */
    CALLS = 6
};

static scenario_t scenario_on(const site_t *site, collective_t collective, form_t form,
                              size_t count)
{
    /* Each scenario has its own data, so two that cross give wrong results. */
    static uint64_t serial;
    scenario_t scenario = scenario_plain(collective, form, count, MEMORY_DEVICE);
    scenario.seed += ++serial;
    scenario.root = (int)(serial % world_size());
    scenario_locate(&scenario, site);
    return scenario;
}

static site_t several_nodes(void)
{
    const site_t site = site_of_world();
    CHECK(site.nodes > 1);
    return site;
}

void test_network_collectives(void)
{
    const site_t site = several_nodes();
    for (collective_t collective = 0; collective <= REDUCE_SCATTER_BLOCK; collective++) {
        for (form_t form = 0; form < FORMS; form++) {
            scenario_t scenario;
            /* A v form may draw only short blocks. */
            do {
                scenario = scenario_on(&site, collective, form, SHORT_COUNT);
                scenario.in_place = collective != BCAST && scenario.seed % 2;
            } while (collective_is_uneven(collective) && model_may_use_stock(&scenario));
            CHECK(run_on_world(&scenario) == PATH_NETWORK);
        }
    }
}

/* For the report: one collective for each reason. The last rank must not be a leader. */
void test_network_fallbacks(void)
{
    const site_t site = several_nodes();
    const int last = world_size() - 1;
    scenario_t small = scenario_on(&site, ALLREDUCE, BLOCKING, 4);
    scenario_t scan = scenario_on(&site, SCAN, BLOCKING, LARGE_COUNT);
    scenario_t host = scenario_on(&site, ALLGATHER, BLOCKING, LARGE_COUNT);
    scenario_t pool = scenario_on(&site, REDUCE, BLOCKING, LARGE_COUNT);
    CHECK(site.members[last] > 1);
    host.placements[last][SEND].memory = MEMORY_PAGEABLE;
    pool.placements[last][SEND].memory = MEMORY_POOL;
    CHECK(run_on_world(&small) == PATH_STAGED);
    CHECK(run_on_world(&scan) == PATH_STAGED);
    CHECK(PATH_SET(run_on_world(&host)) & paths_for_movement(PATH_STAGED));
    CHECK(run_on_world(&pool) == (site.takes_turns[last] ? PATH_STAGED : PATH_NETWORK));
    pool.form = NONBLOCKING;
    pool.count = MODEL_LONG_IN_TURNS / sizeof(int);
    CHECK(run_on_world(&pool) == PATH_NETWORK);
}

typedef struct sent {
    unsigned long long by_rank;
    unsigned long long by_node;
    unsigned long long by_all;
} sent_t;

static sent_t sent_in(const site_t *site, collective_t collective, size_t count, path_t path)
{
    const scenario_t scenario = scenario_on(site, collective, BLOCKING, count);
    const unsigned long long before = paths_network_bytes();
    CHECK(run_on_world(&scenario) == path);

    sent_t sent = {.by_rank = paths_network_bytes() - before};
    unsigned long long each[MAX_RANKS];
    CHECK_MPI(MPI_Allgather(&sent.by_rank, 1, MPI_UNSIGNED_LONG_LONG, each, 1,
                            MPI_UNSIGNED_LONG_LONG, MPI_COMM_WORLD));
    for (int rank = 0; rank < world_size(); rank++) {
        sent.by_node += site->node_of[rank] == site->node_of[world_rank()] ? each[rank] : 0;
        sent.by_all += each[rank];
    }
    CHECK(site->is_leader[world_rank()] || sent.by_rank == 0);
    return sent;
}

/* On up to four nodes of up to two GPUs, with fragments of 64 KiB. */
void test_network_bytes(void)
{
    const site_t site = several_nodes();
    const size_t bytes = WHOLE_COUNT * sizeof(int);
    const size_t others = site.nodes - 1;
    const size_t members = site.members[world_rank()];
    size_t leaders = 0;
    for (int rank = 0; rank < world_size(); rank++) {
        leaders += site.is_leader[rank] && site.node_of[rank] == site.node_of[world_rank()];
    }

    const sent_t sent = sent_in(&site, ALLREDUCE, WHOLE_COUNT, PATH_NETWORK);
    CHECK(sent.by_node == 2 * others * bytes / site.nodes);
    CHECK(!site.is_leader[world_rank()] || sent.by_rank * leaders == sent.by_node);
    CHECK(sent_in(&site, BCAST, WHOLE_COUNT, PATH_NETWORK).by_all == others * bytes);
    CHECK(sent_in(&site, REDUCE, WHOLE_COUNT, PATH_NETWORK).by_node <= bytes);
    CHECK(sent_in(&site, ALLGATHER, WHOLE_COUNT, PATH_NETWORK).by_node == others * members * bytes);
    CHECK(sent_in(&site, ALLTOALL, WHOLE_COUNT, PATH_NETWORK).by_node ==
          members * (world_size() - members) * bytes);
    CHECK(sent_in(&site, ALLREDUCE, 4, PATH_STAGED).by_all == 0);
}

static trial_t *create_trial(const site_t *site, collective_t collective, form_t form,
                             MPI_Comm comm)
{
    const scenario_t scenario = scenario_on(site, collective, form, SHORT_COUNT);
    return trial_create(&scenario, comm, world_rank());
}

/*
 * Persistent calls start in another order on each rank, among nonblocking calls, a blocking one
 * and the iallreduces that MPI_Comm_idup issues from progress. The waits are in reverse.
 */
static MPI_Comm overlap_calls(const site_t *site, MPI_Comm comm, trial_t **persistent)
{
    static const collective_t mix[CALLS] = {ALLREDUCE, ALLTOALL, ALLREDUCE,
                                            BCAST,     GATHER,   REDUCE_SCATTER_BLOCK};
    trial_t *trials[CALLS];
    MPI_Comm child;
    MPI_Request request;
    for (int i = 0; i < CALLS; i++) {
        trials[i] = create_trial(site, mix[i], i == 2 ? BLOCKING : NONBLOCKING, comm);
        trial_load(trials[i]);
        trial_load(persistent[i]);
    }
    const path_counts_t before = paths_read();
    CHECK_MPI(MPI_Comm_idup(comm, &child, &request));
    for (int i = 0; i < CALLS; i++) {
        trial_start(persistent[(i + world_rank()) % CALLS]);
        trial_start(trials[i]);
    }
    for (int i = CALLS - 1; i >= 0; i--) {
        trial_wait(trials[i]);
        trial_wait(persistent[i]);
        trial_verify(trials[i]);
        trial_verify(persistent[i]);
        trial_destroy(trials[i]);
    }
    CHECK_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE));
    paths_expect(&before, PATH_NETWORK, 2 * CALLS);
    return child;
}

void test_network_in_flight(void)
{
    static const collective_t mix[CALLS] = {ALLREDUCE, ALLREDUCE, ALLGATHER,
                                            REDUCE,    SCATTER,   ALLTOALL};
    const site_t site = several_nodes();
    MPI_Comm comm = duplicate_world();
    for (int generation = 0; generation < 2; generation++) {
        trial_t *persistent[CALLS];
        for (int i = 0; i < CALLS; i++) {
            persistent[i] = create_trial(&site, mix[i], PERSISTENT, comm);
        }
        MPI_Comm first = overlap_calls(&site, comm, persistent);
        MPI_Comm second = overlap_calls(&site, comm, persistent);
        for (int i = 0; i < CALLS; i++) {
            trial_destroy(persistent[i]);
        }
        CHECK_MPI(MPI_Comm_free(&comm));
        CHECK_MPI(MPI_Comm_free(&first));
        comm = second;
    }
    CHECK_MPI(MPI_Comm_free(&comm));
}

/* Whether a short call overtakes one of hundreds of fragments. They must be of 16 KiB at most. */
static bool overtakes(void)
{
    const site_t site = several_nodes();
    const scenario_t scenario = scenario_on(&site, ALLREDUCE, NONBLOCKING, 1 << 22);
    trial_t *earlier = trial_create(&scenario, MPI_COMM_WORLD, world_rank());
    trial_t *later = create_trial(&site, ALLREDUCE, NONBLOCKING, MPI_COMM_WORLD);
    int done = 0;

    trial_load(earlier);
    trial_load(later);
    const path_counts_t before = paths_read();
    trial_start(earlier);
    trial_start(later);
    trial_wait(later);
    CHECK_MPI(MPI_Request_get_status(earlier->request, &done, MPI_STATUS_IGNORE));
    trial_wait(earlier);
    paths_expect(&before, PATH_NETWORK, 2);
    CHECK_MPI(MPI_Allreduce(MPI_IN_PLACE, &done, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD));
    trial_verify(earlier);
    trial_verify(later);
    trial_destroy(earlier);
    trial_destroy(later);
    return !done;
}

/* The long call goes on without a rank that is held up between its two starts. */
void test_network_overlap(void)
{
    for (int tries = 1; !overtakes(); tries++) {
        CHECK(tries < 5);
    }
}

/* The last rank has no data, and its default stream is stuck from its start until its wait ends. */
void test_network_empty_rank(void)
{
    const site_t site = several_nodes();
    const int last = world_size() - 1;
    int counts[MAX_RANKS];
    int displacements[MAX_RANKS];
    CHECK(!site.is_leader[last]);
    for (int rank = 0; rank <= last; rank++) {
        counts[rank] = rank == last ? 0 : SHORT_COUNT;
        displacements[rank] = rank * SHORT_COUNT;
    }
    buffer_t *send = buffer_acquire(MEMORY_DEVICE, SHORT_COUNT);
    buffer_t *receive = buffer_acquire(MEMORY_DEVICE, (size_t)last * SHORT_COUNT);

    /* The first call loads kernels and maps buffers, which the driver may hold up by itself. */
    for (int warm = 0; warm <= 1; warm++) {
        atomic_int released = !warm || world_rank() != last;
        MPI_Request request;
        CHECK_CUDA(cuMemsetD8((CUdeviceptr)send->data, 1 + warm + world_rank(), SHORT_COUNT));
        CHECK_CUDA(cuCtxSynchronize());
        const path_counts_t before = paths_read();
        CHECK_MPI(MPI_Igatherv(world_rank() == last ? NULL : send->data, counts[world_rank()],
                               MPI_BYTE, receive->data, counts, displacements, MPI_BYTE, 0,
                               MPI_COMM_WORLD, &request));
        flag_hold_stream(&released);
        CHECK_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE));
        atomic_store(&released, 1);
        CHECK_CUDA(cuCtxSynchronize());
        paths_expect(&before, PATH_NETWORK, 1);
        for (int rank = 0; rank < last && world_rank() == 0; rank++) {
            unsigned char block[SHORT_COUNT];
            CHECK_CUDA(cuMemcpyDtoH(block, (CUdeviceptr)receive->data + displacements[rank],
                                    sizeof block));
            for (int i = 0; i < SHORT_COUNT; i++) {
                CHECK(block[i] == 1 + warm + rank);
            }
        }
    }
    buffer_release(send);
    buffer_release(receive);
}

/* Ranks come to share a GPU and part again, on one communicator. It needs peer access. */
void test_changing_gpus(void)
{
    static const collective_t mix[] = {ALLREDUCE, BCAST, ALLGATHER, ALLTOALL};
    const site_t site = site_of_world();
    CUdevice first;
    CHECK_CUDA(cuCtxGetDevice(&first));
    for (int round = 0; round < 5; round++) {
        gpu_switch(first + round * (1 + world_rank()));
        for (int i = 0; i < LENGTH(mix); i++) {
            const scenario_t large = scenario_on(&site, mix[i], (round + i) % FORMS, SHORT_COUNT);
            const scenario_t small = scenario_on(&site, mix[i], BLOCKING, 4);
            CHECK(run_on_world(&large) == (site.nodes > 1 ? PATH_NETWORK : PATH_ZERO_COPY));
            CHECK(PATH_SET(run_on_world(&small)) &
                  model_paths_for(&small, site.nodes > 1 ? PATH_STAGED : PATH_ZERO_COPY));
        }
    }
    gpu_switch(first);
}

/* On one node. The first call is blocking, so none is under way when IPC first fails. */
void test_no_ipc(void)
{
    static const collective_t collectives[] = {ALLREDUCE, GATHER, SCATTER, ALLGATHER,
                                               ALLTOALL,  REDUCE, BCAST,   SCAN};
    for (int i = 0; i < LENGTH(collectives); i++) {
        for (form_t form = 0; form < FORMS; form++) {
            const size_t count = (i + form) % 2 ? LARGE_COUNT : SMALL_COUNT;
            scenario_t scenario = scenario_plain(collectives[i], form, count, MEMORY_DEVICE);
            scenario.fallback = FALLBACK_NO_IPC;
            CHECK(run_on_world(&scenario) == PATH_BANKED);
        }
    }
}
