#include "supervisor/enforce.h"

#include <signal.h>

#include "core/events.h"
#include "core/files.h"
#include "core/labels.h"
#include "core/sha256.h"
#include "policy/enforcer.h"
#include "supervisor/replies.h"

/* PASS, WAIT, or ANSWER for an act that must fail; `task->refused_by` then names the rule. */
static enum course obey(struct task *task, struct ruling ruling)
{
    bool declined = ruling.effect == EFFECT_ASK && ruling.question == task->declined;
    task->declined = 0;
    if (ruling.effect == EFFECT_ALLOW)
        return PASS;
    /* A diverted call is judged twice, and one notice of it is enough. */
    struct identity notice = digest_of(ruling.target, strlen(ruling.target));
    bool repeated =
        ruling.effect == EFFECT_NOTIFY && task->diverted && same_file(notice, task->notice);
    task->notice = notice;
    replies_settle();
    if (!declined && !repeated)
        enforce_record_verdict(task, &ruling);
    if (ruling.effect == EFFECT_NOTIFY)
        return PASS;
    if (ruling.effect == EFFECT_ASK && !declined) {
        task->question = ruling.question;
        events_flush();
        return WAIT;
    }
    if (ruling.effect == EFFECT_KILL)
        kill(task->tid, SIGKILL);
    static _Thread_local char rule[256];
    snprintf(rule, sizeof rule, "%s", ruling.rule);
    task->refused_by = rule;
    return ANSWER;
}

static enum course obey_before(struct task *task, struct ruling ruling)
{
    enum course course = obey(task, ruling);
    return course == ANSWER ? act_answer(task, -EPERM, task->refused_by) : course;
}

void enforce_forked(const struct process *parent, const struct process *child)
{
    if (enforce_guard())
        guard_forked(enforce_guard(), parent ? parent->host_pid : 0, child->host_pid);
}

void enforce_threaded(const struct process *process)
{
    if (enforce_guard())
        guard_threaded(process->host_pid);
}

void enforce_exited(const struct process *process, int status)
{
    if (enforce_guard())
        guard_exited(enforce_guard(), process->host_pid, status);
    labels_record();
}

void enforce_drained(const struct task *task)
{
    if (enforce_guard() && guard_follows_pipes(enforce_guard()))
        guard_drained(enforce_guard(), task->process->host_pid);
    labels_record();
}

static struct guard_file file_of(struct place *place)
{
    if (place->handle < 0 && !place->error)
        place->handle = reopen(place, O_PATH);
    return (struct guard_file){place->path, *place->asked ? place->asked : NULL, place->handle};
}

enum course enforce_exec(struct task *task, struct words argv)
{
    struct guard_file file = file_of(&task->act->place);
    pid_t pid = task->process->host_pid;
    return obey_before(task, guard_exec(enforce_guard(), pid, &file, argv.bytes, argv.size));
}

enum course enforce_execed(struct task *task)
{
    struct guard *guard = enforce_guard();
    return guard ? obey(task, guard_execed(guard, task->process->host_pid)) : PASS;
}

/* 0 for an act that gives no access to a file's content. */
static int access_of(const struct act *act)
{
    if (act->kind != OPEN || act->flags & O_PATH)
        return act->kind == TRUNCATE ? ACCESS_WRITE : 0;
    return (act->flags & O_WRONLY && !(act->flags & O_RDWR) ? 0 : ACCESS_READ) |
           (opens_to_write(act->flags) ? ACCESS_WRITE : 0);
}

struct changes {
    size_t count;
    enum change kind;
    struct guard_file from[2], to[2];
};

static struct changes changes_of(struct act *act)
{
    struct guard_file place = file_of(&act->place);
    if (act->kind != RENAME && act->kind != LINK)
        return (struct changes){1, act->kind == UNLINK ? CHANGE_UNLINK : CHANGE_WRITE, {place}, {}};
    struct guard_file other = file_of(&act->other);
    if (act->kind == LINK)
        return (struct changes){1, CHANGE_LINK, {other}, {place}};
    return (struct changes){act->flags & RENAME_EXCHANGE ? 2 : 1, CHANGE_RENAME, {place, other},
                            {other, place}};
}

