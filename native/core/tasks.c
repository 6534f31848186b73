#include "core/tasks.h"

#include <linux/capability.h>
#include <stdatomic.h>
#include <sys/uio.h>

#include "core/kernel.h"
#include "core/proc.h"
#include "core/run.h"

#define PIDFD_THREAD O_EXCL /* since Linux 6.9 */

static struct task *buckets[1024];
static size_t count;
static _Atomic uint64_t removed;
static uint32_t programs;
static uint64_t epoch = 1;
static char our_credentials[4096];
static uint64_t our_capabilities;

struct task *task_find(pid_t tid)
{
    struct task *task = buckets[tid % COUNT(buckets)];
    while (task && task->tid != tid)
        task = task->next;
    return task;
}

struct task *task_add(pid_t tid)
{
    struct task *task = allocate(sizeof *task), **bucket = &buckets[tid % COUNT(buckets)];
    *task = (struct task){
        .next = *bucket, .tid = tid, .pidfd = -1, .root = -1, .folder = -1, .input = -1};
    count++;
    return *bucket = task;
}

/* The sensor first drops what other parts keep of it: its act and its wait. */
void task_remove(struct task *task)
{
    struct task **link = &buckets[task->tid % COUNT(buckets)];
    while (*link != task)
        link = &(*link)->next;
    *link = task->next;
    if (task->pidfd >= 0)
        close(task->pidfd);
    if (task->root >= 0)
        close(task->root);
    task_forget_folder(task);
    task_has_moved(task);
    free(task);
    count--;
    removed++;
}

/* So far. This needs no lock. */
uint64_t tasks_removed(void)
{
    return removed;
}

struct task *task_next(struct task *after)
{
    if (after && after->next)
        return after->next;
    for (size_t i = after ? after->tid % COUNT(buckets) + 1 : 0; i < COUNT(buckets); i++)
        if (buckets[i])
            return buckets[i];
    return NULL;
}

size_t task_count(void)
{
    return count;
}

uint32_t number_new_program(void)
{
    return ++programs;
}

/* Some task's umask, root or credentials may have changed, so what we know of them is stale. */
void tasks_status_changed(void)
{
    epoch++;
}

uint64_t tasks_status_epoch(void)
{
    return epoch;
}

int task_open(const struct task *task, const char *entry, int flags)
{
    return proc_open(task->tid, entry, flags);
}

/* A field such as NSpid lists a number for each pid namespace, the outermost first. */
static void levels(const char *list, pid_t *in_run, pid_t *innermost)
{
    int level = 0;
    for (char *end; *list == '\t'; list = end, level++) {
        *innermost = strtol(list, &end, 10);
        if (level <= run->depth)
            *in_run = *innermost;
    }
}

void pid_numbers(pid_t host_pid, pid_t *in_run, pid_t *innermost)
{
    levels(proc_field(proc_text(host_pid, "status"), "\nNSpid:"), in_run, innermost);
}

static void credentials(const char *status, char *into, size_t size)
{
    static const char *const names[] = {"\nUid:", "\nGid:", "\nGroups:"};
    size_t used = 0;
    for (size_t i = 0; i < COUNT(names) && used < size; i++) {
        const char *value = proc_field(status, names[i]);
        used += snprintf(into + used, size - used, "%.*s;", (int)strcspn(value, "\n"), value);
    }
}

static bool in_our_user_namespace(pid_t tid)
{
    char path[64];
    struct stat theirs, ours;
    snprintf(path, sizeof path, "%d/ns/user", tid);
    return !fstatat(proc_folder(), path, &theirs, 0) &&
           !fstatat(proc_folder(), "self/ns/user", &ours, 0) && theirs.st_ino == ours.st_ino;
}

static uint64_t capabilities(const char *status)
{
    return strtoull(proc_field(status, "\nCapEff:"), NULL, 16);
}

static void take_status(struct task *task, const char *status)
{
    char theirs[sizeof our_credentials];
    credentials(status, theirs, sizeof theirs);
    /* Capabilities in a nested user namespace are worth less than ours, but more than none. */
    bool as_able = !our_capabilities || (!(our_capabilities & ~capabilities(status)) &&
                                         in_our_user_namespace(task->tid));
    task->like_us = *proc_field(status, "\nUmask:") && !strcmp(theirs, our_credentials) && as_able;
    task->umask = strtol(proc_field(status, "\nUmask:"), NULL, 8);
    task->status_epoch = epoch;
}

void task_refresh(struct task *task)
{
    if (task->status_epoch != epoch)
        take_status(task, proc_text(task->tid, "status"));
}

/* Gives up each capability that the command lacks, since we act in its place. The two that we keep
 * give no access to a file outside /proc, where we never act for it. */
void become_like(pid_t pid)
{
    uint64_t wanted = in_our_user_namespace(pid) ? capabilities(proc_text(pid, "status")) : 0;
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[2];
    if (syscall(SYS_capget, &header, sets))
        die("capget");
    uint32_t kept = sets[0].effective & (1u << CAP_SYS_PTRACE | 1u << CAP_KILL);
    sets[0].effective &= wanted;
    sets[1].effective &= wanted >> 32;
    if (syscall(SYS_capset, &header, sets))
        die("capset");
    our_capabilities = sets[0].effective | (uint64_t)sets[1].effective << 32;
    credentials(proc_text(getpid(), "status"), our_credentials, sizeof our_credentials);
    sets[0].effective |= kept;
    if (syscall(SYS_capset, &header, sets))
        die("capset");
    epoch++;
}

/* Reads a new task's ids and credentials. Returns its process's host pid. */
pid_t task_identify(struct task *task)
{
    const char *status = proc_text(task->tid, "status");
    pid_t group = atoi(proc_field(status, "\nTgid:")) ?: task->tid;
    task->run_tid = task->inner_tid = task->tid;
    levels(proc_field(status, "\nNSpid:"), &task->run_tid, &task->inner_tid);
    take_status(task, status);
    return group;
}

