/* What a program may do to its contexts, its handles and its process between and during calls. */
#include "life.h"
#include "tests/mpi/flags.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

/* Takes from a trial the buffers that a reset is about to destroy with no free. */
static void abandon_device_buffers(trial_t *trial)
{
    buffer_t **buffers[] = {trial->send.buffers, trial->receive.buffers};
    for (int i = 0; i < LENGTH(buffers); i++) {
        if (*buffers[i] && (*buffers[i])->memory == MEMORY_DEVICE) {
            free(*buffers[i]);
            *buffers[i] = NULL;
        }
    }
}

/* An inactive request outlives the reset. Pool memory does too, so one on that starts again. */
static void reset_under_request(const route_t *route, MPI_Comm comm, bool resets, form_t next)
{
    trial_t *inactive = route_trial(route, PERSISTENT, comm);
    prefer_executor(0);
    route_complete(route, inactive);
    prefer_executor(0);
    route_run(route, BLOCKING, comm);
    if (resets) {
        abandon_device_buffers(inactive);
        gpu_reset();
    }
    for (int executor = 0; executor <= LAST_RANK; executor += LAST_RANK) {
        prefer_executor(executor);
        route_run(route, next, comm);
    }
    if (route->memory == MEMORY_POOL) {
        trial_load(inactive);
        route_complete(route, inactive);
    }
    trial_destroy(inactive);
}

void test_reset(const route_t *route, MPI_Comm comm)
{
    static int turn;
    check_case("%s, with a reset on the executor", route->name);
    reset_under_request(route, comm, world_rank() == 0, turn++ % FORMS);
    check_case("%s, with a reset on a bystander", route->name);
    reset_under_request(route, comm, world_rank() == LAST_RANK, turn++ % FORMS);
    check_case("%s, with a reset on all ranks", route->name);
    reset_under_request(route, comm, true, turn++ % FORMS);
    turn++;
}

/* All ranks move to the next device, if there is one, while a request on the first is in flight. */
void test_other_device(const route_t *route, MPI_Comm comm)
{
    route_run(route, BLOCKING, comm);
    trial_t *behind = route_trial(route, NONBLOCKING, comm);
    const path_counts_t before = paths_read();
    trial_start(behind);
    gpu_switch(1);
    trial_wait(behind);
    route_expect_path(route, NONBLOCKING, &before);
    for (form_t form = BLOCKING; form < FORMS; form++) {
        route_run(route, form, comm);
    }
    gpu_switch(0);
    trial_verify(behind);
    trial_destroy(behind);
    route_run(route, BLOCKING, comm);
}

/* The last rank starts only when the others have done `meanwhile`, so theirs is in flight. */
static void complete_around(const route_t *route, trial_t *trial, void (*meanwhile)(trial_t *trial))
{
    atomic_int *flags = flags_create();
    for (int rank = 0; rank < LAST_RANK && world_rank() == LAST_RANK; rank++) {
        flag_await(&flags[rank], 1);
    }
    const path_counts_t before = paths_read();
    trial_start(trial);
    meanwhile(trial);
    atomic_store(&flags[world_rank()], 1);
    trial_wait(trial);
    route_expect_path(route, trial->scenario.form, &before);
    trial_verify(trial);
    flags_destroy(flags);
}

static void never_called(void *in, void *inout, int *items, MPI_Datatype *type)
{
    (void)in;
    (void)inout;
    (void)items;
    (void)type;
    FAIL("a freed op's memory was used again while a request had it");
}

/* Each handle is made anew, with another meaning, to take the memory of one that is really gone. */
static void free_handles(trial_t *trial)
{
    argument_t *arguments[] = {&trial->send, &trial->receive};
    CHECK_MPI(MPI_Comm_free(&trial->comm));
    if (trial->scenario.op == OP_USER) {
        CHECK_MPI(MPI_Op_free(&trial->op));
        CHECK_MPI(MPI_Op_create(never_called, true, &trial->op));
    }
    for (int i = 0; i < LENGTH(arguments) && trial->scenario.op == OP_NONE; i++) {
        if (arguments[i]->side.used) {
            CHECK_MPI(MPI_Type_free(&arguments[i]->type));
            CHECK_MPI(MPI_Type_vector(3, 1, 5, MPI_CHAR, &arguments[i]->type));
            CHECK_MPI(MPI_Type_commit(&arguments[i]->type));
        }
    }
}

void test_freed_in_flight(const route_t *route, MPI_Comm comm)
{
    for (form_t form = NONBLOCKING; form <= PERSISTENT; form++) {
        /* Made as a blocking one, so that its request gets the types that are to be freed. */
        trial_t *trial = route_trial(route, BLOCKING, route_communicator(route));
        argument_t *arguments[] = {&trial->send, &trial->receive};
        for (int i = 0; i < LENGTH(arguments) && trial->scenario.op == OP_NONE; i++) {
            if (arguments[i]->side.used) {
                CHECK_MPI(MPI_Type_dup(arguments[i]->type, &arguments[i]->type));
            }
        }
        trial->scenario.form = form;
        if (form == PERSISTENT) {
            CHECK_MPI(trial_invoke(trial));
        }
        complete_around(route, trial, free_handles);
        for (int i = 0; i < LENGTH(arguments) && trial->scenario.op == OP_NONE; i++) {
            if (arguments[i]->side.used) {
                CHECK_MPI(MPI_Type_free(&arguments[i]->type));
            }
        }
        trial_destroy(trial);
    }
    route_run(route, BLOCKING, comm);
}

static struct {
    pid_t pid;
    int pipe[2];
} lingerer;

static void expect_success_of(pid_t child)
{
    int status;
    CHECK(child > 0 && waitpid(child, &status, 0) == child);
    CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 0);
}

/* One child runs a program, one runs the exit handlers, and one keeps its copy of our memory. */
static void fork_children(trial_t *trial)
{
    (void)trial;
    pid_t child = fork();
    if (child == 0) {
        execlp("true", "true", (char *)NULL);
        _exit(EXIT_FAILURE);
    }
    expect_success_of(child);

    child = fork();
    if (child == 0) {
        exit(EXIT_SUCCESS);
    }
    expect_success_of(child);

    CHECK(pipe(lingerer.pipe) == 0);
    lingerer.pid = fork();
    if (lingerer.pid == 0) {
        char byte;
        _exit(close(lingerer.pipe[1]) != 0 || read(lingerer.pipe[0], &byte, 1) != 0);
    }
}

void test_fork(const route_t *route, MPI_Comm comm)
{
    route_run(route, BLOCKING, comm);
    trial_t *trial = route_trial(route, NONBLOCKING, comm);
    complete_around(route, trial, fork_children);
    trial_destroy(trial);
    route_run(route, BLOCKING, comm);
    CHECK(close(lingerer.pipe[0]) == 0 && close(lingerer.pipe[1]) == 0);
    expect_success_of(lingerer.pid);
    route_run(route, PERSISTENT, comm);
}
