#include "supervisor/perform.h"

#include <sys/sysmacros.h>

#include "core/files.h"
#include "core/names.h"
#include "core/run.h"

#define KNOWN_OPEN_FLAGS                                                                           \
    (O_WRONLY | O_RDWR | O_CREAT | O_EXCL | O_NOCTTY | O_TRUNC | O_APPEND | O_NONBLOCK | O_SYNC |  \
     O_DIRECT | O_LARGEFILE | O_DIRECTORY | O_NOFOLLOW | O_NOATIME | O_CLOEXEC)

#define READING_FLAGS (O_NOCTTY | O_NONBLOCK | O_LARGEFILE | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

static bool reachable(const struct place *place)
{
    return place->folder >= 0 && !place->indirect && *place->name;
}

/* The last component as the task wrote it, since a final slash changes what the kernel does. */
static const char *last(struct place *place)
{
    if (place->slash)
        strcat(place->name, "/");
    place->slash = false;
    return place->name;
}

static bool ordinary(const struct place *place)
{
    /* The special filesystems have no block device, and so have major number 0. */
    if (!place->error && major(place->facts.id.device))
        return true;
    struct statfs filesystem;
    int file = place->error ? place->folder : reopen(place, O_PATH);
    bool verdict = !fstatfs(file, &filesystem) && ordinary_filesystem(&filesystem);
    if (!place->error)
        close(file);
    return verdict;
}

/* The task may have rights that we lack, and has descriptors of its own to run out of. */
static enum course conclude(struct task *task, bool failed)
{
    if (failed && (errno == EACCES || errno == EPERM || errno == EMFILE || errno == ENOSYS ||
                   errno == ELOOP || errno == EWOULDBLOCK))
        return FOLLOW;
    return act_answer(task, failed ? -errno : 0, NULL);
}

static bool is_absent(const struct act *act)
{
    const struct place *place = &act->place;
    return place->error == ENOENT && !place->indirect && !place->unresolved &&
           !(act->flags & ~(uint64_t)KNOWN_OPEN_FLAGS) &&
           (!(act->flags & O_CREAT) || (place->folder < 0 && !(act->flags & O_DIRECTORY)));
}

static enum course perform_open(struct task *task)
{
    struct act *act = task->act;
    struct place *place = &act->place;
    uint32_t mode = place->facts.mode;
    if (task->call.number == SYS_openat2 || act->flags & ~(uint64_t)KNOWN_OPEN_FLAGS ||
        (act->flags & O_CREAT && act->flags & O_DIRECTORY))
        return FOLLOW;
    if (is_absent(act))
        return act_answer(task, -ENOENT, NULL);
    if (!reachable(place) ||
        (mode && !S_ISREG(mode) && !S_ISDIR(mode) && !harmless_device(&place->facts)) ||
        !ordinary(place))
        return FOLLOW;
    /* We must never wait, as we would for a lease that another task holds on the file. */
    uint64_t flags = act->flags | (act->flags & O_DIRECTORY ? 0 : O_NONBLOCK);
    act->fd = open_plainly(place->folder, last(place), flags,
                           act->flags & O_CREAT ? act->mode & 07777 : 0, 0);
    if (act->fd < 0)
        return conclude(task, true);
    if (flags != act->flags)
        fcntl(act->fd, F_SETFL, (int)act->flags);
    if (!mode)
        facts_of(act->fd, "", &place->facts);
    return act_answer(task, 0, NULL); /* the reply gives it the descriptor */
}

static long perform_change(struct task *task)
{
    struct act *act = task->act;
    int folder = act->place.folder, other = act->other.folder;
    const char *name = last(&act->place);
    switch (act->kind) {
    case UNLINK:
        return unlinkat(folder, name, act->flags);
    case RENAME:
        return syscall(SYS_renameat2, folder, name, other, last(&act->other), act->flags);
    case LINK:
        return linkat(other, act->other.name, folder, name, act->flags & ~AT_SYMLINK_FOLLOW);
    case SYMLINK:
        return symlinkat(act->given, folder, name);
    case MKDIR:
        return mkdirat(folder, name, act->mode);
    default:
        return syscall(SYS_fchmodat, folder, name, act->mode);
    }
}

static enum course perform_on_names(struct task *task)
{
    struct act *act = task->act;
    struct place *place = &act->place;
    if (!reachable(place) || act->other.unresolved)
        return FOLLOW;
    if ((act->kind == RENAME || act->kind == LINK) && !reachable(&act->other))
        return FOLLOW;
    /* The kernel guards only the mount points of the caller's own namespace. */
    if ((act->kind == UNLINK || act->kind == RENAME) && may_be_mount_point(place))
        return FOLLOW;
    if (act->kind == RENAME && may_be_mount_point(&act->other))
        return FOLLOW;
    /* The first would follow a link, and from our root. */
    if ((act->kind == LINK && act->other.slash) || (act->kind == CHMOD && act->flags))
        return FOLLOW;
    return conclude(task, perform_change(task));
}

enum course perform(struct task *task)
{
    static _Thread_local mode_t our_umask = -1;
    struct act *act = task->act;
    task_refresh(task);
    /* Whether a set-group-id bit stays depends on capabilities. */
    if (!task->like_us || task->landlocked || (act->kind == CHMOD && act->mode & S_ISGID))
        return FOLLOW;
    if (task->umask != our_umask)
        umask(our_umask = task->umask);

    if (task->call.number == SYS_fchmod)
        return fchmod(act->place.folder, act->mode) ? FOLLOW : conclude(task, false);
    return act->kind == OPEN ? perform_open(task) : perform_on_names(task);
}

/* Whether the kernel will let the task read the file that we have found, short of descriptors. */
static bool is_sure_to_open(const struct act *act)
{
    const struct place *place = &act->place;
    uint32_t mode = place->facts.mode;
    bool wants_folder = place->slash || act->flags & O_DIRECTORY;
    return !(act->flags & ~(uint64_t)READING_FLAGS) && reachable(place) && !place->unresolved &&
           (mode & 0444) == 0444 && (S_ISDIR(mode) || (S_ISREG(mode) && !wants_folder));
}

/* In gVisor a call that is followed costs three stops, and one that we answer costs one. All tasks
 * there have our user, and no fewer rights than we have; but we can't learn their umask, or give
 * them a descriptor.
 *
 * So one stop does for the open of a missing file; for unlink, rename and link, until the run makes
 * a mount namespace; and, without rules, for a one-threaded process's open of a file that all may
 * read, whose result is then not checked. Other acts on ordinary files take two. */
enum course perform_to_save_stops(struct task *task)
{
    struct act *act = task->act;
    const struct place *place = &act->place;
    bool opens = act->kind == OPEN && task->call.number != SYS_openat2;
    if (opens && !(act->flags & O_CREAT) && is_absent(act))
        return act_answer(task, -ENOENT, NULL);
    if (opens && !run->enforcing && !task->process->threaded && is_sure_to_open(act)) {
        act->foreseen = true;
        file_finish(task, 0);
        return PASS;
    }
    /* Two stops will do for a call that does not wait. One that does is then made again. */
    uint32_t mode = place->facts.mode;
    act->brief = act->kind != MOUNT && !task->interrupted && !S_ISFIFO(mode) &&
                 (!S_ISCHR(mode) || harmless_device(&place->facts));
    /* A nested sandbox has mount points that we don't know of. */
    bool on_names = act->kind >= UNLINK && act->kind <= SYMLINK;
    return on_names && !run_has(RUN_NESTED) ? perform_on_names(task) : FOLLOW;
}
