/*
 * Messages about a call that has gone wrong. Any thread may make them.
 */
#ifndef COLL_GPU_ERROR_H
#define COLL_GPU_ERROR_H

#include "coll_gpu/call/call.h"
#include "coll_gpu/reason.h"
#include "coll_gpu/status.h"

#include <string.h>

/* What all ranks must pass alike. */
typedef struct coll_gpu_signature {
    int32_t root;
    uint8_t collective;
    uint8_t element;
    uint8_t op;
    uint8_t form : 4;
    uint8_t schedule : 4;
} coll_gpu_signature_t;

_Static_assert(sizeof(coll_gpu_signature_t) == sizeof(uint64_t), "it is compared as one word");

static inline coll_gpu_signature_t coll_gpu_signature_of(const coll_gpu_call_t *call,
                                                         coll_gpu_schedule_t schedule)
{
    return (coll_gpu_signature_t){
        call->root,          call->collective->id, call->arithmetic.element,
        call->arithmetic.op, call->form,           schedule};
}

static inline uint64_t coll_gpu_signature_word(coll_gpu_signature_t signature)
{
    uint64_t word = 0;

    memcpy(&word, &signature, sizeof word);
    return word;
}

/* Of a reason that is an error, or of none. */
int coll_gpu_error_of(coll_gpu_reason_t failure);

/* If a function of device/ has just gone wrong, says so and returns COLL_GPU_DEVICE_FAILED. */
coll_gpu_reason_t coll_gpu_check_device(coll_gpu_comm_t *comm, const coll_gpu_call_t *call,
                                        const char *doing, coll_gpu_status_t status);

void coll_gpu_log_call_error(coll_gpu_comm_t *comm, const coll_gpu_call_t *call, const char *format,
                             ...) __attribute__((format(printf, 3, 4)));

/* Names the first thing, but for the schedule, that the rank passes otherwise. False if none. */
bool coll_gpu_explain_difference(coll_gpu_comm_t *comm, const coll_gpu_call_t *call, int rank,
                                 coll_gpu_signature_t theirs);

#endif
