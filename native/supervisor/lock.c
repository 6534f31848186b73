#include "supervisor/lock.h"

#include <pthread.h>
#include <stdatomic.h>

/* Sharers only pass through `gate`, and a sole holder keeps it. So sharers can't starve it, as they
 * would with the C library's lock for readers and writers. */
static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER, counting = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t unshared = PTHREAD_COND_INITIALIZER;
static unsigned sharers;
static _Atomic pid_t callers[MOST_LISTENERS];

void lock_take(void)
{
    pthread_mutex_lock(&gate);
    pthread_mutex_lock(&counting);
    while (sharers)
        pthread_cond_wait(&unshared, &counting);
    pthread_mutex_unlock(&counting);
}

static void share(void)
{
    pthread_mutex_lock(&gate);
    pthread_mutex_lock(&counting);
    sharers++;
    pthread_mutex_unlock(&counting);
    pthread_mutex_unlock(&gate);
}

void lock_take_for_call(int listener, pid_t caller, bool shared)
{
    atomic_store_explicit(&callers[listener], caller, memory_order_relaxed);
    if (shared)
        share();
    else
        lock_take();
    atomic_store_explicit(&callers[listener], 0, memory_order_relaxed);
}

void lock_release(bool shared)
{
    if (!shared) {
        pthread_mutex_unlock(&gate);
        return;
    }
    pthread_mutex_lock(&counting);
    bool last = !--sharers;
    pthread_mutex_unlock(&counting);
    if (last)
        pthread_cond_signal(&unshared);
}

bool lock_is_awaited_by(pid_t caller)
{
    for (size_t i = 0; i < COUNT(callers); i++)
        if (atomic_load_explicit(&callers[i], memory_order_relaxed) == caller)
            return true;
    return false;
}
