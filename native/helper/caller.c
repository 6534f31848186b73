#include "helper/caller.h"

#include <grp.h>
#include <linux/nsfs.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

/* Has a file for each uid that may call, as firsthand/sensors/ebpf/installation.py makes it. */
#define USERS "/usr/local/libexec/firsthand/users"
#define MOST_RUNS 64
#define MOST_GENERATIONS 64

static struct caller known;
static int life; /* readable once the caller has ended */
const struct caller *const caller = &known;

/* Each helper locks one byte of its user's file, which only root can open, until it ends. */
static const char *take_turn(void)
{
    char path[sizeof USERS + 16];
    snprintf(path, sizeof path, USERS "/%u", known.uid);
    int fd = open(path, O_WRONLY | O_NOFOLLOW);
    if (fd < 0)
        return errno = EPERM, "serve a user for whom it was not installed";
    for (off_t turn = 0; turn < MOST_RUNS; turn++)
        if (!fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK, .l_start = turn, .l_len = 1}))
            return NULL;
    return errno = EDQUOT, "serve one user for more than 64 runs at once";
}

/* Also sheds what the caller could have arranged: its descriptors, its terminal, its umask, and
 * its right to send us signals. */
const char *caller_admit(int socket)
{
    struct ucred peer;
    struct rlimit files = {4096, 4096};
    char self[16] = "";
    known = (struct caller){getuid(), getgid(), getppid(), !getuid()};
    if (geteuid() || setresuid(0, 0, 0))
        return errno = EPERM, "become root";
    if (!known.by_root && (setresgid(0, 0, 0) || setgroups(0, NULL)))
        return "leave its caller's groups";
    if (syscall(SYS_close_range, 3, ~0u, 0) || chdir("/"))
        return "close what it inherited";
    setsid();
    umask(022);
    setrlimit(RLIMIT_NOFILE, &files);
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) ||
        peer.pid != known.pid || peer.uid != known.uid)
        return errno = EINVAL, "use a socket that is not its parent's";
    if ((life = syscall(SYS_pidfd_open, known.pid, 0)) < 0 || getppid() != known.pid)
        return errno = ESRCH, "find its caller";
    if (readlink("/proc/self", self, sizeof self - 1) < 0 || atoi(self) != getpid())
        return errno = ESRCH, "use the /proc of another pid namespace";
    return known.by_root ? NULL : take_turn();
}

void caller_become(uid_t uid, gid_t gid)
{
    known.uid = uid;
    known.gid = gid;
}

struct words proc_read(pid_t pid, const char *entry)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, entry);
    return read_to_end(open(path, O_RDONLY));
}

static long number_in(pid_t pid, const char *entry, const char *key)
{
    struct words text = proc_read(pid, entry);
    const char *found = strstr(text.bytes, key);
    long number = found ? atol(found + strlen(key)) : -1;
    free(text.bytes);
    return number;
}

static bool descends(pid_t pid)
{
    for (int left = MOST_GENERATIONS; left-- && pid > 0;)
        if ((pid = number_in(pid, "status", "\nPPid:")) == known.pid)
            return !poll(&(struct pollfd){life, POLLIN, 0}, 1, 0); /* or the number is another's */
    return false;
}

/* Whether the caller made this user namespace, and so has every right in it. Closes it. */
static bool owns_namespace(int users)
{
    struct stat theirs, ours;
    uid_t owner;
    bool owns = !ioctl(users, NS_GET_OWNER_UID, &owner) && owner == known.uid &&
                !fstat(users, &theirs) && !stat("/proc/self/ns/user", &ours) &&
                theirs.st_ino != ours.st_ino;
    close(users);
    return owns;
}

/* Outside a namespace of the caller's it must have no capability, and be dumpable: the files of a
 * process that is not are root's. */
static bool may_read_memory(pid_t pid, const char *status)
{
    char path[32];
    struct stat file;
    snprintf(path, sizeof path, "/proc/%d/ns/user", pid);
    return owns_namespace(open(path, O_RDONLY)) ||
           (strstr(status, "\nCapPrm:\t0000000000000000\n") && !lstat(path, &file) &&
            file.st_uid == known.uid);
}

/* One that the caller could trace, and that can never gain a privilege. That is a matter of each
 * thread, so it must have only one. The answer lasts only while the process is stopped. */
bool caller_owns_process(pid_t pid)
{
    if (!known.uid)
        return true;
    char ids[128];
    uid_t u = known.uid;
    gid_t g = known.gid;
    snprintf(ids, sizeof ids, "\nUid:\t%u\t%u\t%u\t%u\nGid:\t%u\t%u\t%u\t%u\n", u, u, u, u, g, g, g, g);
    struct words status = proc_read(pid, "status");
    bool owns = strstr(status.bytes, ids) && strstr(status.bytes, "\nThreads:\t1\n") &&
                strstr(status.bytes, "\nNoNewPrivs:\t1\n") && descends(pid) &&
                may_read_memory(pid, status.bytes);
    free(status.bytes);
    return owns;
}

/* Whether `handle` is on a mount of the process's namespace, and the caller made that namespace. */
bool caller_owns_mount(pid_t pid, int handle)
{
    if (!known.uid)
        return true;
    char text[32];
    snprintf(text, sizeof text, "/proc/%d", pid);
    int process = open(text, O_RDONLY | O_DIRECTORY);
    int namespace = openat(process, "ns/mnt", O_RDONLY);
    int list = openat(process, "mountinfo", O_RDONLY); /* of the namespace that it is in now */
    struct stat before, after;
    bool owns = owns_namespace(ioctl(namespace, NS_GET_USERNS)) && !fstat(namespace, &before) &&
                !fstatat(process, "ns/mnt", &after, 0) && before.st_ino == after.st_ino;
    struct words mounts = read_to_end(list);
    snprintf(text, sizeof text, "fdinfo/%d", handle);
    long id = number_in(getpid(), text, "\nmnt_id:");
    snprintf(text, sizeof text, "\n%ld ", id);
    owns = owns && mounts.size && (atol(mounts.bytes) == id || strstr(mounts.bytes, text));
    free(mounts.bytes);
    close(namespace);
    close(process);
    return owns;
}
