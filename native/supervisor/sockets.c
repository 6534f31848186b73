#include "supervisor/sockets.h"

#include <arpa/inet.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/uio.h>

#include "core/endpoints.h"
#include "core/kernel.h"
#include "core/output.h"
#include "core/paths.h"
#include "core/run.h"
#include "core/sha256.h"
#include "core/socket_facts.h"
#include "core/steering.h"
#include "core/table.h"
#include "supervisor/enforce.h"
#include "supervisor/holds.h"
#include "supervisor/registers.h"

#define MAX_MESSAGES 1024 /* UIO_MAXIOV: the most that one sendmmsg sends */

static struct table bound_here; /* a socket file's birth time; or an abstract name, by digest */
static bool unix_datagrams;     /* only with such a socket can a send choose its own address */

static bool is_loopback(const struct sockaddr_storage *address)
{
    const struct in6_addr *six = &((const struct sockaddr_in6 *)address)->sin6_addr;
    const unsigned char *four = ipv4(address);
    if (four)
        return four[0] == 127 || !memcmp(four, "\0\0\0", 4);
    return IN6_IS_ADDR_LOOPBACK(six) || IN6_IS_ADDR_UNSPECIFIED(six);
}

static bool is_for_gateway(struct sockaddr_storage *address)
{
    for (const uint16_t *port = steering->ports; *port; port++)
        if (*port == ntohs(*port_of(address)))
            return true;
    return !is_loopback(address);
}

static void borrow_socket(struct task *task)
{
    struct act *act = task->act;
    struct facts facts;
    if (act->socket >= 0)
        close(act->socket);
    act->socket = task_borrow(task, task->call.args[0]);
    facts_of(act->socket, "", &facts);
    act->endpoint.socket = facts.id;
    struct socket_kind kind = socket_kind(act->socket);
    act->endpoint.domain = kind.domain;
    act->endpoint.type = kind.type;
}

static bool read_address(struct task *task, uint64_t at, uint32_t length)
{
    struct endpoint *endpoint = &task->act->endpoint;
    memset(&endpoint->address, 0, sizeof endpoint->address);
    endpoint->length = length < sizeof endpoint->address ? length : sizeof endpoint->address;
    bool whole =
        at && length >= sizeof(sa_family_t) &&
        task_read(task, at, &endpoint->address, endpoint->length) == (ssize_t)endpoint->length;
    /* A socket that gVisor does not list is for datagrams, of the family that it is used with. */
    if (whole && kernel->lacks_pidfd_getfd && endpoint->domain < 0 && endpoint->socket.inode) {
        endpoint->domain = endpoint->address.ss_family;
        endpoint->type = endpoint->domain == AF_INET6 ? SOCK_DGRAM : SOCK_RAW;
    }
    return whole;
}

static void locate_unix(struct task *task, bool follow)
{
    struct act *act = task->act;
    char name[sizeof act->endpoint.address + 1] = {0};
    size_t length;
    const char *given = unix_name(&act->endpoint, &length);
    memcpy(name, given, length);
    place_close(&act->place);
    if (*name)
        return place_find(task, AT_FDCWD, name, follow, false, &act->place);
    for (size_t i = 0; i < length; i++) /* as /proc/net/unix spells it */
        name[i] = name[i] ?: '@';
    act->place.error = 0;
    strcpy(act->place.path, name);
}

/* PASS if the Unix address in the act may be reached. The other tasks are being held. */
static enum course check_unix(struct task *task)
{
    struct act *act = task->act;
    size_t length;
    const char *name = unix_name(&act->endpoint, &length);
    locate_unix(task, true);
    if (!run->isolated)
        return PASS;
    if (*name && act->place.error)
        return act_answer(task, -act->place.error, NULL);
    const int64_t *born = table_find(&bound_here, *name ? act->place.facts.id
                                                        : digest_of(name, length));
    bool ours = *name ? !S_ISSOCK(act->place.facts.mode) ||
                            (born && *born == act->place.facts.born_ns)
                      : born || !run->shares_network;
    /* To a program this looks like a socket that nobody listens on, which it knows how to take. */
    return ours || socket_is_named(&act->place, !*name) ? PASS
                                                 : act_answer(task, -ECONNREFUSED, "sockets");
}

