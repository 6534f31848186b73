#include "helper/cgroups.h"

#include <dirent.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/ptrace.h>
#include <sys/random.h>
#include <sys/wait.h>

#include "helper/caller.h"

#define PREFIX "firsthand-sensor-"
#define MOST_CGROUPS 4 /* a run needs a second one if a limit moves its command */
#define MOST_DEPTH 32
#define FORSAKEN_SECONDS 60
#define PATIENCE_SECONDS 10

static struct cgroup {
    int parent, folder;
    char above[PATH_MAX], name[32]; /* the first is as /proc spells it */
} made[MOST_CGROUPS];
static size_t count;

static bool path_of(pid_t pid, char path[PATH_MAX])
{
    struct words list = proc_read(pid, "cgroup");
    const char *line = strncmp(list.bytes, "0::", 3) ? strstr(list.bytes, "\n0::") : list.bytes;
    const char *start = line ? strchr(line, '/') : NULL;
    size_t length = start ? strcspn(start, "\n") : PATH_MAX;
    bool whole = length < PATH_MAX - 64;
    if (whole)
        *(char *)mempcpy(path, start, length) = 0;
    free(list.bytes);
    return whole;
}

static int open_folder(const char *path)
{
    struct words mounts = proc_read(getpid(), "mountinfo");
    int folder = -1;
    for (char *rest = mounts.bytes, *line; folder < 0 && (line = strsep(&rest, "\n"));) {
        char top[1024], point[1024], whole[PATH_MAX + 1024];
        if (!strstr(line, " - cgroup2 ") || sscanf(line, "%*s %*s %*s %1023s %1023s", top, point) != 2)
            continue;
        size_t shared = top[1] ? strlen(top) : 0;
        const char *below = path + shared;
        if (strncmp(path, top, shared) || (*below && *below != '/') || !strncmp(below, "/../", 4) ||
            !strcmp(below, "/.."))
            continue;
        snprintf(whole, sizeof whole, "%s%s", point, below);
        folder = open(whole, O_RDONLY | O_DIRECTORY);
    }
    free(mounts.bytes);
    if (folder < 0)
        errno = ENODEV;
    return folder;
}

static void each_child(int folder, int depth, void (*visit)(int, const char *, int))
{
    DIR *list = fdopendir(openat(folder, ".", O_RDONLY | O_DIRECTORY));
    for (struct dirent *entry; list && (entry = readdir(list));)
        if (entry->d_type == DT_DIR && strcmp(entry->d_name, ".") && strcmp(entry->d_name, ".."))
            visit(folder, entry->d_name, depth);
    if (list)
        closedir(list);
}

/* The kernel removes none that has a process. Only a command of root's can have made one below. */
static void remove_tree(int parent, const char *name, int depth)
{
    if (!unlinkat(parent, name, AT_REMOVEDIR) || caller->uid || depth == MOST_DEPTH)
        return;
    int folder = openat(parent, name, O_RDONLY | O_DIRECTORY);
    each_child(folder, depth + 1, remove_tree);
    close(folder);
    unlinkat(parent, name, AT_REMOVEDIR);
}

static bool is_populated(int folder)
{
    struct words events = read_to_end(openat(folder, "cgroup.events", O_RDONLY));
    bool populated = strstr(events.bytes, "populated 1");
    free(events.bytes);
    return populated;
}

/* A helper that was killed leaves its cgroup behind. One that lives has it locked. */
static void sweep(int parent, const char *name, int depth)
{
    struct stat status;
    if (strncmp(name, PREFIX, strlen(PREFIX)))
        return;
    int folder = openat(parent, name, O_RDONLY | O_DIRECTORY);
    if (!fstat(folder, &status) && !status.st_uid && status.st_mtime < time(NULL) - FORSAKEN_SECONDS &&
        !is_populated(folder) && !flock(folder, LOCK_EX | LOCK_NB))
        remove_tree(parent, name, depth);
    close(folder);
}

