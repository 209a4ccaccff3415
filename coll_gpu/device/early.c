#include "coll_gpu/device/early.h"

#include "coll_gpu/device/memory.h"
#include "coll_gpu/util.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Each block keeps a multiprocessor from the ranks that it is waiting for. */
#define MOST_BLOCKS 16
#define BLOCK_VOLUME 32768
/* Of each warp. With more, a launch of the right size is quicker. */
#define MOST_PIECES 4

static bool open_mailbox(coll_gpu_context_t *context, coll_gpu_stream_t stream)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t bytes = coll_gpu_round_up(sizeof *context->mailbox, page);

    if (context->mailbox == NULL && (context->mailbox = aligned_alloc(page, bytes)) != NULL &&
        coll_gpu_host_pin(memset(context->mailbox, 0, bytes), bytes) == COLL_GPU_DONE) {
        context->ticket =
            (coll_gpu_ticket_t){coll_gpu_host_address(context->mailbox), 0, COLL_GPU_POLLED_WORDS};
        context->mailbox_stream = stream;
    }
    return context->ticket.mailbox != 0;
}

unsigned coll_gpu_early_blocks(uint64_t volume)
{
    return volume <= (uint64_t)MOST_BLOCKS * BLOCK_VOLUME
               ? (unsigned)coll_gpu_divide_up(volume, BLOCK_VOLUME)
               : 0;
}

coll_gpu_status_t coll_gpu_early_launch(coll_gpu_early_t *early, coll_gpu_context_t *context,
                                        coll_gpu_stream_t stream, coll_gpu_arithmetic_t arithmetic,
                                        unsigned blocks)
{
    if (!open_mailbox(context, stream)) {
        return COLL_GPU_FALLBACK;
    }
    context->ticket.number += 2;
    COLL_GPU_TRY(coll_gpu_kernel_arm(
        context,
        coll_gpu_kernel_for(COLL_GPU_KERNEL_early_copy + coll_gpu_kernel_in_family(arithmetic),
                            arithmetic.element),
        blocks, COLL_GPU_EARLY_THREADS, &context->ticket, stream));
    COLL_GPU_TRY(coll_gpu_kernel_launch(context, stream));
    *early = (coll_gpu_early_t){.context = context, .blocks = blocks};
    return COLL_GPU_DONE;
}

static void put(coll_gpu_mailbox_t *mailbox, size_t index, uint64_t ticket, uint32_t data)
{
    atomic_store_explicit((_Atomic uint64_t *)&mailbox->word[index], ticket << 32 | data,
                          memory_order_release);
}

bool coll_gpu_early_deliver(coll_gpu_early_t *early, const coll_gpu_encoder_t *encoder,
                            unsigned slots)
{
    coll_gpu_mailbox_t *mailbox = early->context->mailbox;
    uint64_t ticket = early->context->ticket.number;
    uint32_t warps = coll_gpu_encode_busy_warps(encoder);
    uint32_t words = coll_gpu_max(COLL_GPU_MAIL_WORDS(slots), early->context->ticket.polled);
    const size_t first = offsetof(coll_gpu_mail_t, batch) / sizeof(uint32_t);

    if ((uint64_t)encoder->batch.tiles * warps >
            (uint64_t)early->blocks * COLL_GPU_EARLY_WARPS * MOST_PIECES ||
        coll_gpu_early_has_left(early)) {
        return false;
    }
    for (size_t i = words; i-- > first;) {
        uint32_t data = 0;

        memcpy(&data, (const char *)&encoder->batch + (i - first) * sizeof data, sizeof data);
        put(mailbox, i, ticket, data);
    }
    put(mailbox, offsetof(coll_gpu_mail_t, warps) / sizeof(uint32_t), ticket, warps);
    put(mailbox, offsetof(coll_gpu_mail_t, words) / sizeof(uint32_t), ticket, words);
    early->context->ticket.polled = coll_gpu_min(COLL_GPU_MAIL_WORDS(slots), COLL_GPU_POLLED_WORDS);
    return early->delivered = true;
}

bool coll_gpu_early_has_left(const coll_gpu_early_t *early)
{
    return early->context != NULL &&
           atomic_load_explicit((_Atomic uint64_t *)&early->context->mailbox->left,
                                memory_order_relaxed) == early->context->ticket.number;
}

void coll_gpu_early_dismiss(coll_gpu_early_t *early)
{
    /* All of them, so that none grows old enough to have a later ticket already. */
    for (size_t i = 0;
         early->context != NULL && !early->delivered && i < early->context->ticket.polled; i++) {
        put(early->context->mailbox, i, early->context->ticket.number + 1, 0);
    }
    *early = (coll_gpu_early_t){0};
}