/* The task keeps this handle. */
int task_root(struct task *task)
{
    if (task->root >= 0 && task->root_epoch == epoch)
        return task->root;
    if (task->root >= 0)
        close(task->root);
    char name[4];
    task->root = task_open(task, "root", O_PATH);
    task->root_epoch = epoch;
    task->root_is_top = task->root >= 0 && name_of(task->root, name, sizeof name) && !name[1];
    return task->root;
}

void task_forget_folder(struct task *task)
{
    if (task->folder >= 0)
        close(task->folder);
    task->folder = -1;
}

/* A handle on the working folder, which the task keeps if it is `task->folder`. In a mount namespace
 * of the run's making, a folder can change without a chdir, and a handle would keep a mount busy. */
int task_folder(struct task *task)
{
    if (!run_has(RUN_SEES_MOVES) || run_has(RUN_NESTED | RUN_SHARES_FOLDERS) ||
        task->process->movers) {
        task_forget_folder(task);
        return task_open(task, "cwd", O_PATH);
    }
    if (task->folder < 0 || task->folder_epoch != epoch) {
        task_forget_folder(task);
        task->folder = task_open(task, "cwd", O_PATH);
        task->folder_epoch = epoch;
    }
    return task->folder;
}

/* Before a chdir is let continue. */
void task_is_moving(struct task *task)
{
    task->moving = true;
    task->process->movers++;
    task_forget_folder(task);
    for (struct task *other = NULL; task->process->threaded && (other = task_next(other));)
        if (other->process == task->process)
            task_forget_folder(other);
}

/* At its next call or stop, by which a chdir has ended. */
void task_has_moved(struct task *task)
{
    if (task->moving)
        task->process->movers--;
    task->moving = false;
}

int task_open_fd(const struct task *task, int fd, int flags)
{
    char entry[24];
    snprintf(entry, sizeof entry, "fd/%d", fd);
    int handle = task_open(task, entry, flags);
    if (handle < 0 && errno == ENOENT)
        errno = EBADF;
    return handle;
}

/* Our own copy of one of the task's descriptors, or -1. In gVisor, only an O_PATH handle. */
int task_borrow(struct task *task, int fd)
{
    if (kernel->lacks_pidfd_getfd)
        return task_open_fd(task, fd, O_PATH);
    if (task->pidfd < 0) {
        task->pidfd = syscall(SYS_pidfd_open, task->tid, PIDFD_THREAD);
        task->pidfd_is_own = task->pidfd >= 0 || task->tid == task->process->host_pid;
    }
    if (task->pidfd < 0)
        task->pidfd = syscall(SYS_pidfd_open, task->process->host_pid, 0);
    int copy = syscall(SYS_pidfd_getfd, task->pidfd, fd, 0);
    /* A thread can have descriptors of its own, and outlive the first thread. */
    if (copy >= 0 && !task->pidfd_is_own &&
        syscall(SYS_kcmp, getpid(), task->tid, 0 /* KCMP_FILE */, copy, fd) > 0) {
        close(copy);
        return errno = EBADF, -1;
    }
    return copy;
}

/* A handle on the file behind a descriptor, or on the working folder for AT_FDCWD. */
int task_path_fd(struct task *task, int fd)
{
    if (fd == AT_FDCWD)
        return task_open(task, "cwd", O_PATH);
    /* This is the faster way, and the only one into a process that is not dumpable. */
    int handle = task_borrow(task, fd);
    return handle >= 0 ? handle : task_open_fd(task, fd, O_PATH);
}

ssize_t task_read(const struct task *task, uint64_t address, void *into, size_t size)
{
    struct iovec local = {into, size}, remote = {(void *)address, size};
    return process_vm_readv(task->tid, &local, 1, &remote, 1, 0);
}

/* Returns 0, or the errno that the kernel would give for this string as a path. */
int task_string(const struct task *task, uint64_t address, char *into, size_t size)
{
    for (size_t used = 0; used < size;) {
        size_t step = 4096 - (address + used) % 4096;
        if (!used && step > 256)
            step = 256;
        if (step > size - used)
            step = size - used;
        if (task_read(task, address + used, into + used, step) != (ssize_t)step) {
            into[used] = 0;
            return EFAULT;
        }
        if (memchr(into + used, 0, step))
            return 0;
        used += step;
    }
    into[size - 1] = 0;
    return ENAMETOOLONG;
}

int task_fd_flags(const struct task *task, int fd)
{
    char entry[24];
    snprintf(entry, sizeof entry, "fdinfo/%d", fd);
    return strtol(proc_field(proc_text(task->tid, entry), "flags:"), NULL, 8);
}

bool task_has_signal(const struct task *task)
{
    const char *status = proc_text(task->tid, "status");
    uint64_t pending = strtoull(proc_field(status, "\nSigPnd:"), NULL, 16) |
                       strtoull(proc_field(status, "\nShdPnd:"), NULL, 16);
    return pending & ~strtoull(proc_field(status, "\nSigBlk:"), NULL, 16);
}

char task_state(const struct task *task)
{
    const char *name_end = strrchr(proc_text(task->tid, "stat"), ')');
    return name_end ? name_end[2] : 'X';
}

/* Reads a list of buffers, as writev takes it. Returns how many it got. */
size_t task_pieces(const struct task *task, uint64_t list, uint64_t length, struct iovec *pieces)
{
    ssize_t got = length <= IOV_MAX ? task_read(task, list, pieces, length * sizeof *pieces) : 0;
    return got > 0 ? got / sizeof *pieces : 0;
}
