#include "core/listener.h"

#include <linux/seccomp.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>

static int *listeners, together = -1;
static bool lent; /* the first, which is then not among `together` */
static size_t count;

static void drop(int listener)
{
    size_t at = 0;
    while (listeners[at] != listener)
        at++;
    listeners[at] = listeners[--count];
    epoll_ctl(together, EPOLL_CTL_DEL, listener, NULL);
    close(listener);
}

/* epoll gives those that are ready in turn. */
static int receive_from_any(void *notification)
{
    struct epoll_event ready;
    if (epoll_wait(together, &ready, 1, 0) != 1)
        return -1;
    if (ready.events & EPOLLIN)
        return syscall(SYS_ioctl, ready.data.fd, SECCOMP_IOCTL_NOTIF_RECV, notification);
    drop(ready.data.fd);
    return -1;
}

/* Each filter numbers its notifications from a random 64-bit start, so only one knows an id. */
int listener_control(unsigned long request, void *argument)
{
    if (count > 1 && request == (unsigned long)SECCOMP_IOCTL_NOTIF_RECV)
        return receive_from_any(argument);
    int result = -1;
    errno = ENOENT;
    for (size_t i = 0; i < count && result < 0 && errno == ENOENT; i++)
        result = syscall(SYS_ioctl, listeners[i], request, argument);
    return result;
}

/* Since Linux 6.6: whether each side wakes the other on its own core. */
void listener_wake_here(bool on)
{
    for (size_t i = 0; i < count; i++)
        syscall(SYS_ioctl, listeners[i], SECCOMP_IOCTL_NOTIF_SET_FLAGS,
                on ? SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP : 0);
}

static bool join(int listener)
{
    struct epoll_event wanted = {EPOLLIN, {.fd = listener}};
    return !epoll_ctl(together, EPOLL_CTL_ADD, listener, &wanted) || errno == EEXIST;
}

bool listener_take(struct task *holder, int fd)
{
    int listener = task_borrow(holder, fd);
    if (count && together < 0)
        together = epoll_create1(EPOLL_CLOEXEC);
    if (listener < 0 || (count && !((lent || join(listeners[0])) && join(listener)))) {
        close(listener);
        return false;
    }
    listeners = reallocate(listeners, (count + 1) * sizeof *listeners);
    listeners[count++] = listener;
    listener_wake_here(true);
    return true;
}

/* Other threads are to receive from the command's listener, which is returned. */
int listener_lend(void)
{
    lent = true;
    if (together >= 0)
        epoll_ctl(together, EPOLL_CTL_DEL, listeners[0], NULL);
    return listeners[0];
}

void listener_take_back(void)
{
    lent = false;
    if (count > 1 && !join(listeners[0]))
        die("can't wait for the seccomp listener");
}

/* What to wait on, or -1 if every call comes by ptrace. */
int listener_descriptor(void)
{
    return count > 1 ? together : count ? listeners[0] : -1;
}

/* That descriptor has hung up: the last filtered task is on its way out. */
void listener_forget(void)
{
    if (count == 1)
        drop(listeners[0]);
}
