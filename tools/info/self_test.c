#include "self_test.h"

#include "../bench/fail.h"
#include "coll_gpu/call/algorithm.h"
#include "coll_gpu/report/report.h"
#include "coll_gpu/util.h"
#include "notes.h"
#include "ranks.h"

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TIMEOUT "60s"

typedef struct rig {
    const info_component_t *component;
    MPI_Comm comm;
    MPI_T_pvar_session session;
    MPI_T_pvar_handle counters[COLL_GPU_PATH_COUNT];
    CUdeviceptr send, recv;
    unsigned *host;
} rig_t;

static const struct {
    const char *name, *counter;
} paths[] = {
#define X(constant, name, counter, meaning) {name, "coll_gpu_calls_" counter},
    COLL_GPU_PATHS(X)
#undef X
};

/* Of each buffer: whole MiBs, and enough for every rank to carry a part across the network. */
static size_t most_words(void)
{
    return coll_gpu_round_up(4096 * (uint64_t)info_ranks, COLL_GPU_MIB) / sizeof(unsigned);
}

size_t info_self_test_bytes(void)
{
    return 2 * most_words() * sizeof(unsigned);
}

static unsigned input(int rank, size_t word)
{
    return ((unsigned)rank + 1) * (2 * (unsigned)word + 1);
}

static unsigned expected(coll_gpu_collective_id_t id, size_t block, size_t word)
{
    switch (id) {
    case COLL_GPU_ID_allreduce:
        return (unsigned)((uint64_t)info_ranks * (info_ranks + 1) / 2) * input(0, word);
    case COLL_GPU_ID_bcast:
        return input(0, word);
    default:
        return input((int)(word / block), info_rank * block + word % block);
    }
}

static int call(const rig_t *rig, coll_gpu_collective_id_t id, int block)
{
    void *send = (void *)rig->send, *recv = (void *)rig->recv;

    switch (id) {
    case COLL_GPU_ID_allreduce:
        return MPI_Allreduce(send, recv, block, MPI_UNSIGNED, MPI_SUM, rig->comm);
    case COLL_GPU_ID_bcast:
        return MPI_Bcast(recv, block, MPI_UNSIGNED, 0, rig->comm);
    default:
        return MPI_Alltoall(send, block, MPI_UNSIGNED, recv, block, MPI_UNSIGNED, rig->comm);
    }
}

static void check(int error, const char *name)
{
    if (error != MPI_SUCCESS) {
        bench_fail(BENCH_EXIT_FAILED, "cannot use %s: MPI_T error %d", name, error);
    }
}

static void read_counters(const rig_t *rig, unsigned long long calls[COLL_GPU_PATH_COUNT])
{
    for (int path = 0; path < COLL_GPU_PATH_COUNT; path++) {
        check(MPI_T_pvar_read(rig->session, rig->counters[path], &calls[path]),
              paths[path].counter);
    }
}

/* The stock component's own calls count as `host`, which comes after the paths of device calls. */
static coll_gpu_path_t path_taken(const rig_t *rig, const unsigned long long *before)
{
    unsigned long long now[COLL_GPU_PATH_COUNT];
    coll_gpu_path_t path = 0;

    read_counters(rig, now);
    while (path < COLL_GPU_PATH_HOST && now[path] == before[path]) {
        path++;
    }
    return path;
}

static bool is_staged_by_design(const rig_t *rig, coll_gpu_collective_id_t id, size_t block_bytes)
{
    const info_component_t *component = rig->component;
    const coll_gpu_call_t test = {.collective = component->inquiry->collectives[id],
                                  .members = &(coll_gpu_members_t){.size = info_ranks}};
    const coll_gpu_algorithm_t *algorithm = coll_gpu_algorithm_for(
        &component->settings, &test, component->across_nodes ? COLL_GPU_NODES : COLL_GPU_ONE_GPU,
        block_bytes);

    if (component->across_nodes) {
        return algorithm->bin == COLL_GPU_SMALL || block_bytes < 4096 ||
               algorithm->schedule > COLL_GPU_FRUGAL;
    }
    return algorithm->schedule >= COLL_GPU_ON_HOST;
}

