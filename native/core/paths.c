#include "core/paths.h"

#include <linux/magic.h>
#include <linux/openat2.h>

#include "core/kernel.h"
#include "core/names.h"
#include "core/run.h"

#define MAX_LINKS 40
#define PROC_ROOT_INODE 1

void place_of_fd(struct task *task, int fd, struct place *place)
{
    place_of_handle(task_path_fd(task, fd), place);
    name_for_run(task, place);
}

struct walk {
    struct task *task;
    int root, at; /* `root` is opened when first needed */
    int links;
    char *rest;
    char text[2 * NAME_BYTES]; /* `rest` lies at its end, and links are spliced in before it */
};

static bool is_kept(const struct task *task, int handle)
{
    return handle == task->root || handle == task->folder;
}

static bool move(struct walk *walk, int to)
{
    if (to < 0)
        return false;
    if (walk->at >= 0 && walk->at != walk->root && !is_kept(walk->task, walk->at))
        close(walk->at);
    walk->at = to;
    return true;
}

static int root_of(struct walk *walk)
{
    if (walk->root < 0)
        walk->root = task_root(walk->task);
    return walk->root;
}

static bool at_root(struct walk *walk)
{
    struct facts here, root;
    if (!facts_of(walk->at, "", &here) || !facts_of(root_of(walk), "", &root) ||
        !same_file(here.id, root.id))
        return false;
    if (here.mount)
        return here.mount == root.mount;
    char names[2][PATH_MAX + 1]; /* gVisor does not tell a file's mount */
    return name_of(walk->at, names[0], sizeof *names) &&
           name_of(walk->root, names[1], sizeof *names) && !strcmp(names[0], names[1]);
}

static bool is_proc_root(int folder, const struct facts *facts)
{
    struct facts link; /* gVisor numbers its /proc's root after what is in it */
    return kernel->renumbers_proc_root ? facts_of(folder, "thread-self", &link)
                       : facts->id.inode == PROC_ROOT_INODE;
}

/* /proc/self would name the supervisor, or nobody. */
static ssize_t link_text(struct walk *walk, const char *name, uint64_t proc_device, char *text)
{
    bool thread = !strcmp(name, "thread-self");
    if (!proc_device || (!thread && strcmp(name, "self")))
        return readlinkat(walk->at, name, text, PATH_MAX);
    const struct task *task = walk->task;
    const struct process *process = task->process;
    bool host = proc_device == run->host_proc_device, ours = proc_device == run->run_proc_device;
    return sprintf(text, thread ? "%d/task/%d" : "%d",
                   host ? process->host_pid : ours ? process->pid : process->inner_pid,
                   host ? task->tid : ours ? task->run_tid : task->inner_tid);
}

static bool follow_link(struct walk *walk, const char *name, struct place *place)
{
    struct statfs filesystem;
    struct facts folder = {0};
    if (++walk->links > MAX_LINKS)
        return errno = ELOOP, false;
    if (fstatfs(walk->at, &filesystem) || !facts_of(walk->at, "", &folder))
        return false;
    bool proc = filesystem.f_type == PROC_SUPER_MAGIC;
    /* The kernel may refuse to follow a link in a shared folder, or on a nosymfollow mount. */
    place->indirect |= proc || folder.mode & S_ISVTX || filesystem.f_flags & 0x2000;
    /* Below its root, a link in /proc leads to a file whatever its text says. */
    if (proc && !is_proc_root(walk->at, &folder))
        return move(walk, openat(walk->at, name, O_PATH));
    char text[PATH_MAX];
    ssize_t length = link_text(walk, name, proc ? folder.id.device : 0, text);
    if (length <= 0)
        return false;
    if (length > walk->rest - walk->text)
        return errno = ENAMETOOLONG, false;
    memcpy(walk->rest -= length, text, length);
    return *text != '/' || move(walk, root_of(walk));
}

/* Takes all folders but the last component in one call, if no link or way upwards is among them. */
static bool leap(struct walk *walk)
{
    char *last = walk->rest + strlen(walk->rest);
    while (last > walk->rest && last[-1] == '/')
        last--;
    while (last > walk->rest && last[-1] != '/')
        last--;
    if (last == walk->rest)
        return true;
    last[-1] = 0;
    int folder = open_plainly(walk->at, walk->rest, O_PATH | O_DIRECTORY, 0,
                              walk->at == walk->root ? RESOLVE_IN_ROOT : RESOLVE_BENEATH);
    last[-1] = '/';
    if (move(walk, folder))
        walk->rest = last;
    return folder >= 0 || errno != ENOENT;
}

