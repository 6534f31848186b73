#include "helper/brake.h"

#include <poll.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/mman.h>

static const uint64_t *consumed, *produced; /* the caller writes the first, and hurts only itself */
static uint64_t capacity;
static int wakes, freezer = -1;

static uint64_t backlog(void)
{
    uint64_t from = __atomic_load_n(consumed, __ATOMIC_ACQUIRE);
    return __atomic_load_n(produced, __ATOMIC_ACQUIRE) - from;
}

static void *hold_back(void *unused)
{
    syscall(SYS_sched_setscheduler, 0, SCHED_FIFO, &(struct sched_param){.sched_priority = 1});
    for (;;) {
        epoll_wait(wakes, &(struct epoll_event){0}, 1, -1);
        if (backlog() < capacity / 4)
            continue;
        (void)!pwrite(freezer, "1", 1, 0);
        do
            poll(NULL, 0, 1);
        while (backlog() > capacity / 8);
        (void)!pwrite(freezer, "0", 1, 0);
    }
    return unused;
}

bool brake_start(int ring, uint64_t size)
{
    pthread_t thread;
    size_t page = sysconf(_SC_PAGESIZE);
    capacity = size;
    consumed = mmap(NULL, page, PROT_READ, MAP_SHARED, ring, 0);
    produced = mmap(NULL, page, PROT_READ, MAP_SHARED, ring, page);
    wakes = epoll_create1(0);
    return consumed != MAP_FAILED && produced != MAP_FAILED &&
           !epoll_ctl(wakes, EPOLL_CTL_ADD, ring, &(struct epoll_event){EPOLLIN | EPOLLET, {0}}) &&
           !(errno = pthread_create(&thread, NULL, hold_back, NULL));
}

bool brake_aim(int cgroup)
{
    int fd = openat(cgroup, "cgroup.freeze", O_WRONLY);
    if (freezer < 0 || fd < 0)
        return fd >= 0 && (freezer = fd) >= 0;
    return dup2(fd, freezer) >= 0 && !close(fd);
}
