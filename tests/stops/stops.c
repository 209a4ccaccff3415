/*
 * Interrupts a call at each of its steps in turn, on one rank and on each route that is named.
 * Every rank must end it once, with an error or the right result, and then be left alone.
 */
#include "scheduler.h"
#include "tests/faults/route.h"
#include "tests/mpi/menu.h"

#include <mpi-ext.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

typedef enum blow {
    STOP,
    REVOKE,
    DIE,
    CORRUPT, /* a byte of the result, before coll_gpu_verify looks at it */
} blow_t;

/* The moments of a death that are no step of a call. */
enum {
    IN_INIT = -1,
    BEFORE_FIRST_CALL = -2,
    HAVING_AGREED = -3
};

static struct {
    blow_t blow;
    int steps_left; /* 0 if there is nothing to strike */
    bool struck;
    const trial_t *trial;
} plot;

static char *read_buffer(const buffer_t *buffer)
{
    char *bytes = checked_calloc(buffer->bytes, 1);
    buffer_read(buffer, bytes);
    return bytes;
}

static void corrupt(const argument_t *argument)
{
    const buffer_t *buffer = argument->buffers[0];
    char *bytes = read_buffer(buffer);
    bytes[argument->origins[0] + layout_offset(argument->layouts[0], 0) + 3] ^= 1;
    buffer_write(buffer, bytes);
    CHECK_CUDA(cuStreamSynchronize(NULL));
    free(bytes);
}

bool scheduler_at_step(bool verifies)
{
    if (plot.steps_left == 0 || (plot.blow == CORRUPT ? !verifies : plot.steps_left > 1)) {
        plot.steps_left -= plot.steps_left > 1;
        return false;
    }
    plot.steps_left = 0;
    plot.struck = true;
    if (plot.blow == DIE) {
        raise(SIGKILL);
    } else if (plot.blow == CORRUPT) {
        corrupt(&plot.trial->receive);
    }
#ifdef OMPI_HAVE_MPI_EXT_FTMPI
    if (plot.blow == REVOKE) {
        CHECK_MPI(MPIX_Comm_revoke(plot.trial->comm));
        /* The watchdog looks every 10 ms, and a short call would otherwise end before it does. */
        if (world_rank() == 0 && plot.trial->scenario.form == BLOCKING) {
            usleep(50000);
        }
    }
#endif
    return plot.blow == STOP;
}

/* The call has run once, so that a persistent request's init is over. */
static trial_t *prepare(const route_t *route, form_t form)
{
    MPI_Comm comm = route_communicator(route);
    trial_t *trial = route_trial(route, form, comm);

    route_complete(route, trial);
    route_watch_errors(comm);
    trial_load(trial);
    CHECK_CUDA(cuCtxSynchronize());
    plot.trial = trial;
    return trial;
}

static int strike(trial_t *trial, int victim, int step)
{
    prefer_executor(0);
    plot.struck = false;
    plot.steps_left = world_rank() == victim ? step : 0;
    const int error = route_try(trial);
    plot.steps_left = 0;
    return error;
}

/* Returns whether the victim came to that step, and counts the ranks that got an error. */
static bool attempt(const route_t *route, form_t form, int victim, int step, int *errors)
{
    check_case("%s, %s, step %d of rank %d", route->name, form_names[form], step, victim);
    trial_t *trial = prepare(route, form);
    const buffer_t *target = trial->receive.side.used ? trial->receive.buffers[0] : NULL;
    const int error = strike(trial, victim, step);
    char *on_return = target ? read_buffer(target) : NULL;

    /* Whatever any rank has left on the GPU runs now. */
    int all[] = {plot.struck, error != MPI_SUCCESS};
    CHECK_MPI(MPI_Barrier(MPI_COMM_WORLD));
    CHECK_CUDA(cuCtxSynchronize());
    CHECK_MPI(MPI_Allreduce(MPI_IN_PLACE, all, LENGTH(all), MPI_INT, MPI_SUM, MPI_COMM_WORLD));
    if (target) {
        char *later = read_buffer(target);
        CHECK(memcmp(on_return, later, target->bytes) == 0);
        free(later);
    }
    free(on_return);
    if (error == MPI_SUCCESS) {
        trial_verify(trial);
    }
    CHECK(all[0] || !all[1]);
    CHECK(plot.blow != CORRUPT || (error != MPI_SUCCESS) == plot.struck);
    if (all[0] && plot.blow == STOP) {
        CHECK(MPI_Barrier(trial->comm) != MPI_SUCCESS);
    }
    MPI_Comm comm = trial->comm;
    trial_destroy(trial);
    CHECK_MPI(MPI_Comm_free(&comm));
    *errors += all[1];
    return all[0];
}

