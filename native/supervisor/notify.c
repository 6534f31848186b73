#include "supervisor/notify.h"

#include <pthread.h>
#include <stdatomic.h>

#include "core/labels.h"
#include "core/run.h"
#include "core/shapes.h"
#include "supervisor/cores.h"
#include "supervisor/dispatch.h"
#include "supervisor/enforce.h"
#include "supervisor/resume.h"
#include "supervisor/trace.h"

static atomic_bool any_left;

/* Of what we know: under rules even a read changes what the guard does. */
bool notify_changes_nothing(const struct seccomp_notif *request)
{
    struct call call = {.number = request->data.nr};
    if (run->enforcing || kind_of(&call) != OPEN)
        return !run->enforcing && kind_of(&call) == WRITE;
    int flags_at = shape_of(call.number)->flags;
    return flags_at != NO && !(request->data.args[flags_at] & WRITING_FLAGS);
}

/* Returns NULL if the call has been refused. */
struct task *notify_caller(const struct seccomp_notif *request)
{
    struct task *task = task_find(request->pid);
    if (!task || !task->process) {
        reply_now(request->id, -ENOSYS, false);
        return NULL;
    }
    task_has_moved(task);
    task->vforking = task->interrupted = false;
    task->notification = request->id;
    task->call = (struct call){.number = request->data.nr};
    memcpy(task->call.args, request->data.args, sizeof task->call.args);
    return task;
}

/* For a call that is to be answered, or passed to the kernel. */
static struct reply *conclude(struct task *task, enum course course)
{
    if (task->act->unrecorded && task->act->result >= 0)
        enforce_file_took_effect(task); /* before the task can go on */
    if (task->diverted)
        untether(task);
    else
        cores_answered(task, task->act->kind == OPEN && task->act->fd >= 0);
    task->diverted = false;
    return reply_queue(task, course == PASS);
}

static void divert(struct task *task)
{
    tether(task);
    trace_divert(task);
    reply_now(task->notification, -ERESTARTNOINTR, false);
}

static void follow_briefly(struct task *task)
{
    trace_briefly(task);
    reply_now(task->notification, 0, true);
}

static struct reply *leave_to_tracer(struct task *task, enum left left)
{
    task->left = left;
    task->parked = true;
    any_left = true;
    return NULL;
}

static struct reply *begin(struct task *task)
{
    enum course course = act_begin(task, true);
    if (course == PASS || course == ANSWER)
        return conclude(task, course);
    if (course == FOLLOW && may_be_brief(task->act))
        return leave_to_tracer(task, LEFT_TO_FOLLOW);
    act_drop(task);
    return leave_to_tracer(task, course == FOLLOW ? LEFT_TO_DIVERT : LEFT_NOTHING);
}

struct reply *notify_begin(struct task *task)
{
    static pthread_mutex_t writing = PTHREAD_MUTEX_INITIALIZER; /* output is queued as it left */
    enum kind kind = kind_of(&task->call);
    if (task->diverted || kind == EXEC)
        return leave_to_tracer(task, LEFT_TO_DECIDE);
    if (kind == DUPLICATE) /* it writes its events as it goes */
        replies_settle();
    if (kind != WRITE)
        return begin(task);
    pthread_mutex_lock(&writing);
    struct reply *reply = begin(task);
    pthread_mutex_unlock(&writing);
    return reply;
}

void notify_decide(struct task *task)
{
    enum course course = act_begin(task, !task->diverted);
    task->parked = course == WAIT;
    if (course == PASS || course == ANSWER) {
        reply_send(conclude(task, course));
        return labels_record();
    }
    if (course == FOLLOW && task->diverted) {
        reply_now(task->notification, 0, true);
        return trace_await_held(task);
    }
    if (course == FOLLOW && may_be_brief(task->act))
        return follow_briefly(task);
    act_drop(task);
    if (course == FOLLOW)
        divert(task);
}

void notify_serve_left(void)
{
    if (!atomic_exchange(&any_left, false))
        return;
    for (struct task *task = NULL; (task = task_next(task));) {
        enum left left = task->left;
        task->left = LEFT_NOTHING;
        if (left == LEFT_TO_DECIDE) {
            notify_decide(task);
        } else if (left != LEFT_NOTHING) {
            task->parked = false;
            (left == LEFT_TO_FOLLOW ? follow_briefly : divert)(task);
        }
    }
}
