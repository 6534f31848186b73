#include "helper/execs.h"

#include <sys/fanotify.h>

#include "core/passing.h"
#include "helper/cgroups.h"

#define MOST_WAITING 2048 /* any more go ahead, and are hashed as soon as can be */

static int group = -1, collector = -1;
static bool waiting[MOST_WAITING]; /* by the event's descriptor */

static void let_go(int fd)
{
    (void)!write(group, &(struct fanotify_response){fd, FAN_ALLOW}, sizeof(struct fanotify_response));
    close(fd);
}

static void forget_collector(void)
{
    close(collector);
    collector = -1;
    for (int fd = 0; fd < MOST_WAITING; fd++)
        if (waiting[fd])
            let_go(fd);
    memset(waiting, 0, sizeof waiting);
}

int execs_start(void)
{
    int pair[2];
    forget_collector();
    if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair))
        return -1;
    collector = pair[0];
    setsockopt(collector, SOL_SOCKET, SO_SNDBUFFORCE, &(int){MOST_WAITING * 512}, sizeof(int));
    return pair[1];
}

int execs_group(void)
{
    if (group < 0) /* each event has a task waiting, and those are limited */
        group = fanotify_init(FAN_CLASS_CONTENT | FAN_NONBLOCK | FAN_UNLIMITED_QUEUE,
                              O_RDONLY | O_NONBLOCK);
    return group;
}

bool execs_mark(int handle)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", handle);
    return !fanotify_mark(execs_group(), FAN_MARK_ADD | FAN_MARK_MOUNT, FAN_OPEN_EXEC_PERM, AT_FDCWD,
                          path);
}

static void take_event(void)
{
    struct fanotify_event_metadata event;
    if (read(group, &event, sizeof event) != sizeof event || event.fd < 0)
        return;
    /* Someone else may be on the run's mounts, as root is by nsenter. */
    if (event.fd >= MOST_WAITING || cgroups_locate(event.pid) != INSIDE)
        return let_go(event.fd);
    struct passed handle = {{syscall(SYS_open_tree, event.fd, "", AT_EMPTY_PATH)}, 1};
    if (!(waiting[event.fd] = passed_send(collector, &event.fd, sizeof event.fd, &handle)))
        let_go(event.fd);
    passed_close(&handle);
}

static void take_answer(void)
{
    unsigned fd;
    if (recv(collector, &fd, sizeof fd, MSG_DONTWAIT) != sizeof fd)
        return forget_collector();
    if (fd < MOST_WAITING && waiting[fd]) {
        waiting[fd] = false;
        let_go(fd);
    }
}

void execs_watch(struct pollfd waits[2])
{
    waits[0] = (struct pollfd){group, POLLIN, 0};
    waits[1] = (struct pollfd){collector, POLLIN, 0};
}

void execs_serve(const struct pollfd waits[2])
{
    if (waits[1].revents)
        take_answer();
    if (waits[0].revents)
        take_event();
}
