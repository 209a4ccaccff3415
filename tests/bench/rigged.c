/*
 * Linked into a copy of the tuner: a clock on which a broadcast costs what its communicator's
 * settings say, so that the right outcome of a sweep is known. The calls themselves are real.
 */
#include "tools/bench/parameter.h"

#include <mpi.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_COMMS = 64
};

typedef struct settings {
    bench_parameter_t strategy, algorithm, small_max;
} settings_t;

static settings_t made_under[MAX_COMMS]; /* by Fortran handle */
static double now;

double __wrap_bench_now(void);
double __wrap_bench_now(void)
{
    return now += 1e-6;
}

int MPI_Comm_dup(MPI_Comm comm, MPI_Comm *copy)
{
    int error = PMPI_Comm_dup(comm, copy);
    settings_t *settings = &made_under[MPI_Comm_c2f(*copy) % MAX_COMMS];
    bench_parameter_find(BENCH_BCAST, "copy_strategy", &settings->strategy);
    bench_parameter_find(BENCH_BCAST, "algorithm", &settings->algorithm);
    bench_parameter_find(BENCH_BCAST, "small_max", &settings->small_max);
    return error;
}

static bool names(const bench_parameter_t *parameter, bool large, const char *name)
{
    const char *comma = strchr(parameter->initial, ',');
    const char *text = large && comma ? comma + 1 : parameter->initial;
    return strcspn(text, ",") == strlen(name) && strncmp(text, name, strlen(name)) == 0;
}

static double cost(const settings_t *settings, long bytes)
{
    bool large = bytes > strtol(settings->small_max.initial, NULL, 10);
    double seconds = !large && bytes > 1024 ? 4 : large && bytes <= 1024 ? 8 : 1;
    seconds *= names(&settings->strategy, large, "dummy") ? 0.1 : 1;
    seconds *= names(&settings->strategy, large, "split_duplicated_all") ? 0.1 : 1;
    seconds *= large && names(&settings->strategy, large, "single_elected") ? 0.5 : 1;
    seconds *= names(&settings->algorithm, large, "small_sequential") ? 0.8 : 1;
    seconds *= names(&settings->algorithm, large, "large_unknown") ? 0.995 : 1;
    return seconds * 1e-3;
}

/* With RIGGED_WRONG set to a strategy, that one leaves a float out. */
int MPI_Bcast(void *buffer, int count, MPI_Datatype type, int root, MPI_Comm comm)
{
    if (comm != MPI_COMM_WORLD) {
        const settings_t *settings = &made_under[MPI_Comm_c2f(comm) % MAX_COMMS];
        const char *wrong = getenv("RIGGED_WRONG");
        now += cost(settings, count * (long)sizeof(float));
        count -= wrong && names(&settings->strategy, false, wrong);
    }
    return PMPI_Bcast(buffer, count, type, root, comm);
}
