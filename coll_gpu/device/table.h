/*
 * The copy of an irregular datatype's table that kernels read. A table is in one context at a time:
 * in device memory while there is room, or else in managed memory. That is as quick, and the driver
 * moves it out if the application needs the room. Callers hold the engine's lock.
 */
#ifndef COLL_GPU_TABLE_H
#define COLL_GPU_TABLE_H

#include "coll_gpu/device/context.h"

/* The context is current. The copy is complete on return, for a kernel on the stream `reader`. */
coll_gpu_status_t coll_gpu_table_upload(coll_gpu_table_t *table, coll_gpu_context_t *context,
                                        CUstream reader);

/* No kernel is reading it. Its room serves other tables. */
void coll_gpu_table_evict(coll_gpu_table_t *table);

/* Makes the room for tables ahead of the first. The context is current. */
void coll_gpu_table_reserve(coll_gpu_context_t *context);

/* Destroys a layout whose datatype is gone, as soon as its table has no holds. */
void coll_gpu_table_retire(coll_gpu_layout_t *layout);
void coll_gpu_table_let_go(coll_gpu_table_t *table);

void coll_gpu_table_free_all(void);

#endif
