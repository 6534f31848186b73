#include "ebpf/unix.h"

#include <stddef.h>
#include <sys/timerfd.h>
#include <sys/uio.h>
#include <sys/un.h>

#include "core/endpoints.h"
#include "core/paths.h"
#include "core/run.h"
#include "core/sha256.h"
#include "core/table.h"
#include "core/waits.h"
#include "ebpf/verdicts.h"

#define NAME_AT offsetof(struct sockaddr_un, sun_path)
#define MESSAGE_BYTES (8 << 20)
#define MAX_RIGHTS 253 /* SCM_MAX_FD */
#define RETRY_NS 2000000

static struct table bound_here; /* by inode, the time when it was made; an abstract name by digest */

/* As /proc/net/unix spells it. */
void name_abstract(const struct endpoint *endpoint, struct place *place)
{
    size_t length;
    const char *name = unix_name(endpoint, &length);
    for (size_t i = 0; i < length; i++)
        place->path[i] = name[i] ?: '@';
    place->path[length] = 0;
}

void unix_bound(const struct endpoint *endpoint, const struct spot *spot)
{
    size_t length;
    const char *name = unix_name(endpoint, &length);
    if (!run->isolated || (!spot && !run->shares_network))
        return;
    struct identity key = spot ? (struct identity){0, spot->inode} : digest_of(name, length);
    *(int64_t *)table_add(&bound_here, key, sizeof(int64_t)) = spot ? spot->changed_ns : 0;
}

/* An inode's number is used again, and also on other filesystems, but not in the same second. */
static bool was_bound_here(const struct facts *facts)
{
    const int64_t *made_ns = table_find(&bound_here, (struct identity){0, facts->id.inode});
    return made_ns && llabs(*made_ns - (facts->born_ns ?: facts->changed_ns)) < 1000000000;
}

/* Returns 0 and the address for our own call, or the task's errno. */
static int judge(struct task *task, struct sockaddr_un *to, socklen_t *to_length)
{
    struct act *act = task->act;
    struct place *place = &act->place;
    size_t length;
    const char *name = unix_name(&act->endpoint, &length);
    bool ours;
    if (*name) {
        tasks_status_changed(); /* its root may have changed unseen */
        place_find(task, AT_FDCWD, name, true, false, place);
        if (place->error)
            return place->error;
        if ((place->handle = reopen(place, O_PATH)) < 0)
            return errno;
        if (!facts_of(place->handle, "", &place->facts) || !S_ISSOCK(place->facts.mode))
            return ECONNREFUSED;
        ours = was_bound_here(&place->facts);
        *to = (struct sockaddr_un){.sun_family = AF_UNIX};
        *to_length = NAME_AT + sprintf(to->sun_path, "/proc/self/fd/%d", place->handle);
    } else {
        name_abstract(&act->endpoint, place);
        ours = !run->shares_network || table_find(&bound_here, digest_of(name, length));
        memcpy(to, &act->endpoint.address, *to_length = act->endpoint.length);
    }
    if (ours || socket_is_named(place, !*name))
        return 0;
    /* To a program this looks like a socket that nobody listens on, which it knows how to take. */
    act->denied = "sockets";
    return ECONNREFUSED;
}

static long connect_for(int socket, const struct sockaddr_un *to, socklen_t length)
{
    int flags = fcntl(socket, F_GETFL);
    if (!(flags & O_NONBLOCK))
        fcntl(socket, F_SETFL, flags | O_NONBLOCK);
    long result = connect(socket, (const void *)to, length) ? -errno : 0;
    if (!(flags & O_NONBLOCK))
        fcntl(socket, F_SETFL, flags);
    return result;
}

/* Borrows the descriptors that a message passes. Returns their number, or -errno. */
static int borrow_rights(struct task *task, const struct msghdr *theirs, int rights[MAX_RIGHTS])
{
    _Alignas(struct cmsghdr) char control[4096];
    struct msghdr view = {.msg_control = control, .msg_controllen = theirs->msg_controllen};
    if (view.msg_controllen > sizeof control)
        return -ENOBUFS;
    if (view.msg_controllen && task_read(task, (uint64_t)theirs->msg_control, control,
                                         view.msg_controllen) != (ssize_t)view.msg_controllen)
        return -EFAULT;
    int count = 0;
    for (size_t at = 0; at + sizeof(struct cmsghdr) <= view.msg_controllen;) {
        const struct cmsghdr *part = (const struct cmsghdr *)(control + at);
        if (part->cmsg_len < sizeof *part || part->cmsg_len > view.msg_controllen - at)
            break;
        size_t fds = (part->cmsg_len - sizeof *part) / sizeof(int);
        for (size_t i = 0; part->cmsg_type == SCM_RIGHTS && i < fds && count < MAX_RIGHTS; i++)
            rights[count++] = task_borrow(task, ((const int *)(part + 1))[i]);
        at += CMSG_ALIGN(part->cmsg_len);
    }
    return count;
}