static void aim_at_gateway(int socket, struct sockaddr_storage *address)
{
    *port_of(address) = htons(steering->gateway_port);
    if (address->ss_family == AF_INET) {
        ((struct sockaddr_in *)address)->sin_addr.s_addr = htonl(INADDR_LOOPBACK);
        return;
    }
    setsockopt(socket, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    inet_pton(AF_INET6, "::ffff:127.0.0.1", &((struct sockaddr_in6 *)address)->sin6_addr);
}

#define RED_ZONE 128 /* below the stack pointer, which a function may use without moving it */

/* The kernel is to read `bytes` in place of what an argument points to. They go on the stack, which
 * a signal's handler could overwrite, but none runs until the call has returned. */
static bool substitute_argument(struct task *task, int argument, const void *bytes, size_t size)
{
    uint64_t at = (registers_stack(task->tid) - RED_ZONE - size) & ~7ull;
    struct iovec local = {(void *)bytes, size}, remote = {(void *)at, size};
    if (process_vm_writev(task->tid, &local, 1, &remote, 1, 0) != (ssize_t)size)
        return false;
    registers_argument(task->tid, task->act->changed_argument = argument, at);
    return true;
}

/* We connect the task's own socket, to our copy of the address: it stays in the task's network. */
static enum course connect_inet(struct task *task)
{
    struct act *act = task->act;
    struct sockaddr_storage address = act->endpoint.address;
    bool steered = steering->gateway_port && act->endpoint.type == SOCK_STREAM &&
                   !steering_stays_inside(&act->endpoint.address) &&
                   is_inet(&act->endpoint) && is_for_gateway(&address);
    if (task->landlocked && !steered)
        return FOLLOW;
    if (steered)
        aim_at_gateway(act->socket, &address);
    if (kernel->lacks_pidfd_getfd) /* so the task connects, to our address */
        return !steered || substitute_argument(task, 1, &address, act->endpoint.length)
                   ? FOLLOW
                   : act_answer(task, -EFAULT, NULL);
    int flags = fcntl(act->socket, F_GETFL);
    if (!(flags & O_NONBLOCK))
        fcntl(act->socket, F_SETFL, flags | O_NONBLOCK);
    long result = connect(act->socket, (void *)&address, act->endpoint.length) ? -errno : 0;
    bool pending = result == -EINPROGRESS || result == -EALREADY;
    bool settled = pending && poll(&(struct pollfd){act->socket, POLLOUT, 0}, 1, 0) > 0;
    if (flags & O_NONBLOCK) {
        act->silent = result == -EALREADY || result == -EISCONN;
        return act_answer(task, result, NULL);
    }
    if (settled)
        result = connect(act->socket, (void *)&address, act->endpoint.length) ? -errno : 0;
    fcntl(act->socket, F_SETFL, flags);
    if (!pending || settled)
        return act_answer(task, result, NULL);
    /* The task's own connect now only waits for the one under way. */
    act->silent = result == -EALREADY;
    socket_finish(task, result);
    act->silent = true;
    act_hold(task);
    struct identity connecting = act->endpoint.socket;
    borrow_socket(task);
    return same_file(connecting, act->endpoint.socket) ? FOLLOW : act_answer(task, -EBADF, NULL);
}

/* PASS if the address in the act may be reached. */
static enum course judge(struct task *task)
{
    enum course course = task->act->endpoint.address.ss_family == AF_UNIX ? check_unix(task) : PASS;
    return course == PASS ? enforce_connect(task) : course;
}

static enum course begin_connect(struct task *task)
{
    struct act *act = task->act;
    const uint64_t *args = task->call.args;
    bool inet = act->endpoint.domain == AF_INET || act->endpoint.domain == AF_INET6;
    bool readable = read_address(task, args[1], args[2]);
    /* Most Unix connects name a socket that isn't there, such as nscd's. They need nobody held. */
    if (!inet && readable && act->endpoint.address.ss_family == AF_UNIX &&
        check_unix(task) == ANSWER)
        return ANSWER;
    if (((!inet || task->landlocked) && (run->isolated || run->enforcing)) ||
        (kernel->lacks_pidfd_getfd && run->enforcing)) {
        act_hold(task);
        borrow_socket(task);
        inet = act->endpoint.domain == AF_INET || act->endpoint.domain == AF_INET6;
        readable = read_address(task, args[1], args[2]);
    }
    if (!readable && (inet || run->isolated || run->enforcing))
        return act_answer(task, (uint32_t)args[2] < sizeof(sa_family_t) ? -EINVAL : -EFAULT, NULL);
    enum course course = judge(task);
    return course != PASS ? course : inet ? connect_inet(task) : FOLLOW;
}

static bool read_destination(struct task *task, size_t index)
{
    const uint64_t *args = task->call.args;
    struct msghdr message;
    if (task->call.number == SYS_sendto)
        return read_address(task, args[4], args[5]);
    return task_read(task, args[1] + index * sizeof(struct mmsghdr), &message, sizeof message) ==
               sizeof message &&
           read_address(task, (uint64_t)message.msg_name, message.msg_namelen);
}

static enum course begin_send(struct task *task)
{
    struct act *act = task->act;
    const struct call *call = &task->call;
    size_t count = call->number == SYS_sendmmsg ? (uint32_t)call->args[2] : 1;
    bool output = is_output(call->args[0]);
    borrow_socket(task);
    bool guarded = (unix_datagrams && (run->isolated || run->enforcing)) ||
                   (run->enforcing && act->endpoint.type == SOCK_DGRAM);
    if (guarded) {
        act_hold(task);
        borrow_socket(task);
    }
    act->silent = true;
    struct endpoint last;
    for (size_t i = 0; i < count && i < MAX_MESSAGES; i++) {
        if (!read_destination(task, i) ||
            (!is_inet(&act->endpoint) && act->endpoint.address.ss_family != AF_UNIX))
            continue;
        act->silent = false;
        last = act->endpoint;
        enum course course = judge(task);
        if (course != PASS)
            return course;
    }
    if (!act->silent)
        act->endpoint = last;
    /* TCP Fast Open would connect unsteered. This is the answer where it is switched off. */
    if (call->args[call->number == SYS_sendmsg ? 2 : 3] & MSG_FASTOPEN)
        return act_answer(task, -EOPNOTSUPP, NULL);
    return guarded || output || !act->silent ? FOLLOW : PASS;
}

enum course socket_begin(struct task *task)
{
    struct act *act = task->act;
    const uint64_t *args = task->call.args;
    if (act->kind == SOCKET) {
        int type = args[1] & 0xf;
        unix_datagrams |= (int)args[0] == AF_UNIX && (type == SOCK_DGRAM || type == SOCK_RAW);
        return PASS;
    }
    if (act->kind == SEND)
        return begin_send(task);
    borrow_socket(task);
    if (act->kind == CONNECT)
        return begin_connect(task);
    if (act->kind == LISTEN)
        return FOLLOW;
    if (run->enforcing || (run->isolated && act->endpoint.domain == AF_UNIX))
        act_hold(task);
    if (!read_address(task, args[1], args[2]) || act->endpoint.address.ss_family != AF_UNIX)
        return FOLLOW;
    size_t length;
    locate_unix(task, false);
    enum course course = *unix_name(&act->endpoint, &length) ? enforce_file(task) : PASS;
    return course == PASS ? FOLLOW : course;
}

static void remember_bound(struct task *task)
{
    struct act *act = task->act;
    size_t length;
    const char *name = unix_name(&act->endpoint, &length);
    if (!*name)
        table_add(&bound_here, digest_of(name, length), sizeof(int64_t));
    else if (act->place.error == ENOENT &&
             facts_of(act->place.folder, act->place.name, &act->place.facts))
        *(int64_t *)table_add(&bound_here, act->place.facts.id, sizeof(int64_t)) =
            act->place.facts.born_ns;
}

static void capture_sent(struct task *task, long result)
{
    const struct call *call = &task->call;
    int fd = call->args[0];
    if (call->number == SYS_sendto)
        return output_memory(task, fd, call->args[1], result);
    for (long i = 0; i < (call->number == SYS_sendmsg ? 1 : result); i++) {
        struct mmsghdr message = {.msg_len = result};
        task_read(task, call->args[1] + i * sizeof message, &message,
                  call->number == SYS_sendmsg ? sizeof message.msg_hdr : sizeof message);
        output_vector(task, fd, (uint64_t)message.msg_hdr.msg_iov, message.msg_hdr.msg_iovlen,
                      message.msg_len);
    }
}

void socket_finish(struct task *task, long result)
{
    struct act *act = task->act;
    struct endpoint *endpoint = &act->endpoint;
    if (act->kind == SEND && result > 0 && is_output(task->call.args[0]))
        capture_sent(task, result);
    act->silent |= act->kind == CONNECT && (result == -EALREADY || result == -EISCONN) &&
                   is_inet(endpoint);
    if (!act->silent && act->kind != LISTEN && (result >= 0 || result == -EINPROGRESS))
        enforce_connected(task);
    if (act->silent || (act->kind == SEND && socket_repeats(task, result)) ||
        (act->kind == CONNECT && endpoint->length && endpoint->address.ss_family == AF_UNSPEC))
        return;

    struct sockaddr_storage local = {0};
    socklen_t length;
    bool named = socket_name(act->socket, &local, &length);
    /* gVisor's listing blurs the zero bytes in an abstract name. */
    bool as_asked = act->kind == BIND && endpoint->domain == AF_UNIX && kernel->lacks_pidfd_getfd &&
                    endpoint->length > sizeof(sa_family_t);
    if (act->kind == LISTEN || (act->kind == BIND && result == 0)) {
        if (named && !as_asked) {
            endpoint->address = local; /* with the port or the name that the kernel chose */
            endpoint->length = length;
        }
        if (endpoint->domain == AF_UNIX && (act->kind == LISTEN || act->place.folder < 0))
            locate_unix(task, false);
        if (endpoint->domain == AF_UNIX && act->kind == BIND)
            remember_bound(task);
    }
    socket_record(task, result, ntohs(*port_of(&local)));
}

/* The task makes its own connections, and one that is interrupted goes on. gVisor fails the call
 * with EINTR even where no signal came, but only our interrupt, so it is restarted as on Linux.
 * Returns the result that is to be recorded. */
long socket_restart_connect(struct task *task, long result)
{
    struct act *act = task->act;
    bool interrupted = result == -EINTR || RESTARTS(result);
    act->silent |= (interrupted || !result) && act->endpoint.socket.inode &&
                   same_file(task->connecting, act->endpoint.socket);
    task->connecting = interrupted ? act->endpoint.socket : (struct identity){0};
    if (result == -EINTR)
        registers_return(task->tid, -ERESTARTSYS);
    return interrupted ? -EINPROGRESS : result;
}
