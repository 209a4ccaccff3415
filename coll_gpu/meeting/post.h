/*
 * What ranks write to each other in shared memory.
 *
 * Every shared word holds a stamp that names the call, and often the round, that it belongs to. So
 * nothing is reset between calls, and a word left by an earlier call is simply not the one awaited.
 */
#ifndef COLL_GPU_POST_H
#define COLL_GPU_POST_H

#include "coll_gpu/call/complaint.h"
#include "coll_gpu/memory/heap.h"
#include "coll_gpu/memory/ipc.h"
#include "coll_gpu/plan/party.h"
#include "coll_gpu/util.h"

#include <stdatomic.h>

/* From the top: a set bit, 39 bits of the call's number, 16 of the round, and 8 of a note. */
typedef _Atomic uint64_t coll_gpu_stamp_t;
#define COLL_GPU_STAMP_NOTE UINT64_C(0xff) /* a reason or a count */

/* How another process finds a meeting's segment. */
typedef struct coll_gpu_invitation {
    coll_gpu_heap_name_t name;
    int slots;
} coll_gpu_invitation_t;

/* The facts of one rank from which all ranks choose the same path. */
typedef struct coll_gpu_facts {
    coll_gpu_signature_t signature;
    uint8_t refusal; /* a reason for all to stage */
    bool has_gpu;    /* it has device memory, and so may execute */
    bool under_mps;
    bool exposed;                          /* a side of it has bytes and is not banked */
    uint8_t banked_blocks[COLL_GPU_SIDES]; /* all of a side that peers cannot reach, or else 0 */
    bool no_ipc;                           /* it has seen IPC fail on this communicator */
    uint8_t why_banked; /* a reason to spare the peers a mapping that they could make */
    uint64_t largest_block;
    uint32_t item_bytes;   /* of a datatype that the host reduces */
    uint32_t exported_mib; /* in all, for the quota */
    CUuuid gpu;
} coll_gpu_facts_t;

/* One rank's part of a slot. Only that rank, or its kernel, writes it. Its party follows it. */
typedef struct coll_gpu_post {
    /* Released after the facts, the exports, the invitation and the party. */
    COLL_GPU_OWN_LINE coll_gpu_stamp_t posted;
    coll_gpu_facts_t facts;
    int64_t arrived_at; /* 0 unless the rank times its calls */

    /* Released when kernels may touch the rank's memory; after these three, in round 0. */
    COLL_GPU_OWN_LINE coll_gpu_stamp_t ready;
    int64_t ready_at;
    bool executed_last;
    bool gives_way; /* to a rank that comes late */
    /* Released by the rank's own copy between its buffers and its bank. */
    coll_gpu_stamp_t copied;

    COLL_GPU_OWN_LINE coll_gpu_export_t exported[COLL_GPU_SIDES];
    coll_gpu_export_t bank;
    coll_gpu_invitation_t invitation; /* rank 0's, to a persistent request's own meeting */
} coll_gpu_post_t;

/* One executor's share of a call. */
typedef struct coll_gpu_share {
    /* Taken by compare-and-swap. It orders nothing: the winner has acquired every `ready`. */
    COLL_GPU_OWN_LINE coll_gpu_stamp_t claimed;
    /* Its executor can no longer refuse. No executor writes a byte before all say so. */
    coll_gpu_stamp_t mapped;

    /* In a pairwise call each receiver has a share, which is `done` when it has been served. */
    coll_gpu_stamp_t declined; /* by the root, which cannot write to it, with the reason */
    coll_gpu_stamp_t asks;     /* for a message, with the reason; `done` says that it is sent */
    /* While it lends its data: 1, and 1 for each borrower, which releases its reads with it. */
    coll_gpu_stamp_t loans;

    /* Released, by the kernel as a rule, after the round's last write and after the policy. */
    COLL_GPU_OWN_LINE coll_gpu_stamp_t done;
    /* The policy. These are relaxed: `done` orders them. */
    _Atomic uint8_t strategy;
    _Atomic uint8_t mapping;
    _Atomic uint8_t sheds; /* written with the policy: the ranks must await `shed` too */
    /* Released after the executor has closed its mappings. */
    coll_gpu_stamp_t shed;
} coll_gpu_share_t;

/* A slot serves one call. A share for each rank follows it, then the ranks' posts. */
typedef struct coll_gpu_slot {
    /* The first reason given, by a rank without which no kernel of the round can have started. */
    COLL_GPU_OWN_LINE coll_gpu_stamp_t verdict;
    /* Counts the ranks that hold their bank. Each releases its post's `bank` with it. */
    COLL_GPU_OWN_LINE coll_gpu_stamp_t holders;
} coll_gpu_slot_t;

/* Where one rank is in a lane's sequence of calls. Only that rank writes it. */
typedef struct coll_gpu_cursor {
    /* One past its latest call that has no post. Released after its posts of earlier calls. */
    COLL_GPU_OWN_LINE _Atomic uint64_t passed;
    /* Its earliest call that may still use a slot. Released after its use of the earlier slots. */
    COLL_GPU_OWN_LINE _Atomic uint64_t released;
} coll_gpu_cursor_t;

static inline coll_gpu_party_t *coll_gpu_post_party(coll_gpu_post_t *post)
{
    return (coll_gpu_party_t *)(post + 1);
}

#endif
