#include "coll_gpu/memory/churn.h"

#include "coll_gpu/util.h"

#define REMEMBERED 1024
#define PATIENCE 16

static struct {
    uint64_t id;
    bool used_again;
} seen[REMEMBERED];

/* Up by one with each first use and down by two with each second, within twice the patience. */
static uint64_t debt;

bool coll_gpu_churn_expects_one_use(uint64_t buffer_id)
{
    size_t index = buffer_id % REMEMBERED;

    if (seen[index].id != buffer_id) {
        seen[index].id = buffer_id;
        seen[index].used_again = false;
        debt += debt < UINT64_C(2) * PATIENCE;
        return debt > PATIENCE;
    }
    if (!seen[index].used_again) {
        seen[index].used_again = true;
        debt -= coll_gpu_min(debt, 2);
    }
    return false;
}
