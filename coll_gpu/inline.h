/*
 * The algorithm `inline`: a short blocking call on host memory, through the mailbox. It stands in
 * for the stock collective, for host buffers and staged ones alike, and so wins back the time that
 * asking the driver about a buffer takes. Callers do not hold the engine's lock.
 */
#ifndef COLL_GPU_INLINE_H
#define COLL_GPU_INLINE_H

#include "coll_gpu/call/call.h"
#include "coll_gpu/meeting/mailbox.h"
#include "coll_gpu/settings.h"

#define COLL_GPU_INLINE_NAME "inline"

/* The same answer on all ranks, once the communicator is set up. `block` is a block's bytes. */
bool coll_gpu_inline_serves(const coll_gpu_mailbox_t *mailbox, const coll_gpu_settings_t *settings,
                            const coll_gpu_call_t *call, uint64_t block);

/* Drives progress while it waits. Returns an MPI error code. */
int coll_gpu_inline_run(coll_gpu_comm_t *comm, coll_gpu_mailbox_t *mailbox,
                        const coll_gpu_call_t *call, uint64_t block);

#endif
