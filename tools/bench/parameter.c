#include "parameter.h"

#include "fail.h"

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NAMES_FOLLOW "One of: "

enum {
    MAX_HELP = 4096
};

/* MPI_T's errors go to no error handler. */
static void check(int error, const char *doing, const char *name)
{
    if (error != MPI_SUCCESS) {
        bench_fail(BENCH_EXIT_FAILED, "cannot %s %s: MPI_T error %d", doing, name, error);
    }
}

void bench_parameters_open(void)
{
    int provided;
    check(MPI_T_init_thread(MPI_THREAD_SINGLE, &provided), "start", "the tool interface");
}

void bench_parameters_close(void)
{
    MPI_T_finalize();
}

static void read_initial(bench_parameter_t *parameter)
{
    MPI_T_cvar_handle handle;
    int length;
    check(MPI_T_cvar_handle_alloc(parameter->index, NULL, &handle, &length), "open",
          parameter->name);
    char *value = bench_calloc((size_t)length + 1, 1);
    check(MPI_T_cvar_read(handle, value), "read", parameter->name);
    MPI_T_cvar_handle_free(&handle);
    if (snprintf(parameter->initial, BENCH_MAX_VALUE, "%s", value) >= BENCH_MAX_VALUE) {
        bench_fail(BENCH_EXIT_USAGE, "%s is longer than %d characters", parameter->name,
                   BENCH_MAX_VALUE - 1);
    }
    free(value);
}

static void read_names(bench_parameter_t *parameter)
{
    char help[MAX_HELP] = "";
    int length = sizeof help, verbosity, binding, scope;
    MPI_Datatype type;
    MPI_T_enum values;
    check(MPI_T_cvar_get_info(parameter->index, NULL, NULL, &verbosity, &type, &values, help,
                              &length, &binding, &scope),
          "describe", parameter->name);
    char *rest = strstr(help, NAMES_FOLLOW);
    rest = rest ? rest + strlen(NAMES_FOLLOW) : NULL;
    for (const char *name; (name = strsep(&rest, ", ."));) {
        if (*name && strcmp(name, "auto") != 0 && parameter->name_count < BENCH_MAX_NAMES) {
            snprintf(parameter->names[parameter->name_count++], BENCH_MAX_NAME, "%s", name);
        }
    }
}

static bool find(const char *collective, const char *name, bench_parameter_t *parameter)
{
    snprintf(parameter->name, sizeof parameter->name, "coll_gpu_%s%s%s", collective,
             *collective ? "_" : "", name);
    return MPI_T_cvar_get_index(parameter->name, &parameter->index) == MPI_SUCCESS;
}

bool bench_parameter_find(bench_collective_t collective, const char *name,
                          bench_parameter_t *parameter)
{
    *parameter = (bench_parameter_t){0};
    if (!find(bench_shapes[collective].name, name, parameter) && !find("", name, parameter)) {
        return false;
    }
    read_initial(parameter);
    read_names(parameter);
    return true;
}

void bench_parameter_write(const bench_parameter_t *parameter, const char *value)
{
    MPI_T_cvar_handle handle;
    int length;
    check(MPI_T_cvar_handle_alloc(parameter->index, NULL, &handle, &length), "open",
          parameter->name);
    check(MPI_T_cvar_write(handle, value), "write", parameter->name);
    MPI_T_cvar_handle_free(&handle);
}

/* Its parameters can exist while another component outranks it, but then it counts no call. */
static bool component_counts_a_call(void)
{
    static const char name[] = "coll_gpu_calls_host";
    int index, count, probe = 0;
    unsigned long long before = 0, after = 0;
    MPI_T_pvar_session session;
    MPI_T_pvar_handle handle;
    check(MPI_T_pvar_session_create(&session), "open", name);
    if (MPI_T_pvar_get_index(name, MPI_T_PVAR_CLASS_COUNTER, &index) == MPI_SUCCESS &&
        MPI_T_pvar_handle_alloc(session, index, NULL, &handle, &count) == MPI_SUCCESS) {
        check(MPI_T_pvar_read(session, handle, &before), "read", name);
        MPI_Allreduce(MPI_IN_PLACE, &probe, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        check(MPI_T_pvar_read(session, handle, &after), "read", name);
    }
    MPI_T_pvar_session_free(&session);
    return after > before;
}

void bench_require_component(void)
{
    if (!component_counts_a_call()) {
        bench_fail(BENCH_EXIT_USAGE,
                   "coll/gpu is not active. Give mpirun \"--mca coll gpu\", and "
                   "see that \"ompi_info --param coll gpu\" finds the component.");
    }
}
