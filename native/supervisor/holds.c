#include "supervisor/holds.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "core/act.h"
#include "core/kernel.h"
#include "core/run.h"
#include "supervisor/lock.h"
#include "supervisor/resume.h"

#define DISK_PATIENCE_NS 2000000000

static bool holding;

static bool has_news(const struct task *task)
{
    siginfo_t info = {0};
    return waitid(P_PID, task->tid, &info, WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL) ||
           info.si_pid;
}

/* Waits until a task has stopped, died or gone to sleep. A sleep that no signal ends is usually a
 * wait for the disk, in the middle of a call; but it may be for us, so patience is limited. */
static void await_rest(const struct task *task)
{
    bool waits_for_others = task->vforking || (task->act && task->act->kind == EXEC);
    int64_t give_up_ns = 0;
    for (int turn = 0; !has_news(task); turn++) {
        if (turn < 4) {
            sched_yield();
            continue;
        }
        char state = task_state(task);
        if (state != 'R' && (state != 'D' || waits_for_others || lock_is_awaited_by(task->tid)))
            return;
        if (state == 'R' || !give_up_ns)
            give_up_ns = now_ns(CLOCK_MONOTONIC) + DISK_PATIENCE_NS;
        else if (now_ns(CLOCK_MONOTONIC) > give_up_ns)
            return;
        run_heed_kill();
        nanosleep(&(struct timespec){0, 20000}, NULL);
    }
}

/* Until we are back in the main loop, no other task runs its own code or ends a call. So nothing
 * can change this task's arguments, its descriptors, or what its paths lead to. */
static void hold_others(struct task *task)
{
    holding = true;
    /* A followed call stops on its way out anyway. To interrupt it could keep the two ends of a
     * FIFO from ever meeting. */
    for (struct task *other = NULL; (other = task_next(other));)
        if (other != task && !other->parked && !other->act && !has_news(other)) {
            other->lingers = kernel->stops_are_slow && other->process != task->process;
            ptrace(PTRACE_INTERRUPT, other->tid, 0, 0);
        }
    for (struct task *other = NULL; (other = task_next(other));)
        if (other != task && !other->parked)
            await_rest(other);
}

/* A call that sleeps, as the open of a FIFO does, has read its arguments. */
void hold_await(struct task *task)
{
    await_rest(task);
    siginfo_t info = {0};
    if (!task->entering || waitid(P_PID, task->tid, &info, WSTOPPED | WNOHANG | __WALL) ||
        !info.si_pid)
        return;
    task->entering = false;
    trace_resume(task, 0);
    await_rest(task);
}

void act_hold(struct task *task)
{
    if (task->act->held || task->act->notified)
        return;
    hold_others(task);
    task->act->held = true;
}

/* Since this was last asked. */
bool holds_were_taken(void)
{
    bool taken = holding;
    holding = false;
    return taken;
}
