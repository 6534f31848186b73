#include "supervisor/resume.h"

#include <sys/ptrace.h>
#include <sys/sysmacros.h>

#include "core/act.h"
#include "core/run.h"
#include "supervisor/cores.h"

static bool resting; /* the kernel is about to save the tasks */

void trace_resume(struct task *task, int signal)
{
    task->parked = false;
    if (task->act && task->act->kind >= OPEN)
        tether(task);
    else if (!task->diverted)
        untether(task);
    if (task->act && task->act->brief) { /* it stops for this as soon as the call returns */
        ptrace(PTRACE_INTERRUPT, task->tid, 0, 0);
        ptrace(PTRACE_CONT, task->tid, 0, signal);
        return;
    }
    bool stops_again = task->act || task->diverted || resting;
    ptrace(stops_again ? PTRACE_SYSCALL : PTRACE_CONT, task->tid, 0, signal);
}

/* Never within a call that we follow: it may have been judged while the other tasks were held. */
void resume_or_rest(struct task *task)
{
    task->resting = resting && !task->act;
    if (!task->resting)
        trace_resume(task, 0);
}

/* Makes a task that waits on a notification stop as soon as it is answered. */
void trace_divert(struct task *task)
{
    task->diverted = true;
    ptrace(PTRACE_INTERRUPT, task->tid, 0, 0);
}

static bool opens_without_waiting(const struct facts *file)
{
    bool is_terminal = S_ISCHR(file->mode) && file->special == makedev(5, 0); /* /dev/tty */
    return !file->mode || S_ISREG(file->mode) || S_ISDIR(file->mode) || is_terminal ||
           harmless_device(file);
}

/* Of a notified call that only the kernel can carry out, such as an exec, or an open in /proc or
 * with O_PATH. Nobody is held for a brief call, so rules must have no say in it. */
bool may_be_brief(const struct act *act)
{
    if (act->kind != OPEN)
        return act->kind == EXEC && !run->enforcing;
    return !act->place.unresolved &&
           (act->harmless || (!run->enforcing && opens_without_waiting(&act->place.facts)));
}

/* Once it is let continue, the task stops once, on its way out. A diverted call takes three stops
 * and a second notification. */
void trace_briefly(struct task *task)
{
    task->act->notified = false;
    task->act->brief = true;
    if (task->act->kind == OPEN)
        tether(task);
    ptrace(PTRACE_INTERRUPT, task->tid, 0, 0);
}

/* gVisor can't save a task that is stopped by the filter, as a busy one is much of the time. So
 * before a checkpoint, each task that stops there is led on to its next stop, and kept in that. */
void trace_rest(bool on)
{
    resting = on;
    for (struct task *task = NULL; !on && (task = task_next(task));)
        if (task->resting) {
            task->resting = false;
            trace_resume(task, 0);
        }
}
