#include "coll_gpu/memory/backlog.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, coll_gpu_backlog) backlogs;

void coll_gpu_backlog_lock(coll_gpu_backlog_t *backlog)
{
    pthread_mutex_lock(&lock);
    if (!backlog->listed) {
        LIST_INSERT_HEAD(&backlogs, backlog, link);
        backlog->listed = true;
    }
}

bool coll_gpu_backlog_lock_if_empty(void)
{
    if (pthread_mutex_trylock(&lock) != 0) {
        return false;
    }
    for (coll_gpu_backlog_t *b = LIST_FIRST(&backlogs); b != NULL; b = LIST_NEXT(b, link)) {
        if (!b->is_empty(b->owner)) {
            pthread_mutex_unlock(&lock);
            return false;
        }
    }
    return true;
}

void coll_gpu_backlog_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

void coll_gpu_backlog_forget(coll_gpu_backlog_t *backlog)
{
    if (backlog->listed) {
        pthread_mutex_lock(&lock);
        LIST_REMOVE(backlog, link);
        backlog->listed = false;
        pthread_mutex_unlock(&lock);
    }
}
