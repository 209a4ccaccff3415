/*
 * A probe is one test of a link. An importer writes a pattern into an area on an owner's GPU, and
 * the owner's reaper looks whether it has come: a write that went astray might still read back well
 * across the link. The two talk through the owner's export table, so the owner need not be in MPI.
 *
 *     FREE -> CLAIMED -> WANTS_AREA -> ANSWERED -> WANTS_CHECK -> ANSWERED
 *     any but the first -> CLOSED -> FREE
 *
 * The reaper writes ANSWERED and FREE, and the importer the rest. So a probe that an importer
 * has given up on serves no other while the reaper is still answering it.
 */
#ifndef COLL_GPU_PROBE_H
#define COLL_GPU_PROBE_H

#include "coll_gpu/device/link.h"
#include "coll_gpu/memory/exports.h"

#define COLL_GPU_PROBES 32 /* at once, on one owner */
#define COLL_GPU_PROBE_BYTES 65536

struct coll_gpu_probe {
    /* Sequentially consistent. A wish releases the next two fields, and an answer the rest. */
    _Atomic uint32_t state;
    uint64_t gpu;
    uint64_t seed; /* of the pattern */

    coll_gpu_status_t status;
    coll_gpu_export_t area;
    uint64_t address; /* of this probe's part of that */
    coll_gpu_bus_id_t bus_id;
    bool has_come; /* the pattern, after the check */
};

/* The importer's side. Each waits for the owner, and gives up with IN_PROGRESS if that is silent.
 */

/* Has the owner set an area aside on that GPU. If that is done, the probe must be closed. */
coll_gpu_status_t coll_gpu_probe_open(coll_gpu_exports_t *table, uint64_t gpu,
                                      coll_gpu_probe_t **opened);
/* Has it set `has_come`. */
coll_gpu_status_t coll_gpu_probe_check(coll_gpu_exports_t *table, coll_gpu_probe_t *probe);
/* No work on the GPU may touch the area any more. */
void coll_gpu_probe_close(coll_gpu_exports_t *table, coll_gpu_probe_t *probe);

/* Of COLL_GPU_PROBE_BYTES. */
void coll_gpu_probe_write_pattern(const coll_gpu_probe_t *probe, uint64_t *words);
bool coll_gpu_probe_is_pattern(const coll_gpu_probe_t *probe, const uint64_t *words);

/* The owner's side: for the reaper, and for the engine once that has stopped. */
void coll_gpu_probe_serve(void);
void coll_gpu_probe_free_areas(void);

#endif
