/*
 * The program's own kernel, which ends only when the test releases it. Whatever waits for it
 * meanwhile waits until its time limit, and the test then fails. A process has one spinner, which
 * any one thread at a time may use.
 */
#ifndef TESTS_SPINNER_H
#define TESTS_SPINNER_H

#include <cuda.h>

typedef enum stream_kind {
    STREAM_NON_BLOCKING,
    STREAM_ORDINARY,
    STREAM_PER_THREAD,
    STREAM_LEGACY,
    STREAM_KINDS
} stream_kind_t;

/* These two need the context current. */
void spinner_open(void);
void spinner_close(void);

CUstream spinner_stream(stream_kind_t kind);

/* Queues the kernel. */
void spinner_launch(stream_kind_t kind);
/* The same, and waits until it runs. */
void spinner_start(stream_kind_t kind);
/* Lets the kernel end. A signal handler may call this. */
void spinner_release(void);
/* Releases the kernel, waits for the context, and fails unless the kernel ran to its release. */
void spinner_stop(void);

/* Queues another kernel, which ends by itself after this time. */
void spinner_delay(stream_kind_t kind, unsigned milliseconds);
/* The same on the non-blocking stream, with as many threads as the GPU holds. */
void spinner_fill_gpu(unsigned milliseconds);

#endif
