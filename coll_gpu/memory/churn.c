/*
 * Tells whether a program keeps passing new allocations. Mapping one takes each peer 60
 * microseconds or more, which only a second use repays.
 */
#include "coll_gpu/memory/ipc.h"

#define REMEMBERED 65536
#define PATIENCE 16

/*
 * Buffer ids only rise. These count the uses, up to two, of the latest ids. An older allocation
 * has outlived so many others that it counts as kept.
 */
static uint8_t uses[REMEMBERED];
static uint64_t newest;

/* Up by one with each first use and down by two with each second, within twice the patience. */
static uint64_t debt;

bool coll_gpu_churn_expects_one_use(uint64_t buffer_id)
{
    uint8_t *count = &uses[buffer_id % REMEMBERED];

    for (uint64_t id = buffer_id; id > newest && buffer_id - id < REMEMBERED; id--) {
        uses[id % REMEMBERED] = 0;
    }
    newest = coll_gpu_max(newest, buffer_id);
    if (newest - buffer_id >= REMEMBERED || *count == 2) {
        return false;
    }
    if (++*count == 2) {
        debt -= coll_gpu_min(debt, 2);
        return false;
    }
    debt += debt < UINT64_C(2) * PATIENCE;
    return debt > PATIENCE;
}
