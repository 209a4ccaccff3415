/*
 * A task's way through the host: its host copy, and its call of the stock component on that. All
 * but the first are polled.
 */
#ifndef COLL_GPU_STOCK_H
#define COLL_GPU_STOCK_H

#include "coll_gpu/task/task.h"

/* A `reserve` copies pinned buffers too. Without memory it says so, and returns false. */
bool coll_gpu_task_prepare_host_copy(coll_gpu_task_t *task, bool reserve);

/* As coll_gpu_host_copy_transfer, until the copies are done. It goes wrong as device/ does. */
coll_gpu_status_t coll_gpu_task_transfer(coll_gpu_task_t *task, coll_gpu_host_copy_t *host_copy,
                                         int side);

/* The same for the target, which ends a call. */
coll_gpu_status_t coll_gpu_task_copy_out(coll_gpu_task_t *task);

/*
 * A rank that cannot read its device buffers must still take part in a call on the host, or its
 * peers would wait for ever. First it sends a poison message to those that would get its data, and
 * waits until they have it. They cannot end the call without this rank, so their watchdogs find it.
 */
bool coll_gpu_task_send_poison(coll_gpu_task_t *task);

/* A nonblocking call or an init must head its team's queue. Fails behind an aborted one. */
coll_gpu_status_t coll_gpu_task_await_turn(coll_gpu_task_t *task);

/* Fails too if a poison message voids the result. Leaves the queue, unless `another` follows. */
coll_gpu_status_t coll_gpu_task_call_stock(coll_gpu_task_t *task, bool another);

#endif
