/*
 * The copies of an irregular datatype's table that kernels read. It has one in each context that
 * has used it, until the datatype is gone. A copy is in device memory while there is room, or else
 * in managed memory. That is as quick, and the driver moves it out if the application needs the
 * room, but peers cannot map it. Callers hold the engine's lock.
 */
#ifndef COLL_GPU_TABLE_H
#define COLL_GPU_TABLE_H

#include "coll_gpu/device/context.h"

/* Sets its `device_runs` to a complete copy in the context, which is current. */
coll_gpu_status_t coll_gpu_table_upload(coll_gpu_table_t *table, coll_gpu_context_t *context);

/* Where its copy is in the context's one allocation of device memory; or 0 if it has none there. */
uint64_t coll_gpu_table_on_device(const coll_gpu_table_t *table, const coll_gpu_context_t *context);

/* No kernel is reading it. Its room serves other tables. */
void coll_gpu_table_evict(coll_gpu_table_t *table);

/* Makes the room for tables ahead of the first. The context is current. */
void coll_gpu_table_reserve(coll_gpu_context_t *context);

/* Destroys a layout whose datatype is gone, as soon as its table has no holds. */
void coll_gpu_table_retire(coll_gpu_layout_t *layout);
void coll_gpu_table_let_go(coll_gpu_table_t *table);

void coll_gpu_table_free_all(void);

#endif
