#include "supervisor/file_calls.h"

#include <linux/openat2.h>
#include <sys/mount.h>

#include "core/files.h"
#include "core/kernel.h"
#include "core/listener.h"
#include "core/run.h"
#include "core/shapes.h"
#include "supervisor/enforce.h"
#include "supervisor/holds.h"
#include "supervisor/perform.h"

static void decode(struct task *task)
{
    struct act *act = task->act;
    const struct call *call = &task->call;
    const struct shape *shape = shape_of(call->number);
    file_arguments(task);
    if (shape->text != NO && task_string(task, call->args[shape->text], act->given, PATH_MAX))
        act->other.unresolved = act->kind == SYMLINK;

    unsigned how = 0, other_how = 0;
    struct open_how wish = {0};
    switch (act->kind) {
    case OPEN:
        if (call->number == SYS_openat2) {
            task_read(task, call->args[2], &wish, sizeof wish);
            act->flags = wish.flags;
        }
        how = LOOKING;
        if (!(act->flags & O_NOFOLLOW) && ~act->flags & (O_CREAT | O_EXCL))
            how |= FOLLOWING;
        if (wish.resolve & RESOLVE_IN_ROOT)
            how |= IN_ROOT;
        break;
    case LINK:
        other_how = (act->flags & AT_SYMLINK_FOLLOW ? FOLLOWING : LOOKING) |
                    (act->flags & AT_EMPTY_PATH ? EMPTY_IS_FD : 0);
        break;
    case CHMOD:
    case TRUNCATE:
        how = (act->flags & AT_SYMLINK_NOFOLLOW ? LOOKING : FOLLOWING) |
              (act->flags & AT_EMPTY_PATH ? EMPTY_IS_FD : 0);
        break;
    case MOUNT:
        how = other_how = FOLLOWING | EMPTY_IS_FD;
        if (call->number == SYS_mount)
            task_string(task, call->args[2], act->filesystem, sizeof act->filesystem);
        if (call->number == SYS_mount && act->flags & (MS_BIND | MS_MOVE) && *act->given)
            locate(task, NO, 0, FOLLOWING, &act->other);
        break;
    default:
        break;
    }
    locate(task, shape->folder, shape->path, how, &act->place);
    if (shape->other_path != NO)
        locate(task, shape->other_folder, shape->other_path, other_how, &act->other);
    act->existed = !act->place.error;
}

/* Such an open follows no link, never waits, and if it works has made the file that its descriptor
 * names. So only one that fails need be looked up. */
static bool can_wait_to_be_located(struct task *task)
{
    file_arguments(task);
    return kernel->stops_are_slow && !run->enforcing && task->call.number == SYS_openat &&
           !(~task->act->flags & (O_CREAT | O_EXCL)) && !(task->act->flags & O_PATH) &&
           !task->interrupted && !task->process->threaded;
}

void file_locate_late(struct task *task, long result)
{
    if (task->act->unlocated && result < 0)
        decode(task);
}

enum course file_begin(struct task *task)
{
    struct act *act = task->act;
    if (!task->process->program)
        return PASS;
    if (can_wait_to_be_located(task)) {
        act->brief = act->unlocated = act->place.unresolved = true;
        return FOLLOW;
    }
    const struct shape *shape = shape_of(task->call.number);
    act->harmless = task->call.number == SYS_ftruncate || /* it was judged when it was opened */
                    (act->kind == OPEN && shape->flags != NO &&
                     task->call.args[shape->flags] & O_PATH);
    /* What the kernel acts on must be what was judged. And where we act in a task's place, we rely
     * on no name changing behind our back. */
    if ((run->enforcing && !act->harmless) ||
        (listener_descriptor() >= 0 && act->kind > TRUNCATE && act->kind != CHMOD))
        act_hold(task);
    decode(task);
    enum course course = enforce_file(task);
    if (course != PASS)
        return course;
    if (act->notified)
        return perform(task);
    return kernel->stops_are_slow ? perform_to_save_stops(task) : FOLLOW;
}
