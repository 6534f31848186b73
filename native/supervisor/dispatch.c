#include "supervisor/dispatch.h"

#include "core/exec.h"
#include "core/files.h"
#include "core/kernel.h"
#include "core/output.h"
#include "core/refusals.h"
#include "core/run.h"
#include "core/spec.h"
#include "supervisor/enforce.h"
#include "supervisor/file_calls.h"
#include "supervisor/filter.h"
#include "supervisor/holds.h"
#include "supervisor/registers.h"
#include "supervisor/sockets.h"
#include "supervisor/writes.h"

void act_record(struct task *task, long result)
{
    enum kind kind = task->act->kind;
    if (kind == EXEC)
        exec_failed(task, result);
    if (kind >= OPEN && kind <= MOUNT) {
        file_locate_late(task, result);
        file_finish(task, result);
        enforce_file_done(task, result);
    }
    if (kind == WRITE || kind == COPY)
        output_finish(task, result);
    if (kind >= CONNECT)
        socket_finish(task, result);
}

static enum course exec_begin(struct task *task)
{
    const struct place *place = &task->act->place;
    exec_locate(task);
    /* A search along PATH takes no stop. */
    if (task->act->notified && place->error == ENOENT && !place->indirect && !place->unresolved) {
        task_refresh(task);
        if (task->like_us)
            return act_answer(task, -ENOENT, NULL);
    }
    if (!run->enforcing || task->act->place.error)
        return FOLLOW;
    /* This gives a refusal a clean EPERM. What binds is the ruling once the kernel has its copy. */
    struct words argv = exec_asked_argv(task);
    enum course course = enforce_exec(task, argv);
    free(argv.bytes);
    return course == PASS ? FOLLOW : course;
}

static enum course dispatch(struct task *task)
{
    if (is_change_of_folder(task->call.number) && run_has(RUN_SEES_MOVES))
        task_is_moving(task);
    switch (task->act->kind) {
    case ALLOWED:
    case UNKNOWN:
    case ABSENT:
    case FORBIDDEN:
    case GUARDED:
        return refuse_if_forbidden(task);
    case STATUS:
        task->landlocked |= task->call.number == SYS_landlock_restrict_self;
        if (task->call.number == SYS_unshare && task->call.args[0] & CLONE_NEWNS)
            run_mark(RUN_NESTED);
        task->unshared_pids |=
            task->call.number == SYS_setns ||
            (task->call.number == SYS_unshare && task->call.args[0] & CLONE_NEWPID);
        /* Tasks can share a root, and we rely on knowing where theirs is. */
        if (task->call.number == SYS_chroot)
            act_hold(task);
        return FOLLOW;
    case DUPLICATE:
        return output_duplicate(task);
    case EXEC:
        return exec_begin(task);
    case WRITE:
    case COPY:
        return output_begin(task);
    case SOCKET:
        return refuse_if_forbidden(task) == ANSWER ? ANSWER : socket_begin(task);
    case CONNECT:
    case BIND:
    case LISTEN:
    case SEND:
        return socket_begin(task);
    default:
        return file_begin(task);
    }
}

/* With `notified`, FOLLOW only asks for the call to be started again under ptrace. */
enum course act_begin(struct task *task, bool notified)
{
    struct act *act = act_new(task, notified);
    long number = task->call.number;
    /* The guard sees that a process has read from the count in /proc/PID/io, which misses these. */
    if (number == SYS_splice || number == SYS_tee || number == SYS_vmsplice ||
        number == SYS_sendmsg || number == SYS_sendmmsg)
        enforce_drained(task);
    enum course course = dispatch(task);
    /* A notified act on files is recorded when it has been answered: see replies.h. */
    if (act->unrecorded && !(notified && act->kind >= OPEN && act->kind <= MOUNT)) {
        act_record(task, act->result);
        act->unrecorded = false;
    }
    if (!spec->all_syscalls || !task->process->program || course == WAIT)
        return course;
    if (course == ANSWER && act->kind >= EXEC && act->kind != SOCKET)
        record_syscall(task, &act->result, NULL);
    if (course == ANSWER && task->call.number == SYS_clone3)
        record_syscall(task, &act->result, NULL);
    if (course == PASS)
        act->kind = ALLOWED;
    return course == PASS ? FOLLOW : course;
}

void act_finish(struct task *task, long result)
{
    if (task->act->seeking) {
        task->position = result;
        task->knows_position = true;
        return registers_repeat(task->tid, &task->call);
    }
    int changed = task->act->changed_argument;
    if (changed)
        registers_argument(task->tid, changed, task->call.args[changed]);
    if (task->act->kind == STATUS || task->act->kind == MOUNT)
        tasks_status_changed();
    if (spec->all_syscalls && task->process->program)
        record_syscall(task, &result, NULL);
    if (kernel->fails_interrupted_connects && task->act->kind == CONNECT &&
        task->act->endpoint.domain != AF_UNIX)
        result = socket_restart_connect(task, result);
    if (!RESTARTS(result))
        act_record(task, result);
}
