/* What tests ask of the job as a whole. For the main thread. */
#ifndef TESTS_JOB_H
#define TESTS_JOB_H

#include <mpi.h>

/* These three are collective over MPI_COMM_WORLD. */
MPI_Comm duplicate_world(void);
long world_total(long value);
long world_most(long value);

/* A duplicate with this value of coll_gpu_stream, or with no such key for NULL. */
MPI_Comm comm_with_key(MPI_Comm parent, const char *value);
/* Its coll_gpu_stream_mode, or "". The text lasts until the next call. */
const char *comm_mode(MPI_Comm comm);

/* Prints a line on rank 0, at once. */
void say(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
