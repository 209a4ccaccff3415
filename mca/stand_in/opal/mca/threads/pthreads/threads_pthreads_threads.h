/* See threads_pthreads_mutex.h. */
#ifndef MCA_COLL_GPU_STAND_IN_THREADS_H
#define MCA_COLL_GPU_STAND_IN_THREADS_H

#include <sched.h>

static inline void opal_thread_yield(void)
{
    sched_yield();
}

#endif