/* The error that the act is bound to end in, which makes it no business of the policy's. We give it
 * ourselves: a task with more rights than ours might get further, unjudged. */
static int doom(const struct act *act)
{
    const struct place *place = &act->place, *other = &act->other;
    bool moves = act->kind == RENAME || act->kind == LINK;
    bool makes_name = act->kind >= LINK && act->kind <= MKNOD;
    bool creates = makes_name || act->kind == BIND || (act->kind == OPEN && act->flags & O_CREAT);
    if (place->error && (place->folder < 0 || place->error != ENOENT || !creates))
        return place->error;
    if (moves && other->error && (other->folder < 0 || other->error != ENOENT || act->kind == LINK))
        return other->error;
    /* `mkdir -p` tries each folder on its way. */
    return makes_name && !place->error ? EEXIST : 0;
}

enum course enforce_file(struct task *task)
{
    struct act *act = task->act;
    pid_t pid = task->process->host_pid;
    if (!enforce_guard() || act->harmless || (act->kind == OPEN && !access_of(act)))
        return PASS;
    if (act->kind == MOUNT) /* an overlay shows files under identities of its own */
        return strcmp(act->filesystem, "overlay") ? PASS : act_answer(task, -EPERM, "unjudgeable");
    if (doom(act))
        return act_answer(task, -doom(act), NULL);
    if (act->place.unresolved || act->other.unresolved)
        return act_answer(task, -EPERM, "unjudgeable");
    if (access_of(act)) {
        struct guard_file file = file_of(&act->place);
        return obey_before(task, guard_open(enforce_guard(), pid, &file, access_of(act)));
    }
    struct changes changes = changes_of(act);
    enum course course = PASS;
    for (size_t i = 0; i < changes.count && course == PASS; i++)
        course = obey_before(task, guard_change(enforce_guard(), pid, changes.kind,
                                                &changes.from[i],
                                                changes.to[i].path ? &changes.to[i] : NULL));
    return course;
}

/* Once for each act. For an open that we carry out, before the task has the descriptor. */
void enforce_file_took_effect(struct task *task)
{
    struct act *act = task->act;
    pid_t pid = task->process->host_pid;
    if (!enforce_guard() || act->told || act->harmless || act->kind == MOUNT ||
        (act->kind == OPEN && !access_of(act)))
        return;
    act->told = true;
    if (access_of(act)) {
        struct guard_file file = file_of(&act->place);
        if (act->kind == OPEN) /* it may not have been there before; see record_open for `other` */
            file.fd = act->notified ? act->fd : act->other.folder;
        guard_opened(enforce_guard(), pid, &file, access_of(act),
                     !act->existed || (act->flags & O_TMPFILE) == O_TMPFILE);
    } else {
        struct changes changes = changes_of(act);
        for (size_t i = 0; i < changes.count; i++)
            guard_changed(enforce_guard(), pid, changes.kind, &changes.from[i],
                          changes.to[i].path ? &changes.to[i] : NULL);
    }
}

void enforce_file_done(struct task *task, long result)
{
    if (result >= 0)
        enforce_file_took_effect(task);
    labels_record();
}

enum course enforce_connect(struct task *task)
{
    const struct act *act = task->act;
    if (!enforce_guard())
        return PASS;
    return obey_before(task, guard_connect(enforce_guard(), task->process->host_pid, act->socket,
                                           (void *)&act->endpoint.address, act->endpoint.length));
}

void enforce_connected(struct task *task)
{
    const struct act *act = task->act;
    if (enforce_guard())
        guard_connected(enforce_guard(), task->process->host_pid, act->socket,
                        act->kind == BIND ? NULL : (void *)&act->endpoint.address,
                        act->endpoint.length);
}
