#include "core/refusals.h"

#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "core/output.h"
#include "core/run.h"

static enum course forbid(struct task *task, int error)
{
    task->act->result = -error;
    task->act->denied = "seccomp";
    record_syscall(task, &task->act->result, task->act->denied);
    return ANSWER;
}

/* The filter's tests again, since under `--syscalls all` every call comes here. */
static enum course guard(struct task *task)
{
    const uint64_t *args = task->call.args;
    uint32_t request = args[1];
    switch (task->call.number) {
    case SYS_clone:
        return args[0] & CLONE_UNTRACED ? forbid(task, EPERM) : PASS;
    case SYS_seccomp:
        return request & SECCOMP_FILTER_FLAG_NEW_LISTENER ? forbid(task, EBUSY) : PASS;
    case SYS_fsopen: /* programs then use mount, whose filesystem the policy can see */
        return run->enforcing ? forbid(task, ENOSYS) : PASS;
    case SYS_mmap:
        if (args[3] & MAP_SHARED && !(args[3] & MAP_ANONYMOUS))
            output_aliased(task, args[4]);
        return PASS;
    default:
        if (request == FICLONE || request == FICLONERANGE)
            output_aliased(task, args[0]);
        return request == TIOCSTI || request == TIOCLINUX ? forbid(task, EPERM) : PASS;
    }
}

/* ANSWER for a call that is refused, and else PASS. */
enum course refuse_if_forbidden(struct task *task)
{
    switch (task->act->kind) {
    case UNKNOWN:
    case ABSENT:
        if (task->call.number == SYS_clone3 && !task->call.foreign)
            return task->act->result = -ENOSYS, ANSWER;
        return forbid(task, ENOSYS);
    case FORBIDDEN:
        return forbid(task, EPERM);
    case GUARDED:
        return guard(task);
    case SOCKET: /* a network namespace does not confine vsock */
        return (int)task->call.args[0] == AF_VSOCK ? forbid(task, EAFNOSUPPORT) : PASS;
    default:
        return PASS;
    }
}
