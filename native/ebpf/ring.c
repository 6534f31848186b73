#include "ebpf/ring.h"

#include <linux/bpf.h>
#include <sys/epoll.h>
#include <sys/mman.h>

#include "core/events.h"
#include "core/spec.h"
#include "ebpf/helper_link.h"

#define LOAD(pointer) __atomic_load_n(pointer, __ATOMIC_ACQUIRE)

static struct settings *settings;
static record_taker *take;
static uint64_t *consumed, *produced, capacity;
static const char *data;
static int wakes;

static void describe(int fd, void *info, uint32_t size)
{
    union bpf_attr request = {0};
    request.info.bpf_fd = fd;
    request.info.info_len = size;
    request.info.info = (uint64_t)info;
    if (syscall(SYS_bpf, BPF_OBJ_GET_INFO_BY_FD, &request, sizeof request))
        die("can't ask about a BPF object");
}

static void *map(int fd, size_t size, int protection, size_t offset)
{
    void *memory = mmap(NULL, size, protection, MAP_SHARED, fd, offset);
    if (memory == MAP_FAILED)
        die("can't map the ring");
    return memory;
}

/* The ring is readable whenever it holds anything. By its edges it tells of wake-ups alone. */
static int wakes_of_ring(void)
{
    int fd = epoll_create1(0);
    if (epoll_ctl(fd, EPOLL_CTL_ADD, spec->ring, &(struct epoll_event){EPOLLIN | EPOLLET, {0}}))
        die("can't wait for the ring");
    return fd;
}

void ring_start(record_taker *taker)
{
    take = taker;
    size_t page = sysconf(_SC_PAGESIZE);
    struct bpf_map_info info = {0};
    describe(spec->ring, &info, sizeof info);
    capacity = info.max_entries;
    settings = map(spec->settings, sizeof *settings, PROT_READ | PROT_WRITE, 0);
    consumed = map(spec->ring, page, PROT_READ | PROT_WRITE, 0);
    /* The kernel maps the data twice in a row, so a record that wraps round is in one piece. */
    produced = map(spec->ring, page + capacity + 65536, PROT_READ, page);
    data = (const char *)produced + page;
    wakes = wakes_of_ring();
}

/* The BPF programs read and write the same memory. */
struct settings *ring_settings(void)
{
    return settings;
}

int ring_descriptor(void)
{
    return wakes;
}

bool ring_follow(pid_t host_pid)
{
    union bpf_attr request = {0};
    request.map_fd = spec->followed;
    request.key = request.value = (uint64_t)&host_pid;
    request.flags = BPF_NOEXIST;
    return !syscall(SYS_bpf, BPF_MAP_UPDATE_ELEM, &request, sizeof request);
}

void ring_unfollow(pid_t host_pid)
{
    union bpf_attr request = {0};
    request.map_fd = spec->followed;
    request.key = (uint64_t)&host_pid;
    syscall(SYS_bpf, BPF_MAP_DELETE_ELEM, &request, sizeof request);
}

void record_gap(uint64_t count, const char *reason)
{
    if (!count)
        return;
    event_begin("gap", &(struct process){0});
    event_text("source", "ebpf");
    event_unsigned("count", count);
    event_text("reason", reason);
    event_end();
}

static void record_growth(uint64_t *told, uint64_t now, const char *reason)
{
    record_gap(now - *told, reason);
    *told = now;
}

/* Takes all that had been begun when it was called. */
void ring_drain(void)
{
    static uint64_t lost;
    epoll_wait(wakes, &(struct epoll_event){0}, 1, 0);
    int64_t epoch_ns = now_ns(CLOCK_REALTIME) - now_ns(CLOCK_MONOTONIC);
    for (uint64_t at = *consumed, end = LOAD(produced); at < end;) {
        const uint32_t *header = (const uint32_t *)(data + (at & (capacity - 1)));
        uint32_t size = LOAD(header);
        if (size & BPF_RINGBUF_BUSY_BIT) {
            sched_yield();
            continue;
        }
        const struct record *record = (const struct record *)(header + 2);
        if (!(size & BPF_RINGBUF_DISCARD_BIT)) {
            events_set_time(epoch_ns + record->time_ns);
            take(record, (struct reading){(char *)(record + 1), (char *)record + size});
        }
        at += ((size & ~BPF_RINGBUF_DISCARD_BIT) + BPF_RINGBUF_HDR_SZ + 7) & ~7u;
        __atomic_store_n(consumed, at, __ATOMIC_RELEASE);
    }
    events_set_time(0);
    record_growth(&lost, LOAD(&settings->lost), "the kernel's ring of records was full");
}

/* A program is not run on a processor where it has been preempted, and the kernel counts that. */
void ring_count_misses(void)
{
    static uint64_t told;
    uint64_t misses = helper_misses();
    if (misses > told)
        record_growth(&told, misses,
                      "the kernel skipped the sensor for acts that may have been the run's");
}
