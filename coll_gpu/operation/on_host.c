/*
 * The arithmetic of large_extra_topo: each rank's CPU reduces its slice of the host banks.
 */
#include "coll_gpu/operation/operation.h"

#include <string.h>

/* The running total of a piece stays in the CPU's cache. */
#define PIECE_BYTES 65536

static char *at(const coll_gpu_operand_t *operand, uint64_t offset)
{
    return (char *)(uintptr_t)(operand->address + operand->skip + offset);
}

/* MPI's ops write to their right operand, so the total moves from each source to the next. */
void coll_gpu_reduce_on_host(const coll_gpu_operation_t *op, const coll_gpu_transfer_t *transfer)
{
    uint64_t item = op->run.terms.unit;
    uint64_t piece = coll_gpu_round_up(PIECE_BYTES, item);

    for (uint64_t offset = 0; offset < transfer->bytes; offset += piece) {
        uint64_t bytes = coll_gpu_min(piece, transfer->bytes - offset);

        for (int i = 1; i < transfer->sources; i++) {
            coll_gpu_services.reduce(op->call.op, at(&transfer->source[i - 1], offset),
                                     at(&transfer->source[i], offset), (int)(bytes / item),
                                     op->call.buffer[COLL_GPU_RECV].type);
        }
        for (int i = 0; i < transfer->targets; i++) {
            memcpy(at(&transfer->target[i], offset),
                   at(&transfer->source[transfer->sources - 1], offset), bytes);
        }
    }
}