static long send_for(struct task *task, const struct msghdr *theirs, struct msghdr *ours, int flags)
{
    static struct iovec pieces[IOV_MAX];
    size_t count = theirs->msg_iovlen, size = 0;
    if (count > IOV_MAX)
        return -EMSGSIZE;
    if (task->call.number == SYS_sendto)
        pieces[0] = *theirs->msg_iov;
    else if (task_read(task, (uint64_t)theirs->msg_iov, pieces, count * sizeof *pieces) !=
             (ssize_t)(count * sizeof *pieces))
        return -EFAULT;
    for (size_t i = 0; i < count; i++)
        if (pieces[i].iov_len > MESSAGE_BYTES || (size += pieces[i].iov_len) > MESSAGE_BYTES)
            return -EMSGSIZE;
    struct {
        struct cmsghdr header;
        int rights[MAX_RIGHTS + 1];
    } control = {{.cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}, {0}};
    int passed = borrow_rights(task, theirs, control.rights);
    if (passed < 0)
        return passed;
    control.header.cmsg_len = CMSG_LEN(passed * sizeof(int));
    struct iovec all = {reallocate(NULL, size + 1), size};
    ours->msg_iov = &all;
    ours->msg_iovlen = 1;
    ours->msg_control = &control;
    ours->msg_controllen = passed ? control.header.cmsg_len : 0;
    long result = -EFAULT;
    if (process_vm_readv(task->tid, &all, 1, pieces, count, 0) == (ssize_t)size &&
        (result = syscall(SYS_sendmsg, task->act->socket, ours, flags | MSG_DONTWAIT)) < 0)
        result = -errno;
    free(all.iov_base);
    while (passed--)
        close(control.rights[passed]);
    return result;
}

/* The other end is full. We can't wait for it, so the task does, and we try again. */
static enum course retry_soon(struct task *task)
{
    if (task_has_signal(task))
        return task->act->result = -ERESTARTSYS, ANSWER;
    int timer = timerfd_create(CLOCK_MONOTONIC, 0);
    timerfd_settime(timer, 0, &(struct itimerspec){.it_value = {0, RETRY_NS}}, NULL);
    waits_for_input(task, timer);
    return WAIT;
}

static enum course carry_out(struct task *task)
{
    struct act *act = task->act;
    struct endpoint *endpoint = &act->endpoint;
    const uint64_t *args = task->call.args;
    long number = task->call.number;
    /* Of a sendmmsg we send the first message. A short count is always allowed. */
    bool several = number == SYS_sendmmsg && (uint32_t)args[2];
    struct msghdr theirs = {.msg_name = (void *)args[1], .msg_namelen = args[2]};
    struct iovec buffer = {(void *)args[1], args[2]};
    if (number == SYS_sendto)
        theirs = (struct msghdr){
            .msg_name = (void *)args[4], .msg_namelen = args[5], .msg_iov = &buffer, .msg_iovlen = 1};
    else if (act->kind == SEND && (number == SYS_sendmsg || several) &&
             task_read(task, args[1], &theirs, sizeof theirs) != sizeof theirs)
        return act->result = -EFAULT, ANSWER;
    else if (number == SYS_sendmmsg && !several)
        return PASS;

    size_t length;
    endpoint->length = theirs.msg_name ? theirs.msg_namelen : 0;
    if (endpoint->length > sizeof(struct sockaddr_un))
        return act->result = -EINVAL, ANSWER;
    if (task_read(task, (uint64_t)theirs.msg_name, &endpoint->address, endpoint->length) !=
        (ssize_t)endpoint->length)
        return act->result = -EFAULT, ANSWER;
    bool addressed = endpoint->address.ss_family == AF_UNIX && endpoint->length > NAME_AT;
    if (!several && (!addressed || (!*unix_name(endpoint, &length) && !run->shares_network)))
        return PASS;

    struct sockaddr_un to;
    struct msghdr ours = {.msg_name = addressed ? &to : NULL};
    int flags = act->kind == CONNECT ? 0 : args[number == SYS_sendmsg ? 2 : 3];
    long result = addressed ? -judge(task, &to, &ours.msg_namelen) : 0;
    if (!result && act->kind == SEND && !verdicts_may_relay(task))
        result = -EPERM;
    if (!result)
        result = act->kind == CONNECT ? connect_for(act->socket, &to, ours.msg_namelen)
                                      : send_for(task, &theirs, &ours, flags);
    if (result == -EAGAIN && !(flags & MSG_DONTWAIT) && !(fcntl(act->socket, F_GETFL) & O_NONBLOCK))
        return retry_soon(task);
    if (addressed && (act->kind == CONNECT || !socket_repeats(task, result)))
        socket_record(task, result, 0);
    if (several && result >= 0) {
        struct iovec sent = {(void *)(args[1] + offsetof(struct mmsghdr, msg_len)), sizeof(int)};
        process_vm_writev(task->tid, &(struct iovec){&(int){result}, sizeof(int)}, 1, &sent, 1, 0);
        result = 1;
    }
    return act->result = result, ANSWER;
}

enum course unix_begin(struct task *task)
{
    struct act *act = task->act;
    struct facts facts;
    enum course course = PASS;
    if ((act->socket = task_borrow(task, task->call.args[0])) < 0)
        return act->result = -EBADF, ANSWER;
    act->endpoint.domain = socket_option(act->socket, SOL_SOCKET, SO_DOMAIN);
    if (act->endpoint.domain == AF_UNIX) {
        act->endpoint.type = socket_option(act->socket, SOL_SOCKET, SO_TYPE);
        facts_of(act->socket, "", &facts);
        act->endpoint.socket.inode = facts.id.inode;
        /* Only a datagram can choose its own address. */
        if (act->kind == CONNECT || act->endpoint.type == SOCK_DGRAM)
            course = carry_out(task);
    }
    close(act->socket);
    place_close(&act->place);
    return course;
}
