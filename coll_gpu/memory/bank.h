/*
 * A bank is device memory that peers can map, for buffers that they cannot. The process has one in
 * each context, made at first use, and one operation holds it at a time. Callers hold the engine's
 * lock.
 */
#ifndef COLL_GPU_BANK_H
#define COLL_GPU_BANK_H

#include "coll_gpu/memory/ipc.h"
#include "coll_gpu/reason.h"

typedef struct coll_gpu_bank {
    struct coll_gpu_bank *next;
    coll_gpu_context_t *context;
    coll_gpu_export_t exported;
    struct coll_gpu_seat *holder;
} coll_gpu_bank_t;

/* The context is current. */
coll_gpu_reason_t coll_gpu_bank_find(coll_gpu_context_t *context, coll_gpu_bank_t **bank);

void coll_gpu_bank_free_all(void);

#endif
