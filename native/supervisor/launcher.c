#include "supervisor/launcher.h"

#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "core/kernel.h"
#include "core/spec.h"
#include "supervisor/filter.h"

static void say(int link, int value)
{
    if (write(link, &value, sizeof value) != sizeof value)
        _exit(125);
}

static void await_go(int link)
{
    int value;
    if (read(link, &value, sizeof value) != sizeof value)
        _exit(125);
}

/* Searches as a shell does, but with one exec, so that the search leaves no events. */
static const char *find_program(const char *name)
{
    if (strchr(name, '/'))
        return name;
    const char *search = "/usr/local/bin:/usr/bin:/bin";
    for (char **variable = spec->env; *variable; variable++)
        if (!strncmp(*variable, "PATH=", 5))
            search = *variable + 5;
    static char path[PATH_MAX];
    int error = ENOENT;
    for (const char *end; *name; search = end + 1) {
        end = strchrnul(search, ':');
        int length = end - search;
        struct stat status;
        snprintf(path, sizeof path, "%.*s/%s", length ?: 1, length ? search : ".", name);
        if (!stat(path, &status) && !S_ISDIR(status.st_mode)) {
            if (!access(path, X_OK))
                return path;
            error = EACCES;
        }
        if (!*end)
            break;
    }
    errno = error;
    return NULL;
}

static void execute(void)
{
    const char *program = find_program(spec->command[0]);
    if (!program)
        return;
    execve(program, spec->command, spec->env);
    if (errno != ENOEXEC)
        return;
    size_t count = 0;
    while (spec->command[count])
        count++;
    char **argv = allocate((count + 2) * sizeof *argv);
    memcpy(argv + 1, spec->command, count * sizeof *argv);
    argv[0] = "/bin/sh";
    argv[1] = (char *)program;
    execve(argv[0], argv, spec->env);
}

static _Noreturn void become_command(int link)
{
    /* A signal would stop us for a tracer that is waiting for our next message. And a background
     * job that asks for the terminal is stopped, unless it blocks SIGTTOU. */
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    if (setpgid(0, 0))
        die("can't make a process group");
    if (spec->terminal >= 0 && tcsetpgrp(spec->terminal, getpid()))
        die("can't make the command the foreground job");
    if (chdir(spec->cwd))
        die(spec->cwd);
    int errors = fcntl(2, F_DUPFD_CLOEXEC, 3);
    for (int fd = 0; fd < 3; fd++)
        if (dup2(spec->stdio[fd], fd) < 0)
            die("can't pass on a standard stream");
    /* Whatever else came through the wrapper must not reach the command. */
    if (syscall(SYS_close_range, 3, ~0u, 4 /* CLOSE_RANGE_CLOEXEC, since Linux 5.11 */))
        for (long fd = 3, limit = sysconf(_SC_OPEN_MAX); fd < limit && fd < 65536; fd++)
            fcntl(fd, F_SETFD, FD_CLOEXEC);
    say(link, getpid());
    await_go(link);
    int listener = filter_install();
    if (listener < -1) {
        dprintf(errors, "can't install the seccomp filter: %s\n", strerror(errno));
        _exit(125);
    }
    if (!spec->all_syscalls || spec->collects) {
        say(link, listener);
        await_go(link);
    }
    sigemptyset(&signals);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    execute();
    int error = errno;
    say(link, error);
    _exit(error == ENOENT ? 127 : 126);
}

/* Each orphan becomes our child, so this reaches them all. */
static void kill_descendants(void)
{
    do {
        struct words list = read_to_end(open("/proc/thread-self/children", O_RDONLY));
        char *at = list.bytes;
        for (pid_t child; (child = strtol(at, &at, 10));)
            kill(child, SIGKILL);
        free(list.bytes);
    } while (wait(NULL) > 0);
}

/* Under eBPF. With no tracer, only a parent learns that the command has been stopped. */
static _Noreturn void report_as_parent(int link, pid_t command)
{
    sigset_t children;
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    sigprocmask(SIG_BLOCK, &children, NULL);
    struct pollfd waits[] = {{signalfd(-1, &children, 0), POLLIN, 0}, {link, POLLRDHUP, 0}};
    if (getpid() != 1) /* then our death would take nobody with it */
        prctl(PR_SET_PDEATHSIG, 0);
    for (;;) {
        int status;
        pid_t child = waitpid(-1, &status, WNOHANG | WUNTRACED);
        if (child < 0)
            _exit(0);
        if (child == command)
            send(link, &(int){~status}, sizeof status, MSG_NOSIGNAL);
        if (child)
            continue;
        poll(waits, COUNT(waits), -1);
        if (waits[1].revents) { /* the collector has died */
            if (getpid() != 1)
                kill_descendants();
            _exit(125);
        }
        (void)!read(waits[0].fd, &(struct signalfd_siginfo){0}, sizeof(struct signalfd_siginfo));
    }
}

_Noreturn void launcher_main(int link, int spec_fd, int self_fd)
{
    spec_read(spec_fd);
    close(spec_fd);
    close(self_fd);
    if (getsid(0) != getpid() && setsid() < 0)
        die("can't make a session");
    if (spec->terminal >= 0 && ioctl(spec->terminal, TIOCSCTTY, 0))
        die("can't take the terminal");
    prctl(PR_SET_CHILD_SUBREAPER, 1); /* without a wrapper we are not process 1 */
    say(link, 0);
    pid_t child = fork();
    if (child < 0)
        die("can't fork");
    if (!child)
        become_command(link);

    /* This shuts the workload out of /proc/1, and process 1 gets no signal from inside. */
    prctl(PR_SET_DUMPABLE, 0);
    signal(SIGHUP, SIG_IGN);
    if (kernel->exposes_process_1) { /* where neither holds */
        sigset_t all;
        sigfillset(&all);
        sigprocmask(SIG_SETMASK, &all, NULL);
        close(2);
    }
    close(spec->terminal);
    for (int fd = 0; fd < 3; fd++)
        close(spec->stdio[fd]);
    if (spec->collects)
        report_as_parent(link, child);
    close(link);
    while (wait(NULL) > 0 || errno == EINTR)
        ;
    _exit(0);
}
