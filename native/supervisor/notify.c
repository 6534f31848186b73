#include "supervisor/notify.h"

#include <linux/seccomp.h>
#include <sys/ioctl.h>

#include "core/listener.h"
#include "supervisor/cores.h"
#include "supervisor/dispatch.h"
#include "supervisor/holds.h"
#include "supervisor/resume.h"

static void reply(const struct task *task, long result, uint32_t flags)
{
    struct seccomp_notif_resp response = {.id = task->notification,
                                          .val = result < 0 ? 0 : result,
                                          .error = result < 0 ? result : 0,
                                          .flags = flags};
    bool crowded = !is_alone(task);
    if (crowded)
        listener_wake_here(false);
    listener_control(SECCOMP_IOCTL_NOTIF_SEND, &response);
    if (crowded)
        listener_wake_here(true);
}

void notify_decide(struct task *task)
{
    bool traced = task->diverted;
    enum course course = act_begin(task, !traced);
    task->parked = course == WAIT;
    if (course == FOLLOW && traced) {
        reply(task, 0, SECCOMP_USER_NOTIF_FLAG_CONTINUE);
        if (task->act->held)
            hold_await(task);
        return;
    }
    long result = task->act->result;
    bool answered = task->act->answered;
    act_drop(task); /* first, for a file that we still had open to write could not be run */
    if (course == WAIT)
        return;
    task->diverted = false;
    if (course == FOLLOW) {
        tether(task);
        trace_divert(task);
        return reply(task, -ERESTARTNOINTR, 0);
    }
    if (traced)
        untether(task);
    else
        cores_count(task);
    if (!answered)
        reply(task, course == PASS ? 0 : result,
              course == PASS ? SECCOMP_USER_NOTIF_FLAG_CONTINUE : 0);
}

void notify_serve(void)
{
    struct seccomp_notif request = {0};
    if (listener_control(SECCOMP_IOCTL_NOTIF_RECV, &request))
        return;
    struct task *task = task_find(request.pid);
    if (!task || !task->process)
        return reply(&(struct task){.notification = request.id}, -ENOSYS, 0);
    task->vforking = task->interrupted = false;
    task->notification = request.id;
    task->call = (struct call){.number = request.data.nr};
    memcpy(task->call.args, request.data.args, sizeof task->call.args);
    notify_decide(task);
}
