#include "machine/errands.h"

#include <linux/bpf.h>
#include <signal.h>

#include "core/passing.h"
#include "relay/serve.h"

enum verb { CLOCK, HELPER, GIVE, UPDATE, RUN, KILL, READ, WRITE, SEARCH };
struct errand {
    int64_t verb, numbers[5];
    char data[];
};

/* Moves the clock by so much, and tells it. */
static ssize_t set_clock(int64_t by_ns, char *reply)
{
    int64_t now = now_ns(CLOCK_REALTIME) + by_ns;
    if (by_ns && clock_settime(CLOCK_REALTIME, &(struct timespec){now / 1000000000, now % 1000000000}))
        return -1;
    return memcpy(reply, &now, sizeof now), sizeof now;
}

static int helper(void)
{
    static int pair[2] = {-1, -1};
    if (pair[0] >= 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair))
        return pair[0];
    if (!fork()) {
        dup2(pair[1], 0);
        execve("/run/firsthand/helper", (char *[]){"helper", NULL}, (char *[]){NULL});
        _exit(125);
    }
    close(pair[1]);
    return pair[0];
}

/* The reply is the numbers of the descriptors that came, on one line, and then the helper's own. */
static ssize_t ask_helper(const char *words, char *reply)
{
    char said[4096];
    struct passed passed;
    ssize_t size, used = 0;
    if (send(helper(), words, strlen(words), MSG_NOSIGNAL) < 0 ||
        (size = passed_receive(helper(), said, sizeof said, &passed)) < 0)
        return -1;
    for (size_t i = 0; i < passed.count; i++) {
        fcntl(passed.fds[i], F_SETFD, FD_CLOEXEC);
        used += sprintf(reply + used, "%d ", passed.fds[i]);
    }
    reply[used++] = '\n';
    return memcpy(reply + used, said, size), used + size;
}

/* The data is a context of numbers[1] bytes, a text of numbers[2], and perhaps a path. The context
 * gets the text's address at numbers[3], and a handle on that path at numbers[4]. */
static ssize_t run_program(struct errand *errand, char *reply)
{
    const int64_t *numbers = errand->numbers;
    char *context = errand->data, *text = context + numbers[1], *path = text + numbers[2];
    int handle = *path ? open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC) : -1;
    if (*path && handle < 0)
        return -1;
    memcpy(context + numbers[3], &text, sizeof text);
    if (*path)
        memcpy(context + numbers[4], &handle, sizeof handle);
    union bpf_attr call = {.test = {.prog_fd = numbers[0], .ctx_size_in = numbers[1], .ctx_in = (uintptr_t)context}};
    int error = syscall(SYS_bpf, BPF_PROG_TEST_RUN, &call, sizeof call) ? errno : -call.test.retval;
    close(handle);
    if (error > 0)
        return errno = error, -1;
    return memcpy(reply, context, numbers[1]), numbers[1];
}

/* The data is a path, a zero byte, and what is to be written or searched for. */
static ssize_t use_file(const struct errand *errand, size_t size, char *reply, size_t room)
{
    size_t named = strlen(errand->data) + 1;
    int fd = open(errand->data, (errand->verb == WRITE ? O_WRONLY : O_RDONLY) | O_CLOEXEC);
    if (fd < 0)
        return -1;
    if (errand->verb == SEARCH) {
        struct words text = read_to_end(fd);
        *reply = !!memmem(text.bytes, text.size, errand->data + named, size - named);
        return free(text.bytes), 1;
    }
    ssize_t result = errand->verb == READ ? read(fd, reply, room)
                     : write(fd, errand->data + named, size - named) < 0 ? -1 : 0;
    int error = errno;
    close(fd);
    return errno = error, result;
}

ssize_t errands_run(char *request, size_t size, char *reply, size_t room)
{
    struct errand *errand = (void *)request;
    const int64_t *numbers = errand->numbers;
    switch (errand->verb) {
    case CLOCK:
        return set_clock(numbers[0], reply);
    case HELPER:
        return ask_helper(errand->data, reply);
    case GIVE:
        return relay_give(numbers[1], dup(numbers[0])), 0;
    case UPDATE: /* the data is a key of numbers[1] bytes, and a value */
        return syscall(SYS_bpf, BPF_MAP_UPDATE_ELEM,
                       &(union bpf_attr){.map_fd = numbers[0],
                                         .key = (uintptr_t)errand->data,
                                         .value = (uintptr_t)errand->data + numbers[1]},
                       4 * sizeof(uint64_t));
    case RUN:
        return run_program(errand, reply);
    case KILL:
        return kill(numbers[0], SIGKILL);
    default:
        return use_file(errand, size - sizeof *errand, reply, room);
    }
}
