/*
 * What the conjugate-gradient solver and the FFT share: starting CUDA and MPI, options, errors and
 * the clock. It is plain MPI and CUDA, and all work is on one stream.
 */
#ifndef EXAMPLE_H
#define EXAMPLE_H

#include <cuda.h>
#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>

/* `--NAME N`, a whole number from 1 to `most`, or else `--NAME TEXT`. */
typedef struct option_spec {
    const char *name;
    const char *about;
    int *value; /* holds the default */
    int most;
    const char **text; /* in place of `value` */
} option_spec_t;

extern int rank;
extern int ranks;
extern CUstream stream; /* the default stream, unless the program makes one */

/* `options` ends with a null name. A bad command line ends the program with status 2. */
void start(const char *name, const option_spec_t *options, int argc, char **argv);

/* For a mistake that all ranks find alike: rank 0 prints it, and all exit with status 2. */
_Noreturn void refuse(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* For a failure of this rank alone: ends the job. */
_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

void check(CUresult result);

/* Both give zeroed memory. */
void *host_alloc(size_t bytes);
void *device_alloc(size_t bytes);

/* Of a number on the host, over all ranks. */
double global_sum(double value);

void start_clock(void);
void stop_clock(void);

/*
 * Around a collective. Plain MPI knows nothing of streams, so entering waits for this rank's
 * kernels. A stream-ordered call is not entered, and its time is not counted.
 */
void enter_collective(void);
void leave_collective(void);

/* Prints the times and the verdict, ends MPI, and returns the exit status. */
int finish(bool right);

#endif
