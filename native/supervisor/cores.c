#include "supervisor/cores.h"

#include <pthread.h>

#include "core/kernel.h"
#include "core/listener.h"

#define ALONE_AFTER 8 /* stops in a row by one task */
#define PINNED_MS 30  /* and then another core may have become the better one */

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pid_t caller;
static struct task *tied;
static unsigned streak;
static _Atomic bool spread;
static cpu_set_t our_cores;
static int usable = 1;
static _Thread_local pid_t this_thread;
static pid_t pinned; /* the thread of ours that is, or 0 */
static int our_core;
static int64_t pinned_ns;

static bool pin(pid_t tid, int core)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(core, &one);
    return !sched_setaffinity(tid, sizeof one, &one);
}

/* Since Linux 6.12 a task that asks for short turns gets the core sooner when it wakes. */
void cores_start(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        uint32_t nice, priority;
        uint64_t runtime_ns, deadline, period;
    } wish;
    this_thread = gettid();
    if (!sched_getaffinity(0, sizeof our_cores, &our_cores))
        usable = CPU_COUNT(&our_cores);
    if (syscall(SYS_sched_getattr, 0, &wish, sizeof wish, 0))
        return;
    wish.runtime_ns = 100000;
    syscall(SYS_sched_setattr, 0, &wish, 0);
}

/* A new thread has the cores that its creator had at the time. */
void cores_join(void)
{
    this_thread = gettid();
    sched_setaffinity(0, sizeof our_cores, &our_cores);
}

/* A task that is given a descriptor wakes us. Among several busy tasks we had best wait for its next
 * call, and not push it off its core only to find none. */
void cores_defer(void)
{
    bool on = spread;
    static _Thread_local int policy = -1;
    static _Thread_local bool is_on;
    if (policy < 0)
        policy = syscall(SYS_sched_getscheduler, 0);
    if (on != is_on && policy == SCHED_OTHER)
        syscall(SYS_sched_setscheduler, 0, (is_on = on) ? SCHED_BATCH : SCHED_OTHER, &(int){0});
}

/* Several busy tasks would all be herded onto one core by waking each other there. */
void cores_spread(bool on)
{
    if (on != spread)
        listener_wake_here(!on);
    spread = on;
}

bool cores_are_spread(void)
{
    return spread;
}

int cores_usable(void)
{
    return usable;
}

static bool has_streak(const struct task *task)
{
    return !kernel->schedules_in_userspace && !spread && task->tid == caller && streak >= ALONE_AFTER;
}

bool is_alone(const struct task *task)
{
    pthread_mutex_lock(&mutex);
    bool alone = has_streak(task);
    pthread_mutex_unlock(&mutex);
    return alone;
}

static void unpin(void)
{
    if (pinned)
        sched_setaffinity(pinned, sizeof our_cores, &our_cores);
    pinned = 0;
}

static void tie(struct task *task)
{
    if (!has_streak(task) || (tied && pinned == this_thread))
        return;
    int core = pinned ? our_core : sched_getcpu();
    if (!tied && (core < 0 || core >= CPU_SETSIZE ||
                  sched_getaffinity(task->tid, sizeof task->cores, &task->cores) ||
                  !CPU_ISSET(core, &task->cores)))
        return;
    if (pinned != this_thread) {
        if (!pin(0, core))
            return;
        if (!pinned)
            pinned_ns = now_ns(CLOCK_MONOTONIC);
        unpin();
        pinned = this_thread;
        our_core = core;
    }
    if (!tied && pin(task->tid, core)) {
        tied = task;
        task->was_tethered = true;
    }
}

void tether(struct task *task)
{
    tie(task);
}

static void untie(void)
{
    if (tied)
        sched_setaffinity(tied->tid, sizeof tied->cores, &tied->cores);
    tied = NULL;
}

/* Frees us too, so that the next task that calls can pull us to its own core. */
static void let_go(void)
{
    untie();
    unpin();
    streak = 0;
}

int cores_patience_ms(int otherwise)
{
    if (!pinned)
        return otherwise;
    int64_t left = PINNED_MS - (now_ns(CLOCK_MONOTONIC) - pinned_ns) / 1000000;
    if (left > 0)
        return otherwise >= 0 && otherwise < left ? otherwise : left;
    let_go();
    return otherwise;
}

static void count(const struct task *task)
{
    if (task->tid == caller)
        streak++;
    else
        let_go();
    caller = task->tid;
}

/* A plain answer wakes the task on our core anyway. One with a descriptor does not. */
void cores_answered(struct task *task, bool with_descriptor)
{
    pthread_mutex_lock(&mutex);
    if (with_descriptor)
        tie(task);
    count(task);
    pthread_mutex_unlock(&mutex);
}

void untether(struct task *task)
{
    untie();
    task->was_tethered = false;
    count(task);
}

/* A child has the cores that its creator had at the time, and is still at its first stop. */
void cores_born(const struct task *child, const struct task *creator)
{
    if (creator && creator->was_tethered)
        sched_setaffinity(child->tid, sizeof creator->cores, &creator->cores);
}

void cores_forget(const struct task *task)
{
    if (task == tied)
        tied = NULL;
}
