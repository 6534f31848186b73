#include "ebpf/plans.h"

#include "core/output.h"
#include "core/shapes.h"
#include "core/spec.h"

static const struct way NO_WAY = {.folder = NO, .path = NO};
static const uint16_t NOTICES[MOUNT + 1] = {
    [OPEN] = FS_OPEN,   [TRUNCATE] = FS_MODIFY, [UNLINK] = FS_DELETE,
    [LINK] = FS_CREATE, [SYMLINK] = FS_CREATE,  [RENAME] = FS_MOVED_FROM | FS_MOVED_TO,
    [MKDIR] = FS_CREATE, [MKNOD] = FS_CREATE,   [CHMOD] = FS_ATTRIB,
};

static void plan_files(long number, struct plan *plan)
{
    const struct shape *shape = shape_of(number);
    struct way *first = &plan->ways[0], *second = &plan->ways[1];
    plan->what = ON_FILES;
    plan->flags = shape->flags;
    plan->texts = shape->text != NO; /* which is the first argument, if any is */
    *first = (struct way){.folder = shape->folder, .path = shape->path};
    *second = (struct way){.folder = shape->other_folder, .path = shape->other_path};
    plan->notices = NOTICES[syscalls[number].kind] | (number == SYS_openat2 ? FS_MODIFY : 0);
    plan->first_copy = plan->strings ? __builtin_ctz(plan->strings) : 0;
    switch (syscalls[number].kind) {
    case OPEN:
        plan->what = number == SYS_openat2 ? ON_OPEN_HOW : ON_OPEN;
        first->follows = true;
        first->unless = O_NOFOLLOW | O_EXCL;
        break;
    case LINK:
        second->unless = AT_SYMLINK_FOLLOW;
        second->reaches = true;
        break;
    case CHMOD:
    case TRUNCATE:
        first->follows = true;
        first->unless = AT_SYMLINK_NOFOLLOW;
        break;
    case MOUNT:
        first->follows = second->follows = true;
        if (number == SYS_mount) { /* its source may be a path, and then comes its filesystem */
            second->path = 0;
            plan->texts |= 1 << 2;
        }
        break;
    default:
        break;
    }
}

static void plan_output(long number, struct plan *plan)
{
    bool buffer = number == SYS_write || number == SYS_pwrite64;
    plan->what = syscalls[number].kind != WRITE ? BARE : buffer ? ON_BUFFER : ON_VECTOR;
    plan->outputs = number == SYS_mmap ? 1 << 4
                    : syscalls[number].kind == DUPLICATE && number != SYS_dup && number != SYS_fcntl
                        ? 1 << 0 | 1 << 1
                        : 1 << output_argument(number);
}

void plans_fill(struct settings *settings)
{
    settings->all_syscalls = spec->all_syscalls;
    settings->lite = spec->lite;
    settings->open_writes = WRITING_FLAGS;
    for (long number = 0; number < PLANS; number++) {
        enum kind kind = syscalls[number].kind;
        struct plan *plan = &settings->plans[number];
        *plan = (struct plan){.flags = NO, .ways = {NO_WAY, NO_WAY}};
        plan->strings = path_arguments(&(struct call){.number = number});
        if (kind >= OPEN && kind <= MOUNT) {
            plan_files(number, plan);
        } else if (kind == EXEC) {
            bool at = number == SYS_execveat;
            plan->what = ON_EXEC;
            plan->ways[0] = (struct way){.folder = at ? 0 : NO, .path = at, .follows = true};
        } else if (kind == WRITE || kind == COPY || kind == DUPLICATE || number == SYS_mmap ||
                   number == SYS_ioctl) {
            if (!spec->lite)
                plan_output(number, plan);
        } else if (kind >= CONNECT) {
            plan->what = kind == CONNECT         ? ON_CONNECT
                         : kind == BIND          ? ON_BIND
                         : kind == LISTEN        ? ON_LISTEN
                         : number == SYS_sendto  ? ON_SENDTO
                         : number == SYS_sendmsg ? ON_SENDMSG
                                                 : ON_SENDMMSG;
        }
    }
}
