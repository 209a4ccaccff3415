/*
 * Open MPI 5.0 and 6.0 include the three headers of this folder, but do not install them. These say
 * the same in terms of POSIX threads. The real ones, if they are there, are found first.
 */
#ifndef MCA_COLL_GPU_STAND_IN_MUTEX_H
#define MCA_COLL_GPU_STAND_IN_MUTEX_H

#include <pthread.h>

#define opal_thread_internal_mutex_t pthread_mutex_t
#define opal_thread_internal_mutex_lock pthread_mutex_lock
#define opal_thread_internal_mutex_trylock(mutex) (pthread_mutex_trylock(mutex) != 0)
#define opal_thread_internal_mutex_unlock pthread_mutex_unlock
#define opal_thread_internal_mutex_destroy pthread_mutex_destroy
/* No header asks for a recursive one. */
#define opal_thread_internal_mutex_init(mutex, recursive) pthread_mutex_init(mutex, NULL)

#define opal_thread_internal_cond_t pthread_cond_t
#define opal_thread_internal_cond_init(condition) pthread_cond_init(condition, NULL)
#define opal_thread_internal_cond_signal pthread_cond_signal
#define opal_thread_internal_cond_destroy pthread_cond_destroy

#endif
