#include "descriptors.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <linux/nsfs.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <netinet/in.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/kernel.h"
#include "core/socket_facts.h"

/* Device numbers that no device has. */
#define INWARD (~0ull)
#define OUTWARD (~1ull)
#define REMOTE (~2ull)
#define QUEUE (~3ull) /* what waits to be read at one end of a socket pair */

enum { UNLISTED_DESCRIPTORS = 1024, MOST_PIDS = 1 << 22 /* PID_MAX_LIMIT */ };

struct identity descriptors_channel(const struct sockaddr *address, socklen_t size, bool outward)
{
    uint64_t number = 0;
    size_t head = offsetof(struct sockaddr_un, sun_path);
    if (address->sa_family == AF_INET || address->sa_family == AF_INET6) {
        number = ntohs(((const struct sockaddr_in *)address)->sin_port);
    } else if (address->sa_family == AF_UNIX && size > head) {
        /* The two sides may spell one path differently, but they end it alike. */
        const char *name = ((const struct sockaddr_un *)address)->sun_path;
        const char *end = name + (name[0] ? strnlen(name, size - head) : size - head);
        const char *slash = name[0] ? memrchr(name, '/', (size_t)(end - name)) : NULL;
        name = slash ? slash + 1 : name;
        number = state_hash(0, name, (size_t)(end - name));
    }
    return (struct identity){number ? (outward ? OUTWARD : INWARD) : 0, number};
}

struct identity descriptors_remote(const struct endpoint *to)
{
    return (struct identity){REMOTE, to->name[0]
                                         ? state_hash(to->port, to->name, strlen(to->name))
                                         : state_hash(to->port, to->address, 16)};
}

struct entry {
    int network, diag;
};

/* Runs in a child that shares the sensor's memory and descriptors, while the sensor waits. */
static int enter_network(void *argument)
{
    struct entry *entry = argument;
    int owner = ioctl(entry->network, NS_GET_USERNS);
    if (owner >= 0) {
        setns(owner, CLONE_NEWUSER); /* fails if it is there already */
        close(owner);
    }
    setns(entry->network, CLONE_NEWNET);
    entry->diag = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    return 0;
}

/* sock_diag shows the sockets of the network namespace that its own socket was made in. */
static int diag_of(struct descriptors *d, pid_t pid)
{
    static _Alignas(16) char stack[16384];
    char path[40];
    struct stat info;
    snprintf(path, sizeof path, "/proc/%d/ns/net", pid);
    if (stat(path, &info) || (d->diag >= 0 && info.st_ino == d->diag_network))
        return d->diag;
    struct entry entry = {open(path, O_RDONLY | O_CLOEXEC), -1};
    pid_t child =
        clone(enter_network, stack + sizeof stack, CLONE_VM | CLONE_VFORK | CLONE_FILES, &entry);
    while (child > 0 && waitpid(child, NULL, __WCLONE) < 0 && errno == EINTR)
        continue;
    close(entry.network);
    if (d->diag >= 0)
        close(d->diag);
    d->diag_network = info.st_ino;
    return d->diag = entry.diag;
}

/* The inode at a socket pair's other end: 0 if that is closed, -1 if the kernel doesn't say. */
static int64_t peer_of(int diag, ino_t inode)
{
    struct {
        struct nlmsghdr head;
        struct unix_diag_req request;
    } ask = {{sizeof ask, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST, 0, 0},
             {.sdiag_family = AF_UNIX,
              .udiag_states = ~0u,
              .udiag_ino = (uint32_t)inode,
              .udiag_show = UDIAG_SHOW_PEER,
              .udiag_cookie = {~0u, ~0u}}};
    struct {
        struct nlmsghdr head;
        struct unix_diag_msg socket;
        struct nlattr first;
        uint32_t peer;
        char rest[256];
    } reply = {0};
    if (send(diag, &ask, sizeof ask, 0) < 0 || recv(diag, &reply, sizeof reply, MSG_DONTWAIT) < 0 ||
        reply.head.nlmsg_type != SOCK_DIAG_BY_FAMILY)
        return -1;
    return reply.first.nla_type == UNIX_DIAG_PEER ? reply.peer : 0;
}

static void hold(struct descriptors *d, struct identity id, int access)
{
    state_add_hold(&d->holds, (struct hold){id, (uint8_t)access, false});
}

static void hold_socket(struct descriptors *d, pid_t pid, int socket, const struct stat *info)
{
    struct sockaddr_storage local = {0};
    socklen_t size;
    hold(d, (struct identity){info->st_dev, info->st_ino}, ACCESS_WRITE);
    if (!socket_name(socket, &local, &size))
        return;
    struct identity inward = descriptors_channel((struct sockaddr *)&local, size, false);
    if (inward.inode) {
        hold(d, inward, ACCESS_READ);
        hold(d, descriptors_channel((struct sockaddr *)&local, size, true), ACCESS_WRITE);
    } else if (local.ss_family == AF_UNIX) {
        int64_t peer = kernel->lacks_sock_diag ? -1 : peer_of(diag_of(d, pid), info->st_ino);
        hold(d, (struct identity){QUEUE, info->st_ino}, ACCESS_READ);
        if (peer > 0)
            hold(d, (struct identity){QUEUE, (uint64_t)peer}, ACCESS_WRITE);
        /* Without sock_diag: the kernel numbers a pair's ends one after the other. */
        for (int side = -1; peer < 0 && side <= 1; side += 2)
            hold(d, (struct identity){QUEUE, info->st_ino + (uint64_t)side}, ACCESS_WRITE);
    }
}

