/*
 * The cards' physical memory, shared and accounted for across processes.
 *
 * A process keeps the bytes of its allocations in one sparse memfd, which peers open through /proc.
 * Whoever holds an allocation also holds a read lock on a range that stands for it, far past the
 * end of the simulator's own library file. A card's used memory is the union of its locked ranges.
 * The kernel drops both when a process dies, so there is nothing to clean up.
 */
#ifndef SIM_BACKING_H
#define SIM_BACKING_H

#include "driver.h"

/* Memory is taken in multiples of this, which is a multiple of any page size. */
#define SIM_UNIT ((uint64_t)64 << 10)

/* What another process needs to find a backing. */
typedef struct sim_backing_name {
    int64_t first; /* its range in the ledger, in units */
    int64_t units;
    int32_t card;
    int32_t pid;
    int32_t fd;
    int32_t unused; /* in place of padding, so that handles compare by their bytes */
} sim_backing_name_t;

typedef struct sim_backing {
    sim_backing_name_t name;
    int fd;
    unsigned references;
    struct sim_backing *next; /* among the imported ones */
} sim_backing_t;

/* The number of this process in /proc, which in a PID namespace need not be its own for it. */
int sim_process(void);

CUresult sim_backing_init(const char *ledger_path);
/* Keeps a forked child from holding its parent's memory. */
void sim_backing_disown(void);

CUresult sim_backing_create(int card, uint64_t bytes, sim_backing_t **result);
CUresult sim_backing_import(const sim_backing_name_t *name, sim_backing_t **result);
void sim_backing_release(sim_backing_t *backing);
CUresult sim_backing_map(const sim_backing_t *backing, void *at, uint64_t bytes);

/* The device that is `card` here, or `otherwise` if this process cannot see it. */
CUdevice sim_device_of(int card, CUdevice otherwise);
/* What all the processes of this job leave free. */
uint64_t sim_card_free_bytes(int card);

static inline uint64_t sim_round_up(uint64_t value, uint64_t multiple)
{
    return (value + multiple - 1) / multiple * multiple;
}

#endif
