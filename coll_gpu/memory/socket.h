/*
 * The driver shares virtual memory only as files, and only a Unix socket carries those. So a
 * process that exports a span listens on one, which has the name of its export table, in the
 * abstract namespace. An importer connects and names the span, and the owner's reaper sends a file
 * for each piece. Each side hangs up on a process of another user.
 */
#ifndef COLL_GPU_SOCKET_H
#define COLL_GPU_SOCKET_H

#include "coll_gpu/memory/exports.h"

/* Unless it is listening. The caller holds the engine's lock. */
bool coll_gpu_socket_listen(uint64_t name);
/* Once the reaper has stopped. */
void coll_gpu_socket_close(void);
/* For the reaper: answers the importers that are waiting. */
void coll_gpu_socket_serve(void);

/* Maps a peer's span for the device. It fails if the peer is silent for so many milliseconds. */
coll_gpu_status_t coll_gpu_socket_import(coll_gpu_exports_t *table,
                                         const coll_gpu_export_t *exported, int device,
                                         int patience, uint64_t *base);

#endif
