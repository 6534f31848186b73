#include "supervisor/wrapper.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>

#include "core/spec.h"
#include "ebpf/cgroup.h"

static int launcher_link;

static char *decimal(const char *prefix, int value)
{
    char *text = allocate(32);
    snprintf(text, 32, "%s%d", prefix, value);
    return text;
}

void wrapper_start(int spec_fd)
{
    int pair[2], on = 1, self = open("/proc/self/exe", O_RDONLY);
    if (self < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair) ||
        setsockopt(pair[0], SOL_SOCKET, SO_PASSCRED, &on, sizeof on))
        die("can't prepare the launcher");
    pid_t supervisor = getpid(), wrapper = spec->collects ? collector_fork() : fork();
    if (wrapper < 0)
        die("can't fork");
    if (!wrapper) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (getppid() != supervisor)
            _exit(125);
        close(pair[0]);
        close(spec->events);
        close(spec->control);
        close(spec->lifeline);
        close(spec->policy);
        size_t count = 0;
        while (spec->wrapper[count])
            count++;
        char *launcher[] = {decimal("/proc/self/fd/", self), "launch", decimal("", pair[1]),
                            decimal("", spec_fd), decimal("", self), NULL};
        char **argv = allocate(count * sizeof *argv + sizeof launcher);
        memcpy(argv, spec->wrapper, count * sizeof *argv);
        memcpy(argv + count, launcher, sizeof launcher);
        execve(argv[0], argv, (char *[]){NULL});
        die(argv[0]);
    }
    launcher_link = pair[0];
    int spent[] = {pair[1], self, spec_fd, spec->terminal, spec->stdio[0], spec->stdio[1],
                   spec->stdio[2]};
    for (size_t i = 0; i < COUNT(spent); i++)
        close(spent[i]);
    for (char **fd = spec->wrapper_fds; *fd; fd++)
        close(atoi(*fd));
}

/* The next message from inside, and its sender's pid in our namespace. */
int wrapper_hear(pid_t *sender)
{
    struct pollfd waits[] = {{launcher_link, POLLIN, 0}, {spec->control, POLLRDHUP, 0}};
    while (poll(waits, COUNT(waits), -1) < 0)
        ;
    int value;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct ucred))];
    struct msghdr message = {.msg_iov = &(struct iovec){&value, sizeof value},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    if (recvmsg(launcher_link, &message, MSG_DONTWAIT) != sizeof value)
        _exit(125); /* whoever failed has said why on our stderr */
    if (sender)
        *sender = ((struct ucred *)CMSG_DATA((struct cmsghdr *)control))->pid;
    return value;
}

void wrapper_say_go(void)
{
    if (write(launcher_link, &(int){0}, sizeof(int)) < 0)
        die("the launcher has gone");
}

int wrapper_link(void)
{
    return launcher_link;
}