static bool read_text(const char *path, char *text, size_t room)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : read(fd, text, room - 1);
    if (fd >= 0)
        close(fd);
    text[size > 0 ? size : 0] = '\0';
    return size > 0;
}

/* A copy of a descriptor or, in gVisor, a handle on its file; and how it was opened. */
static int borrow(pid_t pid, int pidfd, int number, int *flags)
{
    char text[128];
    if (!kernel->lacks_pidfd_getfd) {
        int copy = (int)syscall(SYS_pidfd_getfd, pidfd, number, 0);
        *flags = fcntl(copy, F_GETFL);
        return copy;
    }
    snprintf(text, sizeof text, "/proc/%d/fdinfo/%d", pid, number);
    const char *field = read_text(text, text, sizeof text) ? strstr(text, "flags:") : NULL;
    *flags = field ? (int)strtol(field + 6, NULL, 8) : O_RDWR;
    snprintf(text, sizeof text, "/proc/%d/fd/%d", pid, number);
    return open(text, O_PATH | O_CLOEXEC);
}

static void hold_descriptor(struct descriptors *d, pid_t pid, int pidfd, int number)
{
    struct stat info;
    int flags, copy = borrow(pid, pidfd, number, &flags);
    if (copy < 0)
        return;
    int access = (flags & O_ACCMODE) == O_RDONLY   ? ACCESS_READ
                 : (flags & O_ACCMODE) == O_WRONLY ? ACCESS_WRITE
                                                   : ACCESS_READ | ACCESS_WRITE;
    if (fstat(copy, &info) || flags & O_PATH)
        info.st_mode = 0;
    struct identity id = {info.st_dev, info.st_ino};
    if (S_ISSOCK(info.st_mode))
        hold_socket(d, pid, copy, &info);
    else if (S_ISFIFO(info.st_mode))
        state_add_hold(&d->holds, (struct hold){id, (uint8_t)access, true});
    else if (S_ISREG(info.st_mode)) /* a log that all share is often open for reading too */
        hold(d, id, access & ACCESS_WRITE && (number == 1 || number == 2) ? ACCESS_WRITE : access);
    close(copy);
}

/* A shared mapping outlives its descriptor. */
static void hold_mappings(struct descriptors *d, pid_t pid)
{
    char line[512], mode[5];
    snprintf(line, sizeof line, "/proc/%d/maps", pid);
    FILE *maps = fopen(line, "re");
    for (bool start = true; maps && fgets(line, sizeof line, maps); start = strchr(line, '\n')) {
        unsigned high, low;
        unsigned long long inode;
        const char *fields = strchr(line, ' ');
        if (start && fields && strlen(fields) > 4 && fields[4] == 's' &&
            sscanf(fields, "%4s %*x %x:%x %llu", mode, &high, &low, &inode) == 4)
            hold(d, (struct identity){makedev(high, low), inode},
                 ACCESS_READ | (mode[1] == 'w' ? ACCESS_WRITE : 0));
    }
    if (maps)
        fclose(maps);
}

size_t descriptors_held(struct descriptors *d, pid_t pid, const struct hold **list)
{
    char path[40];
    snprintf(path, sizeof path, "/proc/%d/fd", pid);
    int pidfd = kernel->lacks_pidfd_getfd ? -1 : (int)syscall(SYS_pidfd_open, pid, 0);
    DIR *listing = pidfd < 0 && !kernel->lacks_pidfd_getfd ? NULL : opendir(path);
    d->holds.count = 0;
    for (struct dirent *entry; listing && (entry = readdir(listing));)
        if (entry->d_name[0] != '.')
            hold_descriptor(d, pid, pidfd, atoi(entry->d_name));
    /* A process that is not dumpable hides the listing, but not its descriptors. */
    for (int number = 0; pidfd >= 0 && !listing && number < UNLISTED_DESCRIPTORS; number++)
        hold_descriptor(d, pid, pidfd, number);
    if (listing)
        closedir(listing);
    if (pidfd >= 0)
        close(pidfd);
    hold_mappings(d, pid);
    *list = d->holds.list;
    return d->holds.count;
}

/* A bit for each pid that has ever had a second thread. A reused pid errs toward a label. */
static uint8_t threaded[MOST_PIDS / 8];

void descriptors_threaded(pid_t pid)
{
    threaded[pid / 8] |= (uint8_t)(1 << pid % 8);
}

/* A process's count includes its dead threads, as it must, but also the children that it has
 * reaped, so a shell would seem to read whenever one ends. A thread's count has neither. */
int64_t descriptors_bytes_read(pid_t pid)
{
    char text[64] = "";
    long long count;
    if (threaded[pid / 8] & 1 << pid % 8)
        snprintf(text, sizeof text, "/proc/%d/io", pid);
    else
        snprintf(text, sizeof text, "/proc/%d/task/%d/io", pid, pid);
    /* The first line is rchar, which some releases of gVisor spell char. */
    return read_text(text, text, sizeof text) && sscanf(text, "%*[rcha]: %lld", &count) == 1 ? count
                                                                                             : -1;
}