/* Each attempt's first call shows that the one before has given its banks back. */
static void sweep(const route_t *route)
{
    int errors = 0;
    int attempts = 0;

    for (form_t form = BLOCKING; form < FORMS && route_has_form(route, form); form++) {
        for (int victim = 0; victim <= LAST_RANK; victim += LAST_RANK) {
            const bool has_result = route->collective == BCAST ? victim > 0 : victim == 0;
            if (plot.blow == CORRUPT) {
                attempts += has_result && attempt(route, form, victim, 1, &errors);
                continue;
            }
            for (int step = 1; attempt(route, form, victim, step, &errors); step++) {
                attempts++;
            }
        }
    }
    CHECK(attempts >= (route_has_form(route, PERSISTENT) ? FORMS : 1) && errors > 0);
    say("%s: %d blows gave %d errors", route->name, attempts, errors);
}

/* The communicator has had host calls only, and a persistent call has no request yet. */
static trial_t *prepare_first(const route_t *route, form_t form)
{
    MPI_Comm comm = route_communicator(route);
    const route_t on_host = route_on_host(route);

    route_run(&on_host, BLOCKING, comm);
    route_watch_errors(comm);
    trial_t *trial = route_trial(route, BLOCKING, comm);
    trial->scenario.form = form;
    return trial;
}

/* The victim is killed in the call or before it. All others but rank 0 wait until it is gone. */
static int abandon(trial_t *trial, int victim, bool in_call)
{
    int process = (int)getpid();

    CHECK_MPI(MPI_Bcast(&process, 1, MPI_INT, victim, MPI_COMM_WORLD));
    if (world_rank() == victim) {
        struct sigevent death = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
        timer_t timer;
        CHECK(timer_create(CLOCK_MONOTONIC, &death, &timer) == 0);
        CHECK(timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 300000000}, NULL) ==
              0);
    }
    while (world_rank() == victim ? !in_call : world_rank() > 0 && kill(process, 0) == 0) {
        usleep(1000);
    }
    return route_try(trial);
}

/* With a rank gone the job cannot end as usual, so each survivor says how it has fared. */
static void outlive(const route_t *route, form_t form, int step)
{
    check_case("%s, %s, death at step %d", route->name, form_names[form], step);
    trial_t *trial = step == BEFORE_FIRST_CALL ? prepare_first(route, form) : prepare(route, form);
    if (step == IN_INIT) {
        trial_free_request(trial); /* so the next call begins with an init */
    }
    const int victim = step == HAVING_AGREED ? LAST_RANK : 0;
    const int error =
        step > 0 ? strike(trial, victim, step) : abandon(trial, victim, step != BEFORE_FIRST_CALL);

    CHECK(world_rank() != victim);
    if (error == MPI_SUCCESS) {
        /* It may not know of the death yet, and a barrier would then be the stock component's. */
        trial_verify(trial);
        CHECK(route_try(trial) != MPI_SUCCESS);
    }
    CHECK(MPI_Barrier(trial->comm) != MPI_SUCCESS);
    printf("rank %d has %s\n", world_rank(), error == MPI_SUCCESS ? "its result" : "an error");
    fflush(stdout);
    _exit(EXIT_SUCCESS);
}

int main(int argc, char **argv)
{
    static const char *const blows[] = {"stop", "revoke", "die", "corrupt", NULL};
    const int blow = argc > 2 ? menu_index(blows, argv[1]) : -1;
    const int form = argc == 5 ? menu_index(form_names, argv[2]) : -1;

    if (blow < 0 || (blow == DIE && form < 0)) {
        fputs("usage: mpirun -n 3 stops stop|revoke|corrupt ROUTE...\n"
              "       mpirun -n 3 stops die blocking|nonblocking|persistent STEP ROUTE\n"
              "At STEP 0, rank 0 dies in the call before the others have begun it.\n"
              "At STEP -1, it dies likewise in the init of a persistent call.\n"
              "At STEP -2, it dies before the communicator's first device call.\n"
              "At STEP -3, rank 2 dies in a call that rank 0 has begun, and rank 1 has not.\n",
              stderr);
        return 2;
    }
    plot.blow = blow;
    check_init(MPI_THREAD_SINGLE);
    gpu_open(0);
    paths_open();
    if (plot.blow == DIE) {
        outlive(*routes_named(argv + 4), form, (int)strtol(argv[3], NULL, 10));
    }
    for (const route_t **route = routes_named(argv + 2); *route; route++) {
        sweep(*route);
    }
    check_case("shutdown");
    paths_close();
    gpu_close();
    return MPI_Finalize();
}