/* Makes the call whatever fails before it, for the other ranks wait. Returns what went wrong. */
static const char *run(const rig_t *rig, coll_gpu_collective_id_t id, size_t block)
{
    static char message[MPI_MAX_ERROR_STRING];
    size_t words = id == COLL_GPU_ID_alltoall ? block * info_ranks : block;
    size_t bytes = words * sizeof(unsigned);
    CUdeviceptr host = (CUdeviceptr)rig->host;
    int length;

    for (size_t word = 0; word < words; word++) {
        rig->host[word] = input(info_rank, word);
    }
    CUresult result = info_gpu_copy(rig->send, host, bytes);
    if (id != COLL_GPU_ID_bcast || info_rank != 0) {
        memset(rig->host, 0, bytes);
    }
    result = result ? result : info_gpu_copy(rig->recv, host, bytes);

    int error = call(rig, id, (int)block);
    if (error != MPI_SUCCESS) {
        MPI_Error_string(error, message, &length);
        return message;
    }
    result = result ? result : info_gpu_copy(host, rig->recv, bytes);
    if (result != CUDA_SUCCESS) {
        return coll_gpu_driver_text(result);
    }
    for (size_t word = 0; word < words; word++) {
        if (rig->host[word] != expected(id, block, word)) {
            return "wrong values";
        }
    }
    return NULL;
}

static void test(const rig_t *rig, coll_gpu_collective_id_t id, size_t block)
{
    const char *name = coll_gpu_collective_name(id);
    info_size_t size = info_size(block * sizeof(unsigned));
    unsigned long long before[COLL_GPU_PATH_COUNT];

    if (rig->component->settings.strict && is_staged_by_design(rig, id, block * sizeof(unsigned))) {
        info_note(INFO_SELF_TEST, "%s of %s: staged, which coll_gpu_strict forbids", name,
                  size.text);
        return;
    }
    read_counters(rig, before);
    const char *failure = run(rig, id, block);
    if (failure) {
        info_note(INFO_SELF_TEST, "%s of %s: %s", name, size.text, failure);
        info_note(INFO_PROBLEM, "The self-test failed. Follow any message of coll/gpu above, or "
                                "else run it again with \"--mca coll_gpu_verify 1\".");
        return;
    }
    coll_gpu_path_t path = path_taken(rig, before);
    info_note(INFO_SELF_TEST, "%s of %s: right, %s", name, size.text, paths[path].name);
    if (path == COLL_GPU_PATH_HOST ||
        ((path == COLL_GPU_PATH_STAGED || path == COLL_GPU_PATH_STOCK) &&
         !is_staged_by_design(rig, id, block * sizeof(unsigned)))) {
        info_note(INFO_PROBLEM, "The GPU did not run a call that it should. Run again with \"--mca "
                                "coll_gpu_report 1\", which gives the reason.");
    }
}

static void open_counters(rig_t *rig)
{
    check(MPI_T_pvar_session_create(&rig->session), "the counters");
    for (int path = 0; path < COLL_GPU_PATH_COUNT; path++) {
        const char *name = paths[path].counter;
        int index, count;
        check(MPI_T_pvar_get_index(name, MPI_T_PVAR_CLASS_COUNTER, &index), name);
        check(MPI_T_pvar_handle_alloc(rig->session, index, NULL, &rig->counters[path], &count),
              name);
    }
}

/* On it a call that would hang fails instead. */
static void open_communicator(rig_t *rig)
{
    static const char name[] = "coll_gpu_timeout";

    if (rig->component->settings.timeout_ns == 0) {
        MPI_T_cvar_handle handle;
        int index, length;
        check(MPI_T_cvar_get_index(name, &index), name);
        check(MPI_T_cvar_handle_alloc(index, NULL, &handle, &length), name);
        check(MPI_T_cvar_write(handle, TIMEOUT), name);
        MPI_T_cvar_handle_free(&handle);
    }
    MPI_Comm_dup(MPI_COMM_WORLD, &rig->comm);
    MPI_Comm_set_errhandler(rig->comm, MPI_ERRORS_RETURN);
}

void info_self_test(const info_component_t *component, const info_gpu_t *gpu)
{
    size_t words = most_words();
    rig_t rig = {.component = component,
                 .send = gpu->buffer,
                 .recv = gpu->buffer + words * sizeof(unsigned),
                 .host = bench_calloc(words, sizeof(unsigned))};
    int provided;

    check(MPI_T_init_thread(MPI_THREAD_SINGLE, &provided), "the tool interface");
    open_counters(&rig);
    open_communicator(&rig);
    test(&rig, COLL_GPU_ID_allreduce, 4);
    test(&rig, COLL_GPU_ID_allreduce, words);
    test(&rig, COLL_GPU_ID_alltoall, words / info_ranks / 256 * 256);
    if (info_ranks > 1) { /* Open MPI gives no component the bcast of one rank */
        test(&rig, COLL_GPU_ID_bcast, words);
    }
    MPI_Comm_free(&rig.comm);
    MPI_T_pvar_session_free(&rig.session);
    MPI_T_finalize();
    free(rig.host);
}
