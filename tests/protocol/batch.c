#include "batch.h"

#include "tests/mpi/check.h"
#include "tests/mpi/random.h"

#include <string.h>

enum {
    WORDS = 1 << 20, /* of an arena, and of all that a batch uses */
    GUARD_WORDS = 3  /* odd, so that slices have every alignment */
};

/* More than a peer leaves mapped once it is freed. So its end takes all stale mappings with it. */
#define LASTING_BYTES ((size_t)128 << 20)

static struct arena {
    buffer_t *buffer; /* from its first use */
    size_t used;
    size_t in_image; /* where its words lie in the two images */
} arenas[ARENAS];

/* Pinned, since copies to and from such memory need no turn on the GPU. */
static uint32_t *image;
static uint32_t expected[WORDS];

/* One to one in the index. */
static uint32_t word_at(uint32_t stream, size_t index)
{
    uint32_t bits = (stream + (uint32_t)index) * 0x9e3779b1U;
    return bits ^ bits >> 15;
}

static void paint(uint32_t *words, const content_t *content, op_t op, uint64_t seed)
{
    for (int rank = 0; rank < content->ranks; rank++) {
        const uint32_t stream =
            random_at(seed, (content->first_rank + rank) * 16 + content->stream) + content->start;

        for (size_t i = 0; i < content->count; i++) {
            const uint32_t left = rank > 0 ? words[i] : 0;
            words[i] = op == OP_BXOR ? left ^ word_at(stream, i) : left + word_at(stream, i);
        }
    }
}

static void place(soak_call_t *call, argument_t *argument, direction_t direction)
{
    struct arena *arena = &arenas[call->arena];

    if (arena->buffer == NULL) {
        arena->buffer =
            buffer_acquire(call->arena == FLEETING ? MEMORY_DEVICE : call->arena,
                           call->arena == MEMORY_DEVICE ? LASTING_BYTES : sizeof expected);
    }
    call->start[direction] = arena->used;
    argument->address =
        argument->side.used ? arena->buffer->data + arena->used * sizeof *image : NULL;
    for (int i = 0; i < argument->side.block_count; i++) {
        arena->used += argument->side.blocks[i].count;
    }
    arena->used += GUARD_WORDS;
}

/* Persistent calls come first, and so keep their slices. Returns the words that are used. */
static size_t lay_out(soak_call_t *calls)
{
    size_t words = 0;

    for (int i = 0; i < ARENAS; i++) {
        arenas[i].used = 0;
    }
    for (int persistent = 1; persistent >= 0; persistent--) {
        for (soak_call_t *call = calls; call < calls + BATCH_CALLS; call++) {
            if ((call->trial.scenario.form == PERSISTENT) == persistent) {
                place(call, &call->trial.send, SEND);
                place(call, &call->trial.receive, RECEIVE);
            }
        }
    }
    for (int i = 0; i < ARENAS; i++) {
        arenas[i].in_image = words;
        words += arenas[i].used;
    }
    CHECK(words <= WORDS);
    return words;
}

static void paint_calls(uint32_t *words, const soak_call_t *calls, bool after, uint64_t seed)
{
    for (int i = 0; i < 2 * BATCH_CALLS; i++) {
        const soak_call_t *call = &calls[i / 2];
        const side_t *side = i % 2 == SEND ? &call->trial.send.side : &call->trial.receive.side;
        uint32_t *next = words + arenas[call->arena].in_image + call->start[i % 2];

        for (const block_t *block = side->blocks; block < side->blocks + side->block_count;
             next += block++->count) {
            paint(next, after ? &block->after : &block->before, call->trial.scenario.op,
                  random_at(seed, i / 2));
        }
    }
}

/* In the default stream, and without a wait, which the calls must do for themselves. */
static void copy_arenas(bool back)
{
    for (const struct arena *arena = arenas; arena < arenas + ARENAS; arena++) {
        if (arena->used == 0) {
            continue;
        }
        void *ends[] = {image + arena->in_image, arena->buffer->data};
        const size_t bytes = arena->used * sizeof *image;

        if (memory_is_host(arena->buffer->memory)) {
            memcpy(ends[!back], ends[back], bytes);
        } else {
            CHECK_CUDA(
                cuMemcpyAsync((CUdeviceptr)ends[!back], (CUdeviceptr)ends[back], bytes, NULL));
        }
    }
}

void batch_load(soak_call_t *calls, uint64_t seed)
{
    if (image == NULL) {
        /* Touched now, so that a later, longer batch does not look like a leak. */
        image = memset(buffer_acquire(MEMORY_PINNED, sizeof expected)->data, 1, sizeof expected);
        memset(expected, 1, sizeof expected);
    }
    const size_t words = lay_out(calls);

    paint(image, &(content_t){world_rank(), 1, 0, 0, words}, OP_NONE, ~seed);
    paint_calls(image, calls, false, seed);
    memcpy(expected, image, words * sizeof *image);
    paint_calls(expected, calls, true, seed);
    copy_arenas(false);
}

static void explain(const soak_call_t *calls, int arena, size_t word)
{
    const size_t at = arenas[arena].in_image + word;
    const soak_call_t *owner = NULL;

    for (const soak_call_t *call = calls; call < calls + BATCH_CALLS; call++) {
        if (call->arena == arena && call->start[SEND] <= word &&
            (owner == NULL || call->start[SEND] > owner->start[SEND])) {
            owner = call;
        }
    }
    CHECK(owner != NULL);

    const direction_t direction = word < owner->start[RECEIVE] ? SEND : RECEIVE;
    FAIL("word %zu of the %s buffer of call %d is %#x, not %#x, on rank %d of %s",
         word - owner->start[direction], direction == SEND ? "send" : "receive",
         (int)(owner - calls), image[at], expected[at], owner->trial.rank,
         scenario_describe(&owner->trial.scenario));
}

void batch_verify(const soak_call_t *calls)
{
    copy_arenas(true);
    CHECK_CUDA(cuStreamSynchronize(NULL));
    for (int i = 0; i < ARENAS; i++) {
        for (size_t word = 0; word < arenas[i].used; word++) {
            if (image[arenas[i].in_image + word] != expected[arenas[i].in_image + word]) {
                explain(calls, i, word);
            }
        }
    }
}

void batch_free_arena(int index)
{
    if (arenas[index].buffer != NULL) {
        buffer_release(arenas[index].buffer);
        buffer_free_unused();
        arenas[index].buffer = NULL;
    }
}
