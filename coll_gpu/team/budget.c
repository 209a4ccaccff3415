#include "coll_gpu/team/budget.h"

static bool are_rivals(const coll_gpu_ordering_t *a, const coll_gpu_ordering_t *b)
{
    return a->stream.context == b->stream.context && a->set[0].own != NULL;
}

/* A graph's grids cannot shrink. */
static unsigned share_at(const coll_gpu_ordering_t *ordering, unsigned level)
{
    return (unsigned)coll_gpu_max(ordering->stream.graphs > 0 ? ordering->captured : 0,
                                  ordering->retired ? 0 : level);
}

/* A stream runs one kernel at a time, so only the greatest of its orderings' shares counts. */
static unsigned add_shares(const coll_gpu_ordering_t *ordering, unsigned level)
{
    unsigned sum = 0;

    for (const coll_gpu_ordering_t *rival = coll_gpu_orderings; rival != NULL;
         rival = rival->next) {
        uint64_t counted = 0;

        for (const coll_gpu_ordering_t *other = coll_gpu_orderings; other != rival;
             other = other->next) {
            if (are_rivals(other, ordering) && other->stream.id == rival->stream.id) {
                counted = coll_gpu_max(counted, share_at(other, level));
            }
        }
        if (are_rivals(rival, ordering)) {
            sum += (unsigned)(coll_gpu_max(counted, share_at(rival, level)) - counted);
        }
    }
    return sum;
}

bool coll_gpu_budget_claim(const coll_gpu_ordering_t *ordering)
{
    unsigned level = ordering->budget;

    while (level > 0 && add_shares(ordering, level) > ordering->budget) {
        level--;
    }
    for (coll_gpu_ordering_t *rival = coll_gpu_orderings; rival != NULL && level > 0;
         rival = rival->next) {
        if (are_rivals(rival, ordering)) {
            rival->share = share_at(rival, level);
            rival->captured = (unsigned)coll_gpu_min(rival->captured, rival->share);
            rival->awaited = rival->widest > rival->share ? rival->launched : rival->awaited;
            rival->widest = (unsigned)coll_gpu_min(rival->widest, rival->share);
        }
    }
    return level > 0;
}

bool coll_gpu_budget_has_room(const coll_gpu_ordering_t *ordering)
{
    for (coll_gpu_ordering_t *rival = coll_gpu_orderings; rival != NULL; rival = rival->next) {
        if (are_rivals(rival, ordering) && rival->awaited > 0 &&
            rival->stream.id != ordering->stream.id) {
            if (coll_gpu_ordering_count_ended(rival) < rival->awaited) {
                return false;
            }
            rival->awaited = 0;
        }
    }
    return true;
}

void coll_gpu_budget_restore(void)
{
    for (const coll_gpu_ordering_t *other = coll_gpu_orderings; other != NULL;
         other = other->next) {
        if (other->retired && other->launched > 0) {
            return;
        }
    }
    for (const coll_gpu_ordering_t *other = coll_gpu_orderings; other != NULL;
         other = other->next) {
        if (!other->retired && other->mode == COLL_GPU_ENQUEUED) {
            coll_gpu_budget_claim(other);
        }
    }
}

unsigned coll_gpu_budget_grid(coll_gpu_ordering_t *ordering, unsigned rows, bool capturing)
{
    unsigned grid = (unsigned)coll_gpu_divide_up(rows, coll_gpu_divide_up(rows, ordering->share));
    unsigned *widest = capturing ? &ordering->captured : &ordering->widest;

    *widest = (unsigned)coll_gpu_max(*widest, grid);
    return grid;
}
