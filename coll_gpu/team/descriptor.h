/*
 * What ranks write to each other in shared memory.
 *
 * Every shared word holds a sequence that names the call, and often the round, that it belongs to.
 * So nothing is reset between calls, and a word left by an earlier call is simply not the one
 * awaited.
 */
#ifndef COLL_GPU_DESCRIPTOR_H
#define COLL_GPU_DESCRIPTOR_H

#include "coll_gpu/call/error.h"
#include "coll_gpu/memory/heap.h"
#include "coll_gpu/memory/ipc.h"

#include <stdatomic.h>

/* From the top: a set bit, 39 bits of the call's number, 16 of the round, and 8 of a note. */
typedef _Atomic uint64_t coll_gpu_flag_t;
#define COLL_GPU_FLAG_NOTE UINT64_C(0xff) /* a reason or a count */

/* The attributes of one rank from which all ranks choose the same path. */
typedef struct coll_gpu_attributes {
    coll_gpu_signature_t signature;
    uint8_t reason; /* a reason for all to stage */
    bool has_gpu;   /* it has device memory, and so may execute */
    bool under_mps;
    bool exposed;                          /* a side of it has bytes and is not banked */
    uint8_t banked_blocks[COLL_GPU_SIDES]; /* all of a side that peers cannot reach, or else 0 */
    uint8_t refusal;                       /* a reason, if this communicator has met one */
    uint8_t why_banked;                    /* a reason, if a side is banked */
    uint64_t largest_block;
    uint32_t item_bytes; /* of a datatype that the host reduces */
    uint32_t wanted_mib; /* that it would have its peers keep mapped */
    uint64_t gpu;        /* equal for ranks on one GPU */
    uint8_t allocator;
    bool suits_cpu : 1;       /* the CPU had better copy its managed buffers, if ranks take turns */
    bool exports_tables : 1;  /* of the irregular datatypes on its sides that are not banked */
    bool banks_irregular : 1; /* a side that is banked has such a datatype */
    bool lacked_banks : 1;    /* as the team has it */
    bool sole_call : 1;       /* no other call of its process can run before this one has ended */
    bool has_new_exports : 1; /* since the team's last call */
    /* For a concurrent kernel, or 0 if it can have none; and the most ranks seen on its GPU. */
    uint8_t multiprocessors, sharers;
} coll_gpu_attributes_t;

static inline bool coll_gpu_needs_bank(const coll_gpu_attributes_t *rank)
{
    return rank->banked_blocks[COLL_GPU_SOURCE] + rank->banked_blocks[COLL_GPU_TARGET] > 0;
}

/* The lowest rank with device memory on the same GPU as this one, which has some. */
static inline int coll_gpu_first_on_gpu(const coll_gpu_attributes_t *const *attributes, int rank)
{
    int first = 0;

    while (first < rank &&
           (!attributes[first]->has_gpu || attributes[first]->gpu != attributes[rank]->gpu)) {
        first++;
    }
    return first;
}

static inline int coll_gpu_ranks_on_gpu(const coll_gpu_attributes_t *const *attributes, int size,
                                        int rank)
{
    int ranks = 0;

    for (int other = 0; other < size; other++) {
        ranks += attributes[other]->has_gpu && attributes[other]->gpu == attributes[rank]->gpu;
    }
    return ranks;
}

/* One rank's part of a slot. Only that rank, or its kernel, writes it. Its layout follows it. */
typedef struct coll_gpu_descriptor {
    /* Released after the attributes, the exports, the segment's name and the layout. */
    COLL_GPU_OWN_LINE coll_gpu_flag_t posted;
    coll_gpu_attributes_t attributes;
    int64_t arrived_at;

    /* Released when kernels may touch the rank's memory; after these three, in round 0. */
    COLL_GPU_OWN_LINE coll_gpu_flag_t ready;
    int64_t ready_at;
    uint8_t priority; /* in the election */
    bool gives_way;   /* to a rank that comes late */
    /* Marked once it awaits no default stream. It orders nothing. */
    coll_gpu_flag_t drained;
    /* Released by the rank's own copy between its buffers and its bank. */
    coll_gpu_flag_t copied;
    /* Released by its concurrent kernels in turn, so that each stays until all have seen it. */
    coll_gpu_flag_t ended[2];
    uint64_t epoch; /* of its channel, which it posts as its `bank` */

    COLL_GPU_OWN_LINE coll_gpu_export_t tables;
    COLL_GPU_OWN_LINE coll_gpu_export_t exported[COLL_GPU_SIDES];
    coll_gpu_export_t bank;
    coll_gpu_heap_name_t segment; /* the first rank's, in an init: the request's own */
} coll_gpu_descriptor_t;

/* One executor's part of a call. */
typedef struct coll_gpu_partition {
    /* Taken by compare-and-swap. It orders nothing: the winner has acquired every `ready`. */
    COLL_GPU_OWN_LINE coll_gpu_flag_t claimed;
    /* Its executor can no longer refuse. No executor writes a byte before all say so. */
    coll_gpu_flag_t mapped;

    /* In a pairwise call each receiver has a partition, which is `done` when it has been served. */
    coll_gpu_flag_t declined; /* by the root, which cannot write to it, with the reason */
    coll_gpu_flag_t asks;     /* for a message, with the reason; `done` says that it is sent */
    /* While it lends its data: 1, and 1 for each borrower, which releases its reads with it. */
    coll_gpu_flag_t loans;

    /* Released, by the kernel as a rule, after the round's last write and after the policy. */
    COLL_GPU_OWN_LINE coll_gpu_flag_t done;
    /* Relaxed, as `done` orders it: the policy, and whether the ranks must await `evicted` too. */
    _Atomic uint32_t note;
    /* Released after the executor has closed its mappings. */
    coll_gpu_flag_t evicted;
    int error; /* across nodes: the leader's, before its `done` */
} coll_gpu_partition_t;

/* A slot serves one call. A partition for each rank follows it, then their descriptors. */
typedef struct coll_gpu_slot_header {
    /* The first reason given, by a rank without which no kernel of the round can have started. */
    COLL_GPU_OWN_LINE coll_gpu_flag_t reason;
    /* Counts the ranks that hold their bank. Each releases its descriptor's `bank` with it. */
    COLL_GPU_OWN_LINE coll_gpu_flag_t holders;
} coll_gpu_slot_header_t;

/* Where one rank is in a ring's sequence of calls. Only that rank writes it. */
typedef struct coll_gpu_cursor {
    /* One past the latest call that it opted out of. Released after it has posted earlier ones. */
    COLL_GPU_OWN_LINE _Atomic uint64_t opted_out;
    /* Its earliest call that may still use a slot. Released after its use of the earlier slots. */
    COLL_GPU_OWN_LINE _Atomic uint64_t released;
} coll_gpu_cursor_t;

static inline coll_gpu_buffer_layout_t *
coll_gpu_descriptor_layout(coll_gpu_descriptor_t *descriptor)
{
    return (coll_gpu_buffer_layout_t *)(descriptor + 1);
}

#endif
