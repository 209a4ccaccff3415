#include "paths.h"

#include "check.h"

#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>

#include <mpi-ext.h>

const char *const path_names[PATHS] = {"zero_copy", "banked", "concurrent", "enqueued", "staged",
                                       "network",   "stock",  "host",       "uncounted"};

static MPI_T_pvar_session session;
static MPI_T_pvar_handle handles[PATH_UNCOUNTED];
static MPI_T_pvar_handle network_bytes;
static bool cuda_aware;

/* Elsewhere a call on the stock path moves no counter that is read, which no test accepts. */
static bool is_counted(path_t path)
{
    return path != PATH_STOCK || cuda_aware;
}

static MPI_T_pvar_handle open_counter(const char *name)
{
    MPI_T_pvar_handle handle;
    int index;
    int count;
    if (MPI_T_pvar_get_index(name, MPI_T_PVAR_CLASS_COUNTER, &index) != MPI_SUCCESS) {
        FAIL("there is no counter %s: is the component loaded?", name);
    }
    CHECK_MPI(MPI_T_pvar_handle_alloc(session, index, NULL, &handle, &count));
    CHECK(count == 1);
    return handle;
}

void paths_open(void)
{
    int provided;
    int level;
    /* In Open MPI 4.1 this call overwrites the thread level that MPI_Query_thread answers. */
    CHECK_MPI(MPI_Query_thread(&level));
    CHECK_MPI(MPI_T_init_thread(level, &provided));
    CHECK_MPI(MPI_T_pvar_session_create(&session));
    cuda_aware = MPIX_Query_cuda_support();
    for (int path = 0; path < PATH_UNCOUNTED; path++) {
        char name[64];
        snprintf(name, sizeof name, "coll_gpu_calls_%s", path_names[path]);
        handles[path] = is_counted(path) ? open_counter(name) : MPI_T_PVAR_HANDLE_NULL;
    }
    network_bytes = open_counter("coll_gpu_network_bytes");
}

void paths_close(void)
{
    CHECK_MPI(MPI_T_pvar_handle_free(session, &network_bytes));
    for (int path = 0; path < PATH_UNCOUNTED; path++) {
        if (is_counted(path)) {
            CHECK_MPI(MPI_T_pvar_handle_free(session, &handles[path]));
        }
    }
    CHECK_MPI(MPI_T_pvar_session_free(&session));
    CHECK_MPI(MPI_T_finalize());
}

path_counts_t paths_read(void)
{
    path_counts_t counts = {0};
    for (int path = 0; path < PATH_UNCOUNTED; path++) {
        if (is_counted(path)) {
            CHECK_MPI(MPI_T_pvar_read(session, handles[path], &counts.calls[path]));
        }
    }
    return counts;
}

path_set_t paths_for_movement(path_t path)
{
    return PATH_SET(path) |
           (path == PATH_STAGED && is_counted(PATH_STOCK) ? PATH_SET(PATH_STOCK) : 0);
}

unsigned long long paths_network_bytes(void)
{
    unsigned long long bytes;
    CHECK_MPI(MPI_T_pvar_read(session, network_bytes, &bytes));
    return bytes;
}

path_t paths_expect_one(const path_counts_t *before, path_set_t allowed)
{
    const path_counts_t now = paths_read();
    if (allowed & PATH_SET(PATH_STOCK)) {
        if (now.calls[PATH_STOCK] > before->calls[PATH_STOCK]) {
            return PATH_STOCK;
        }
        /* One buffer may have passed, and the other not. */
        if ((allowed & PATH_SET(PATH_STAGED)) &&
            now.calls[PATH_STAGED] > before->calls[PATH_STAGED]) {
            return PATH_STAGED;
        }
    }
    path_t taken = 0;
    while (taken < PATH_UNCOUNTED && now.calls[taken] == before->calls[taken]) {
        taken++;
    }
    if (!(allowed & PATH_SET(taken))) {
        char names[128] = "";
        int length = 0;
        for (int path = 0; path < PATHS; path++) {
            if (allowed & PATH_SET(path)) {
                length += snprintf(names + length, sizeof names - length, " %s", path_names[path]);
            }
        }
        FAIL("the path was %s; allowed:%s", path_names[taken], names);
    }
    if (taken < PATH_HOST) {
        paths_expect(before, taken, 1);
    }
    return taken;
}

void paths_expect(const path_counts_t *before, path_t path, int calls)
{
    const path_counts_t now = paths_read();
    for (path_t counter = 0; counter <= PATH_HOST; counter++) {
        const unsigned long long counted = now.calls[counter] - before->calls[counter];
        const unsigned long long expected = counter == path ? calls : 0;
        if (counter == PATH_HOST ? counted < expected : counted != expected) {
            FAIL("%llu calls were counted as %s, not %llu", counted, path_names[counter], expected);
        }
    }
}

void paths_expect_movement(const path_counts_t *before, path_t path, int calls)
{
    path_counts_t base = *before;
    if (path == PATH_STAGED) {
        const unsigned long long passed = paths_read().calls[PATH_STOCK] - base.calls[PATH_STOCK];
        base.calls[PATH_STOCK] += passed;
        base.calls[PATH_STAGED] -= passed;
    }
    paths_expect(&base, path, calls);
}
