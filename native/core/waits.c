#include "core/waits.h"

#include <sys/epoll.h>

#include "core/kernel.h"

#define SIGNAL_CHECK_MS 100 /* a task in a ptrace stop does not report signals */

static int pipes = -1;
static size_t waiting;
static int64_t checked_ns;

/* Takes over the descriptor. */
void waits_for_input(struct task *task, int fd)
{
    if (pipes < 0)
        pipes = epoll_create1(0);
    if (epoll_ctl(pipes, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {.ptr = task}}))
        die("can't wait for a pipe");
    task->input = fd;
    waiting++;
}

void waits_forget(struct task *task)
{
    if (task->input < 0)
        return;
    epoll_ctl(pipes, EPOLL_CTL_DEL, task->input, NULL);
    close(task->input);
    task->input = -1;
    waiting--;
}

int waits_descriptor(void)
{
    return waiting ? pipes : -1;
}

int waits_patience_ms(int otherwise)
{
    return waiting && otherwise < 0 ? SIGNAL_CHECK_MS : otherwise;
}

/* `decide` is given each task whose wait is over. */
void waits_serve(void (*decide)(struct task *task))
{
    struct epoll_event ready;
    if (waiting && epoll_wait(pipes, &ready, 1, 0) == 1) {
        waits_forget(ready.data.ptr);
        decide(ready.data.ptr);
    }
    if (!waiting || now_ns(CLOCK_MONOTONIC) - checked_ns < SIGNAL_CHECK_MS * 1000000ll)
        return;
    checked_ns = now_ns(CLOCK_MONOTONIC);
    for (struct task *task = NULL; (task = task_next(task));)
        if (task->input >= 0 && (kernel->hides_pending_signals || task_has_signal(task))) {
            task->waited = true;
            waits_forget(task);
            decide(task);
        }
}
