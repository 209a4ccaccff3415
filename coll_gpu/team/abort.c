#include "coll_gpu/team/abort.h"

#include "coll_gpu/util.h"

#include <stdatomic.h>

/*
 * One rank enters and then looks at `error`; another raises it and then looks at `inside`. All four
 * are sequentially consistent, so at least one of the two sees the other.
 */
typedef struct coll_gpu_abort_words {
    COLL_GPU_OWN_LINE atomic_int error;
    struct {
        /* Only its rank writes these. Leaving releases the rank's use of its peers' memory. */
        COLL_GPU_OWN_LINE atomic_int inside;
        atomic_int liveness; /* orders nothing */
    } member[];
} words_t;

size_t coll_gpu_abort_bytes(int members)
{
    return sizeof(words_t) + (size_t)members * sizeof((words_t *)NULL)->member[0];
}

void coll_gpu_abort_join(coll_gpu_abort_flag_t *flag, void *memory, int member, int members,
                         int liveness)
{
    *flag = (coll_gpu_abort_flag_t){memory, member, members};
    atomic_store_explicit(&flag->words->member[member].liveness, liveness, memory_order_relaxed);
}

void coll_gpu_abort_quit(coll_gpu_abort_flag_t *flag)
{
    if (flag->words != NULL) {
        atomic_store_explicit(&flag->words->member[flag->member].liveness, 0, memory_order_relaxed);
        flag->words = NULL;
    }
}

int coll_gpu_abort_liveness(const coll_gpu_abort_flag_t *flag, int member)
{
    return atomic_load_explicit(&flag->words->member[member].liveness, memory_order_relaxed);
}

bool coll_gpu_abort_enter(const coll_gpu_abort_flag_t *flag)
{
    atomic_fetch_add_explicit(&flag->words->member[flag->member].inside, 1, memory_order_seq_cst);
    if (coll_gpu_abort_error(flag) != 0) {
        coll_gpu_abort_leave(flag);
        return false;
    }
    return true;
}

void coll_gpu_abort_leave(const coll_gpu_abort_flag_t *flag)
{
    atomic_fetch_sub_explicit(&flag->words->member[flag->member].inside, 1, memory_order_release);
}

bool coll_gpu_abort_has_inside(const coll_gpu_abort_flag_t *flag, int member)
{
    return atomic_load_explicit(&flag->words->member[member].inside, memory_order_seq_cst) > 0;
}

void coll_gpu_abort_raise(const coll_gpu_abort_flag_t *flag, int error)
{
    if (flag->words != NULL) {
        atomic_compare_exchange_strong_explicit(&flag->words->error, &(int){0}, error,
                                                memory_order_seq_cst, memory_order_seq_cst);
    }
}

int coll_gpu_abort_error(const coll_gpu_abort_flag_t *flag)
{
    return flag->words != NULL ? atomic_load_explicit(&flag->words->error, memory_order_seq_cst)
                               : 0;
}
