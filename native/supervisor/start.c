#include "supervisor/start.h"

#include <grp.h>
#include <signal.h>
#include <sys/prctl.h>

#include "core/kernel.h"
#include "core/machine.h"
#include "core/spec.h"
#include "supervisor/filter.h"

void start_say(int link, int value)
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
static const char *find_program(const char *name, char **env)
{
    if (strchr(name, '/'))
        return name;
    const char *search = "/usr/local/bin:/usr/bin:/bin";
    for (char **variable = env; *variable; variable++)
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

static void execute(char **command, char **env)
{
    const char *program = find_program(command[0], env);
    if (!program)
        return;
    execve(program, command, env);
    if (errno != ENOEXEC)
        return;
    size_t count = 0;
    while (command[count])
        count++;
    char **argv = allocate((count + 2) * sizeof *argv);
    memcpy(argv + 1, command, count * sizeof *argv);
    argv[0] = "/bin/sh";
    argv[1] = (char *)program;
    execve(argv[0], argv, env);
}

void start_streams(const int stdio[3])
{
    for (int fd = 0; fd < 3; fd++)
        if (dup2(stdio[fd], fd) < 0)
            die("can't pass on a standard stream");
    /* Whatever else came through the wrapper must not reach the command. */
    if (syscall(SYS_close_range, 3, ~0u, 4 /* CLOSE_RANGE_CLOEXEC, since Linux 5.11 */))
        for (long fd = 3, limit = sysconf(_SC_OPEN_MAX); fd < limit && fd < 65536; fd++)
            fcntl(fd, F_SETFD, FD_CLOEXEC);
}

static void become(uid_t uid, gid_t gid)
{
    if (setgroups(0, NULL) || setresgid(gid, gid, gid) || setresuid(uid, uid, uid))
        die("can't become the user");
}

/* Returns once the sensor follows this process, and its filter is in force. */
void start_confined(int link, int errors)
{
    /* A filter needs one or the other, and the eBPF helper takes no user's process without. */
    if (kernel->is_own_machine ? setns(MACHINE_USERS, CLONE_NEWUSER) || close(MACHINE_USERS)
                               : prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
        die("can't give up privileges");
    if (kernel->is_own_machine)
        become(0, 0);
    start_say(link, getpid());
    await_go(link);
    int listener = filter_install();
    if (listener < -1) {
        dprintf(errors, "can't install the seccomp filter: %s\n", strerror(errno));
        _exit(125);
    }
    if (!spec->all_syscalls || spec->collects) {
        start_say(link, listener);
        await_go(link);
    }
    if (listener >= 0)
        close(listener);
    if (kernel->is_own_machine)
        become(spec->uid, spec->gid);
}

/* If the exec fails, its errno goes to `link`. */
_Noreturn void start_program(int link, char **command, char **env)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execute(command, env);
    int error = errno;
    start_say(link, error);
    _exit(error == ENOENT ? 127 : 126);
}
