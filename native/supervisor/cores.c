#include "supervisor/cores.h"

#include "core/kernel.h"

#define ALONE_AFTER 8 /* stops in a row by one task */
#define PINNED_MS 30  /* and then another core may have become the better one */

static pid_t caller;
static struct task *tied;
static unsigned streak;
static cpu_set_t our_cores;
static int our_core = -1; /* if we are pinned */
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
    sched_getaffinity(0, sizeof our_cores, &our_cores);
    if (syscall(SYS_sched_getattr, 0, &wish, sizeof wish, 0))
        return;
    wish.runtime_ns = 100000;
    syscall(SYS_sched_setattr, 0, &wish, 0);
}

bool is_alone(const struct task *task)
{
    return !kernel->schedules_in_userspace && task->tid == caller && streak >= ALONE_AFTER;
}

void tether(struct task *task)
{
    if (!is_alone(task) || tied)
        return;
    int core = our_core < 0 ? sched_getcpu() : our_core;
    if (core < 0 || core >= CPU_SETSIZE ||
        sched_getaffinity(task->tid, sizeof task->cores, &task->cores) ||
        !CPU_ISSET(core, &task->cores))
        return;
    if (our_core < 0) {
        if (!pin(0, core))
            return;
        our_core = core;
        pinned_ns = now_ns(CLOCK_MONOTONIC);
    }
    tied = pin(task->tid, core) ? task : NULL;
    task->was_tethered |= tied != NULL;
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
    if (our_core >= 0)
        sched_setaffinity(0, sizeof our_cores, &our_cores);
    our_core = -1;
    streak = 0;
}

int cores_patience_ms(int otherwise)
{
    if (our_core < 0)
        return otherwise;
    int64_t left = PINNED_MS - (now_ns(CLOCK_MONOTONIC) - pinned_ns) / 1000000;
    if (left > 0)
        return otherwise >= 0 && otherwise < left ? otherwise : left;
    let_go();
    return otherwise;
}

void cores_count(const struct task *task)
{
    if (task->tid == caller)
        streak++;
    else
        let_go();
    caller = task->tid;
}

void untether(struct task *task)
{
    untie();
    task->was_tethered = false;
    cores_count(task);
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
