/* Fails each of a rank's driver calls or kernels in turn, on each route that is named. */
#include "attempt.h"
#include "tests/mpi/menu.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    /* A rank's calls vary with the part that it gets, so the end takes more than one miss. */
    MISSES = 2
};

static void sweep_calls(attempt_t *attempt, int *endings)
{
    attempt->nth = 1;
    for (int misses = 0; misses < MISSES;) {
        const ending_t ending = attempt_run(attempt);
        endings[ending]++;
        misses = ending == UNSTRUCK ? misses + 1 : 0;
        attempt->nth += ending != UNSTRUCK;
    }
}

/* Rank 0 is the root, and the executor or leader. The last rank is none of these. */
static void sweep_route(attempt_t attempt, int only_form, int *totals)
{
    int endings[ENDINGS] = {0};

    for (attempt.form = BLOCKING; attempt.form < FORMS; attempt.form++) {
        if ((only_form >= 0 && (int)attempt.form != only_form) ||
            !route_has_form(attempt.route, attempt.form)) {
            continue;
        }
        for (attempt.victim = 0; attempt.victim <= LAST_RANK; attempt.victim += LAST_RANK) {
            sweep_calls(&attempt, endings);
        }
    }
    say("%s: %d faults ended in right results and %d in errors", attempt.route->name,
        endings[SURVIVED], endings[FAILED]);
    /* Some routes launch no kernel, and no result survives one that faults. */
    CHECK(attempt.fault == CUDA_SIM_KERNEL || endings[SURVIVED] + endings[FAILED] > 0);
    totals[SURVIVED] += endings[SURVIVED];
    totals[FAILED] += endings[FAILED];
}

/* This sweep is the longest, as each attempt waits for the watchdog. So routes take turns. */
static bool is_left_to_another_form(const attempt_t *attempt, int nth_route, int form)
{
    const int chosen = nth_route % FORMS;

    return attempt->fault == CUDA_SIM_STICKY && attempt->cold && form != chosen &&
           route_has_form(attempt->route, chosen);
}

int main(int argc, char **argv)
{
    static const char *const faults[] = {"once", "sticky", "kernel", NULL};
    static const char *const warmths[] = {"warm", "cold", NULL};
    const int fault = argc > 3 ? menu_index(faults, argv[1]) : -1;
    const int cold = argc > 3 ? menu_index(warmths, argv[2]) : -1;

    if (fault < 0 || cold < 0) {
        fputs("usage: mpirun -n 3 sweep once|sticky|kernel cold|warm [FORM] ROUTE...\n"
              "FORM is blocking, nonblocking or persistent. The default is each in turn.\n",
              stderr);
        return 2;
    }
    const int only_form = menu_index(form_names, argv[3]);
    attempt_t attempt = {.fault = fault, .cold = cold};
    int totals[ENDINGS] = {0};
    bool swept = false;

    /* Each cold attempt has new buffers, which would soon be banked and so leave their route. */
    if (attempt.cold) {
        CHECK(setenv("OMPI_MCA_coll_gpu_new_buffer_max", "0", 1) == 0);
    }
    check_init(MPI_THREAD_SINGLE);
    gpu_open(0);
    paths_open();
    renew_context(attempt.cold);
    const route_t **routes = routes_named(argv + 3 + (only_form >= 0));
    for (int i = 0; (attempt.route = routes[i]) != NULL; i++) {
        if (only_form < 0 || (route_has_form(attempt.route, only_form) &&
                              !is_left_to_another_form(&attempt, i, only_form))) {
            sweep_route(attempt, only_form, totals);
            swept = true;
        }
    }
    check_case("shutdown");
    CHECK(totals[FAILED] > 0 || !swept);
    CHECK(totals[SURVIVED] > 0 || attempt.fault != CUDA_SIM_ONCE);
    paths_close();
    buffer_free_unused();
    CHECK_MPI(MPI_Finalize());
    CHECK_CUDA(cuCtxSynchronize());
    expect_nothing_held();
    return 0;
}