/* Returns whether the last component's folder was reached. If not, errno says why. */
static bool walk_path(struct walk *walk, bool follow, struct place *place)
{
    for (int leapt = -1;;) {
        walk->rest += strspn(walk->rest, "/");
        if (!*walk->rest) {
            *place->name = 0;
            return true;
        }
        if (leapt != walk->links && !leap(walk))
            return false;
        leapt = walk->links;
        size_t length = strcspn(walk->rest, "/");
        if (length > NAME_MAX)
            return errno = ENAMETOOLONG, false;
        char *name = place->name, *after = walk->rest + length;
        *(char *)mempcpy(name, walk->rest, length) = 0;
        bool last = !after[strspn(after, "/")];
        place->slash |= last && *after;
        if (!strcmp(name, "..") && at_root(walk))
            strcpy(name, ".");
        place->error = facts_of(walk->at, name, &place->facts) ? 0 : errno;
        if (S_ISLNK(place->facts.mode) && (!last || follow)) {
            walk->rest = after;
            if (!follow_link(walk, name, place))
                return false;
        } else if (last) {
            return true;
        } else if (move(walk, openat(walk->at, name, O_PATH | O_DIRECTORY | O_NOFOLLOW))) {
            walk->rest = after;
        } else {
            return false;
        }
    }
}

static void spell(struct task *task, int dirfd, const char *path, char *into)
{
    int folder = *path == '/' ? -1 : task_path_fd(task, dirfd);
    if (*path == '/' || name_of(folder, into, PATH_MAX))
        path_append(into, path);
    if (folder >= 0)
        close(folder);
}

static void drop_deleted_mark(int folder, char *name)
{
    struct facts facts;
    char *mark = strrchr(name, ' ');
    if (mark && !strcmp(mark, " (deleted)") && facts_of(folder, "", &facts) && !facts.links)
        *mark = 0;
}

/* Each of our threads has a working folder of its own, and to ask for its name costs a third of
 * what /proc does. The kernel marks a name that is from another root than ours. */
static bool name_of_folder(int folder, char into[PATH_MAX + 1])
{
    static const char FOREIGN[] = "(unreachable)";
    bool stays_mounted = run->isolated && !run_has(RUN_NESTED); /* or we would keep it busy */
    long size = stays_mounted && run_has(RUN_SEES_MOVES) && !kernel->stops_are_slow &&
                        !fchdir(folder)
                    ? syscall(SYS_getcwd, into, PATH_MAX)
                    : -1;
    if (size < 0)
        return name_of(folder, into, PATH_MAX + 1) && (drop_deleted_mark(folder, into), true);
    if (*into != '/')
        memmove(into, into + strlen(FOREIGN), size - strlen(FOREIGN));
    return true;
}

void place_find(struct task *task, int dirfd, const char *path, bool follow, bool in_root,
                struct place *place)
{
    static _Thread_local struct walk walk;
    size_t size = strlen(path) + 1;
    walk.task = task;
    walk.root = walk.at = -1;
    walk.links = 0;
    walk.rest = memcpy(walk.text + sizeof walk.text - size, path, size);
    place_clear(place);
    if (in_root)
        walk.at = walk.root = task_path_fd(task, dirfd);
    else if (*path == '/')
        walk.at = root_of(&walk);
    else
        walk.at = dirfd == AT_FDCWD ? task_folder(task) : task_path_fd(task, dirfd);

    if (!*path)
        errno = ENOENT;
    if (*path && walk.at >= 0 && walk_path(&walk, follow, place)) {
        /* The place owns its folder, and the task those that it keeps. */
        place->folder = is_kept(task, walk.at) ? dup(walk.at) : walk.at;
        if (!*place->name)
            place_name_handle(place);
    } else {
        place->error = errno;
        place->facts = (struct facts){0};
    }
    if (*path == '/' && !in_root && task->root_is_top && !walk.links && !strstr(path, "..")) {
        strcpy(place->path, "/");
        path_append(place->path, path);
    } else if (place->folder < 0 || *place->name) {
        place->unresolved = !*path || walk.at < 0 || !name_of_folder(walk.at, place->path);
        if (!place->unresolved)
            path_append(place->path, place->folder < 0 ? walk.rest : place->name);
    }
    if (place->unresolved)
        strcpy(place->path, path);
    name_for_run(task, place);
    if (run->enforcing && walk.links && !in_root && !strstr(path, ".."))
        spell(task, dirfd, path, place->asked);
    if (walk.at >= 0 && walk.at != place->folder && !is_kept(task, walk.at))
        close(walk.at);
    if (walk.root >= 0 && walk.root != walk.at && walk.root != task->root)
        close(walk.root);
}
