#include "core/act.h"

#include <pthread.h>
#include <stddef.h>

#include "core/events.h"
#include "core/shapes.h"

/* An act is large, and one thread may drop what another has made. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct act *spares[32];
static size_t spare_count;

void act_close(struct act *act)
{
    place_close(&act->place);
    place_close(&act->other);
    if (act->fd >= 0)
        close(act->fd);
    if (act->socket >= 0)
        close(act->socket);
    act->fd = act->socket = -1;
}

void act_drop(struct task *task)
{
    struct act *act = task->act;
    if (!act)
        return;
    act_close(act);
    free(act->bytes);
    pthread_mutex_lock(&mutex);
    if (spare_count < COUNT(spares))
        spares[spare_count++] = act;
    else
        free(act);
    pthread_mutex_unlock(&mutex);
    task->act = NULL;
}

struct act *act_new(struct task *task, bool notified)
{
    act_drop(task);
    pthread_mutex_lock(&mutex);
    struct act *act = spare_count ? spares[--spare_count] : allocate(sizeof *act);
    pthread_mutex_unlock(&mutex);
    memset(act, 0, offsetof(struct act, given) + 1);
    memset(&act->place, 0, offsetof(struct place, path) + 1);
    memset(&act->other, 0, offsetof(struct place, path) + 1);
    *act->place.asked = *act->other.asked = 0;
    act->place.handle = act->other.handle = -1;
    act->fd = act->socket = act->place.folder = act->other.folder = -1;
    act->kind = kind_of(&task->call);
    act->notified = notified;
    return task->act = act;
}

void act_event(const char *kind, const struct task *task, long result)
{
    const struct act *act = task->act;
    event_begin(kind, task->process);
    if (result < 0)
        event_unsigned("errno", -result);
    if (act->denied)
        event_text("denied", act->denied);
    event_flag("unresolved", act->place.unresolved || act->other.unresolved);
}

/* Ends an act that the kernel will not see: one that we refused, or carried out ourselves. */
enum course act_answer(struct task *task, long result, const char *rule)
{
    task->act->denied = rule;
    task->act->result = result;
    task->act->unrecorded = true;
    return ANSWER;
}

void record_syscall(const struct task *task, const long *result, const char *denied)
{
    record_syscall_with(task, result, denied, NULL);
}

/* Without `strings`, the arguments that are paths are read from the task. */
void record_syscall_with(const struct task *task, const long *result, const char *denied,
                         char *const strings[6])
{
    const struct call *call = &task->call;
    char name[32];
    if (kind_of(call) == UNKNOWN)
        snprintf(name, sizeof name, "%s_%ld", call->foreign ? "foreign" : "syscall", call->number);
    event_begin("syscall", task->process);
    event_text("name", kind_of(call) == UNKNOWN ? name : syscalls[call->number].name);
    event_list("args", COUNT(call->args));
    unsigned paths = strings ? 0 : path_arguments(call);
    for (size_t i = 0; i < COUNT(call->args); i++) {
        char text[PATH_MAX];
        if (strings && strings[i])
            event_text(NULL, strings[i]);
        else if (paths >> i & 1 && !task_string(task, call->args[i], text, sizeof text))
            event_text(NULL, text);
        else
            event_number(NULL, call->args[i]);
    }
    if (result)
        event_number("result", *result);
    if (result && *result < 0 && *result > -4096)
        event_unsigned("errno", -*result);
    if (denied)
        event_text("denied", denied);
    event_end();
}
