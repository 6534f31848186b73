#include "core/listener.h"

#include <linux/seccomp.h>
#include <sys/ioctl.h>

static int listener = -1;

int listener_control(unsigned long request, void *argument)
{
    return syscall(SYS_ioctl, listener, request, argument);
}

/* Since Linux 6.6: whether each side wakes the other on its own core. */
void listener_wake_here(bool on)
{
    listener_control(SECCOMP_IOCTL_NOTIF_SET_FLAGS,
                     (void *)(on ? SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP : 0));
}

void listener_take(struct task *command, int fd)
{
    listener = task_borrow(command, fd);
    if (listener < 0)
        die("can't take the seccomp listener");
    listener_wake_here(true);
}

/* -1 if every call comes by ptrace. */
int listener_descriptor(void)
{
    return listener;
}

/* The last filtered task is on its way out. */
void listener_forget(void)
{
    listener = -1;
}
