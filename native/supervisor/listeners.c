#include "supervisor/listeners.h"

#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>

#include "core/labels.h"
#include "core/listener.h"
#include "supervisor/cores.h"
#include "supervisor/lock.h"
#include "supervisor/notify.h"

#define WINDOW 64 /* calls, after which the number of threads is chosen again */
#define STACK_BYTES (2 << 20)
#define DESCRIPTORS_AHEAD 1023

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t needed = PTHREAD_COND_INITIALIZER;
static int most = MOST_LISTENERS, wanted, started, active;
static int lent = -1; /* the listener, while the threads have it */
static int bell = -1;
static atomic_bool tracer_sleeps; /* with no deadline, so that it would not send new events */

static struct {
    pid_t callers[WINDOW];
    bool returned[WINDOW]; /* it called again after another had */
    int calls, distinct, returners, stops;
    pid_t last;
} window;

static void ring(void)
{
    eventfd_write(bell, 1);
}

/* A shell and the commands that it runs in turn are many callers, of which only one returns. */
static int choose_number(void)
{
    int number = window.returners > 1 ? window.distinct : !window.stops;
    if (number < wanted)
        number = wanted - 1;
    return number < most ? number : most;
}

/* With the mutex. Returns whether another number of threads is wanted than before. */
static bool count_call(pid_t caller)
{
    int at = 0, before = wanted;
    while (at < window.distinct && window.callers[at] != caller)
        at++;
    if (at == window.distinct) {
        window.callers[window.distinct++] = caller;
    } else if (caller != window.last && !window.returned[at]) {
        window.returned[at] = true;
        window.returners++;
    }
    window.last = caller;
    if (++window.calls == WINDOW) {
        wanted = choose_number();
        memset(&window, 0, sizeof window);
    }
    return wanted != before;
}

void listeners_count_stop(void)
{
    pthread_mutex_lock(&mutex);
    window.stops++;
    pthread_mutex_unlock(&mutex);
}

static bool has_hung_up(int listener)
{
    struct pollfd state = {listener, 0, 0};
    return poll(&state, 1, 0) > 0 && state.revents & POLLHUP;
}

/* `removals` is the count from before the call was received. If a task has gone since, another may
 * have the caller's id: a thread that calls exec takes over the first thread's. */
static void serve(int index, const struct seccomp_notif *request, uint64_t removals)
{
    bool shared = notify_changes_nothing(request);
    lock_take_for_call(index, request->pid, shared);
    bool stale = removals != tasks_removed() &&
                 listener_control(SECCOMP_IOCTL_NOTIF_ID_VALID, (void *)&request->id);
    struct task *task = stale ? NULL : notify_caller(request);
    struct reply *reply = task ? notify_begin(task) : NULL;
    bool unsent = reply;
    if (!shared && labels_are_unrecorded()) { /* they come right after the act that moved them */
        if (reply)
            reply_send(reply);
        unsent = false;
        replies_settle();
        labels_record();
    }
    lock_release(shared);
    if (unsent)
        reply_send(reply);
    if (!reply || (tracer_sleeps && atomic_exchange(&tracer_sleeps, false)))
        ring();
}

static void *listen_for_calls(void *number)
{
    if (unshare(CLONE_FS))
        die("can't give a thread a umask of its own");
    cores_join();
    pthread_mutex_lock(&mutex);
    for (;;) {
        while (lent < 0 || active >= wanted)
            pthread_cond_wait(&needed, &mutex);
        for (active++; active <= wanted;) {
            int listener = lent;
            pthread_mutex_unlock(&mutex);
            cores_defer();
            struct seccomp_notif request = {0};
            uint64_t removals = tasks_removed();
            bool received = !syscall(SYS_ioctl, listener, SECCOMP_IOCTL_NOTIF_RECV, &request);
            if (received)
                serve((intptr_t)number, &request, removals);
            bool over = !received && has_hung_up(listener);
            pthread_mutex_lock(&mutex);
            if (over)
                wanted = 0;
            else if (received && count_call(request.pid))
                ring();
        }
        if (!--active)
            ring();
    }
    return NULL;
}

static bool start_thread(void)
{
    pthread_t thread;
    pthread_attr_t attributes;
    if (bell < 0) {
        if ((bell = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)) < 0)
            return false;
        /* Once threads share the table of descriptors, the kernel takes milliseconds to grow it. */
        close(fcntl(bell, F_DUPFD, DESCRIPTORS_AHEAD));
    }
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    bool failed = pthread_create(&thread, &attributes, listen_for_calls, (void *)(intptr_t)started);
    pthread_attr_destroy(&attributes);
    return !failed;
}

int listeners_bell(void)
{
    return bell;
}

void listeners_heard(void)
{
    eventfd_read(bell, &(eventfd_t){0});
}

void listeners_serve_one(void)
{
    struct seccomp_notif request = {0};
    if (listener_control(SECCOMP_IOCTL_NOTIF_RECV, &request))
        return;
    struct task *task = notify_caller(&request);
    if (task)
        notify_decide(task);
    pthread_mutex_lock(&mutex);
    if (lent < 0) /* else it was a guest's */
        count_call(request.pid);
    pthread_mutex_unlock(&mutex);
}

/* A wait for a notification can't be called off, and the tracing thread must never be caught in
 * one. So it takes the listener back only when the last of the others has left it. */
int listeners_arrange(int patience_ms)
{
    tracer_sleeps = patience_ms < 0;
    pthread_mutex_lock(&mutex);
    if (most > cores_usable())
        most = cores_usable();
    if (listener_descriptor() < 0)
        wanted = 0;
    while (started < wanted)
        if (start_thread())
            started++;
        else /* at a limit on processes, say */
            wanted = most = started;
    cores_spread(wanted > 1);
    if (wanted && lent < 0)
        lent = listener_lend();
    if (!wanted && !active && lent >= 0) {
        listener_take_back();
        lent = -1;
    }
    for (int missing = wanted - active; missing > 0; missing--)
        pthread_cond_signal(&needed);
    int descriptor = listener_descriptor() == lent ? -1 : listener_descriptor();
    pthread_mutex_unlock(&mutex);
    return descriptor;
}
