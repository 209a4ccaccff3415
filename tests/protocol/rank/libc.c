/*
 * Stands in for the C library, as probe.h says. The heap is among the rank's variables, so that
 * those are all of its state.
 */
#include "rank.h"

/* Longer than any wait of an election, and shorter than the watch over a kernel. */
#define TICK_NS 100000

static alignas(max_align_t) char heap[40 << 10];
static size_t used;
static uint64_t draws;

static size_t *bytes_of(void *block)
{
    return (size_t *)block - 1;
}

/* A block starts as zeros, since none is used again. */
void *fake_realloc(void *block, size_t count, size_t bytes)
{
    char *fresh = heap + used + alignof(max_align_t);

    used += coll_gpu_round_up(count * bytes, alignof(max_align_t)) + alignof(max_align_t);
    if (used > sizeof heap) {
        give_up("a rank's heap is full");
    }
    *bytes_of(fresh) = count * bytes;
    if (block != NULL) {
        memcpy(fresh, block, coll_gpu_min(*bytes_of(block), count * bytes));
        fake_free(block);
    }
    return fresh;
}

void fake_free(void *block)
{
    if (block != NULL) {
        memset(block, 0, *bytes_of(block));
    }
}

/*
 * Each call has a clock, which may tick whenever it is read again. Each tick ends a wait, so there
 * are few. The watch over a kernel would go on for ever, and so the clock stands while one runs.
 */
int fake_clock(struct timespec *now)
{
    if (current->clock == 0) {
        current->clock = is_among(current->call->late) ? 2 * TICK_NS : TICK_NS;
    } else if (current->call->ticks && !current->request->task.work.launched) {
        current->clock += choose(2) * TICK_NS;
    }
    *now = (struct timespec){.tv_nsec = current->clock};
    return 0;
}

ssize_t fake_random(void *data, size_t bytes)
{
    uint64_t value = ++draws << 8 | (uint64_t)self << 4;

    memcpy(data, &value, coll_gpu_min(bytes, sizeof value));
    return (ssize_t)bytes;
}
