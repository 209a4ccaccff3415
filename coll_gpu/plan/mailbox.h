/*
 * The format of a mailbox: pinned host memory, through which a kernel that was launched early gets
 * its batch. Shared by host and device code.
 *
 * Each launch has a ticket, an even number. A word of the mailbox holds the ticket's low half, and
 * four bytes of the mail. The kernel polls the first words all at once, so short mail takes one
 * trip over the link, which is quicker the fewer they are. The host writes the other words before
 * those. A later ticket in any word dismisses the kernel.
 */
#ifndef COLL_GPU_MAILBOX_H
#define COLL_GPU_MAILBOX_H

#include "coll_gpu/plan/batch.h"

#define COLL_GPU_EARLY_THREADS 1024 /* in a block */
#define COLL_GPU_EARLY_WARPS (COLL_GPU_EARLY_THREADS / COLL_GPU_WARP)

typedef struct coll_gpu_mail {
    uint32_t words; /* that it fills */
    uint32_t warps; /* that have work in the fullest tile */
    coll_gpu_batch_t batch;
} coll_gpu_mail_t;

#define COLL_GPU_MAIL_WORDS(slots)                                                                 \
    ((offsetof(coll_gpu_mail_t, batch) + COLL_GPU_BATCH_BYTES(slots)) / sizeof(uint32_t))
#define COLL_GPU_POLLED_WORDS COLL_GPU_MAIL_WORDS(COLL_GPU_TINY_SLOTS)

typedef struct coll_gpu_mailbox {
    uint64_t word[COLL_GPU_EARLY_THREADS];
    uint64_t left; /* the ticket of the latest kernel that has ended without its mail */
} coll_gpu_mailbox_t;

/* The argument of such a kernel. */
typedef struct coll_gpu_ticket {
    uint64_t mailbox;
    uint64_t number;
    uint32_t polled; /* words: as many as the last mail had, up to COLL_GPU_POLLED_WORDS */
} coll_gpu_ticket_t;

#endif
