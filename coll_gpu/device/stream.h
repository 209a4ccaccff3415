/*
 * Events, and plain work on a context's streams. Callers hold the engine's lock and have the
 * context current.
 */
#ifndef COLL_GPU_STREAM_H
#define COLL_GPU_STREAM_H

#include "coll_gpu/device/context.h"

/* Makes the event if it is NULL. After a failure it is NULL, so it cannot pass for one reached. */
coll_gpu_status_t coll_gpu_event_record(coll_gpu_context_t *context, coll_gpu_stream_t stream,
                                        coll_gpu_event_t *event);
coll_gpu_status_t coll_gpu_event_query(coll_gpu_event_t event);
/* Leaves it NULL, and is harmless if it was. */
void coll_gpu_event_release(coll_gpu_context_t *context, coll_gpu_event_t *event);

coll_gpu_status_t coll_gpu_stream_query(coll_gpu_stream_t stream);
coll_gpu_status_t coll_gpu_stream_synchronize(coll_gpu_stream_t stream);
coll_gpu_status_t coll_gpu_stream_await(coll_gpu_stream_t stream, coll_gpu_event_t event);
/* Between any kinds of memory. It returns early only if neither is pageable. */
coll_gpu_status_t coll_gpu_stream_copy(coll_gpu_stream_t stream, uint64_t to, uint64_t from,
                                       size_t bytes);

#endif
