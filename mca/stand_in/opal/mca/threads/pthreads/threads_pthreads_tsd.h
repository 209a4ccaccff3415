/* See threads_pthreads_mutex.h. */
#include <pthread.h>

#define opal_tsd_key_t pthread_key_t
#define opal_tsd_get(key, value) (*(value) = pthread_getspecific(key))
