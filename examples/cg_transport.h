/*
 * How the conjugate-gradient solver's ranks communicate. They stand in a line. Every call is
 * collective, on device memory, and comes after the work on `stream` and before what follows there.
 */
#ifndef CG_TRANSPORT_H
#define CG_TRANSPORT_H

#include <stdbool.h>

typedef struct transport {
    /* Fills a vector's ghost planes from the ranks below and above. An end of the line has none. */
    void (*exchange_faces)(double *vector, int plane, int planes);
    void (*sum_over_ranks)(double *scalar);
    void (*close)(void);
    bool enqueues; /* its calls return at once, and a graph can capture them */
} transport_t;

/* Unless `ordered`, it is plain MPI, and the host waits for the stream before each call. */
transport_t open_mpi(bool ordered);
transport_t open_nccl(const char *library);

#endif
