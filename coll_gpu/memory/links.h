/*
 * Which memory on other GPUs this process may map. Before its first mapping from a GPU it learns
 * the kind of the link, and passes a pattern across. It refuses a mapping that the link cannot be
 * trusted with, as the driver might, and so the ranks need no agreement of their own on links.
 *
 * Callers hold the engine's lock and have the context current.
 */
#ifndef COLL_GPU_LINKS_H
#define COLL_GPU_LINKS_H

#include "coll_gpu/device/link.h"
#include "coll_gpu/memory/ipc.h"

/*
 * From the context's GPU to the export's. The first time, this waits for the GPU and for the owner;
 * it fails unless it `may_wait`, or if the test cannot be made. It is left in progress if the owner
 * is silent for long. Neither is remembered.
 */
coll_gpu_status_t coll_gpu_links_find(coll_gpu_context_t *context,
                                      const coll_gpu_export_t *exported, bool may_wait,
                                      coll_gpu_link_t *link);

/* Whether any link that this process has tested has corrupted the pattern. */
bool coll_gpu_links_any_is_faulty(void);

/* As coll_gpu_ipc_map, if the link allows. Returns why not. */
coll_gpu_reason_t coll_gpu_links_map(coll_gpu_context_t *context, const coll_gpu_export_t *exported,
                                     unsigned flags, coll_gpu_mapping_t **mapping);

#endif