/* Whoever owns the parent could have put a cgroup of their own in the place of ours. */
static bool equip(int folder)
{
    struct stat status;
    if (fstat(folder, &status) || status.st_uid)
        return errno = EEXIST, false;
    flock(folder, LOCK_SH | LOCK_NB);
    return !fchownat(folder, "cgroup.kill", caller->uid, -1, 0);
}

int cgroups_make_below(pid_t pid)
{
    if (count == MOST_CGROUPS)
        return errno = EDQUOT, -1;
    struct cgroup *cgroup = &made[count];
    uint64_t number;
    if (!path_of(pid, cgroup->above))
        return errno = ENODEV, -1;
    if (getrandom(&number, sizeof number, 0) < 0 || (cgroup->parent = open_folder(cgroup->above)) < 0)
        return -1;
    each_child(cgroup->parent, 0, sweep);
    snprintf(cgroup->name, sizeof cgroup->name, PREFIX "%012lx", number >> 16);
    cgroup->folder = mkdirat(cgroup->parent, cgroup->name, 0755)
                         ? -1
                         : openat(cgroup->parent, cgroup->name, O_RDONLY | O_DIRECTORY);
    if (cgroup->folder >= 0 && equip(cgroup->folder))
        return made[count++].folder;
    int error = errno;
    unlinkat(cgroup->parent, cgroup->name, AT_REMOVEDIR);
    close(cgroup->folder);
    close(cgroup->parent);
    return errno = error, -1;
}

int cgroups_current(void)
{
    return count ? made[count - 1].folder : -1;
}

enum whereabouts cgroups_locate(pid_t pid)
{
    char path[PATH_MAX], ours[PATH_MAX + 32];
    if (!count || !path_of(pid, path))
        return ELSEWHERE;
    const struct cgroup *cgroup = &made[count - 1];
    size_t length = sprintf(ours, "%s/%s", cgroup->above[1] ? cgroup->above : "", cgroup->name);
    if (!strncmp(path, ours, length) && (!path[length] || path[length] == '/'))
        return INSIDE;
    return strcmp(path, cgroup->above) ? ELSEWHERE : ABOVE;
}

static bool put(int folder, const char *file, int number)
{
    int fd = openat(folder, file, O_WRONLY);
    bool done = dprintf(fd, "%d", number) > 0;
    close(fd);
    return done;
}

/* The kernel takes a bare number, which another process could have by then. A tracee keeps its
 * number even in death, and a stopped one can't change. Our exit lets it go. */
static _Noreturn void move_while_held(pid_t pid)
{
    int status;
    alarm(PATIENCE_SECONDS);
    if (ptrace(PTRACE_SEIZE, pid, 0, 0) || ptrace(PTRACE_INTERRUPT, pid, 0, 0) ||
        waitpid(pid, &status, __WALL) != pid)
        _exit(errno);
    if (!WIFSTOPPED(status) || !caller_owns_process(pid) || cgroups_locate(pid) != ABOVE)
        _exit(EPERM);
    _exit(put(cgroups_current(), "cgroup.procs", pid) ? 0 : errno);
}

bool cgroups_take(pid_t pid)
{
    int status;
    if (cgroups_locate(pid) == INSIDE)
        return true;
    if (!caller->uid)
        return put(cgroups_current(), "cgroup.procs", pid);
    if (!caller_owns_process(pid))
        return errno = EPERM, false;
    pid_t child = fork();
    if (!child)
        move_while_held(pid);
    if (child < 0 || waitpid(child, &status, 0) != child)
        return false;
    return !(errno = WIFEXITED(status) ? WEXITSTATUS(status) : ETIMEDOUT);
}

void cgroups_remove(void)
{
    for (; count; count--) {
        struct cgroup *cgroup = &made[count - 1];
        for (int left = PATIENCE_SECONDS * 1000; left-- && is_populated(cgroup->folder);) {
            put(cgroup->folder, "cgroup.kill", 1);
            poll(NULL, 0, 1);
        }
        remove_tree(cgroup->parent, cgroup->name, 0);
        close(cgroup->folder);
        close(cgroup->parent);
    }
}
