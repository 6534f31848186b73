/* The hooks on sockets. They see the address that was asked for, before the sensor steers it. */
#pragma once

#include "lsm/file_hooks.h"

enum { AF_UNSPEC, AF_UNIX, AF_INET, AF_INET6 = 10, SOCK_STREAM = 1, SOCK_DGRAM, TCP_CLOSE = 7 };

HASH(stand_ins, u8[16], char[256], 65536); /* the name for each address that the gateway gave out */
HASH(waiting, u32, struct connection, 65536); /* for the gateway to ask about, by local port */

#define COMMON(sock) AS(sock_common___lsm, sock)

INLINE struct identity identity_of_socket(struct socket *socket)
{
    return identity_of(READ(READ(AS(socket___lsm, socket), file), f_inode));
}

INLINE u32 family_of(struct sock *sock)
{
    return READ(sock, __sk_common.skc_family);
}

INLINE bool is_ip(struct sock *sock)
{
    return family_of(sock) == AF_INET || family_of(sock) == AF_INET6;
}

/* Once for all the connections to one host and port, whatever the gateway resolves it to. */
GLOBAL int find_remote(struct work *w)
{
    if (!w)
        return 0;
    struct endpoint *to = &w->act.endpoint;
    s32 size = bpf_probe_read_kernel_str(w->text, sizeof to->name, to->name) - 1;
    if (size <= 0)
        bpf_probe_read_kernel(w->text, size = sizeof to->address, to->address);
    w->hash = to->port;
    hash_more(w, 0, size, 256);
    to->to = to->from = (struct identity){REMOTE, w->hash};
    return 0;
}

/* Fills in the act's endpoint from a struct sockaddr, or without one from the socket's peer. False
 * if the policy has nothing to do with it: another family, or a question to the resolver. */
GLOBAL int locate(struct work *w, u64 socket, u64 given)
{
    if (!w)
        return false;
    struct endpoint *to = &w->act.endpoint;
    struct sock *sock = READ(AS(socket, socket), sk);
    struct {
        u16 family, port;
        u32 four, six[4];
    } asked = {};
    bpf_probe_read_kernel(&asked, sizeof asked, (void *)given);
    if (given && asked.family == AF_UNSPEC && w->act.access && family_of(sock) == AF_INET) {
        asked.family = AF_INET; /* as udp_sendmsg takes it */
    } else if (asked.family == AF_UNSPEC && w->act.access) {
        asked.family = family_of(sock);
        asked.port = READ(COMMON(sock), skc_dport);
        asked.four = READ(COMMON(sock), skc_daddr);
        bpf_probe_read_kernel(asked.six, 16, &COMMON(sock)->skc_v6_daddr);
    }
    const u32 mapped = __builtin_bswap32(0xffff), one = __builtin_bswap32(1);
    u32 *words = (u32 *)to->address;
    if (asked.family == AF_INET)
        words[2] = mapped, words[3] = asked.four;
    else if (asked.family == AF_INET6)
        __builtin_memcpy(words, asked.six, 16);
    else
        return false;
    to->port = __builtin_bswap16(asked.port);
    /* The unspecified address leads to loopback too, and is judged as it. */
    bool low = !(words[0] | words[1]), four = low && words[2] == mapped;
    if (low && !words[3] && (four || !words[2]))
        words[3] = four ? one | 127 : one;
    if (four ? to->address[12] == 127 : low && !words[2] && words[3] == one) {
        to->to = (struct identity){INWARD, to->port};
        to->from = (struct identity){OUTWARD, to->port};
        return to->port != 53;
    }
    const char *name = FIND(&stand_ins, (struct identity *)to->address); /* all 16 bytes */
    if (name) {
        bpf_probe_read_kernel(to->name, sizeof to->name, name);
        to->part = PART_NAME;
    }
    find_remote(w);
    return true;
}

#define SEVERAL (&(struct identity){REMOTE, 0}) /* all remote endpoints of datagrams */

/* Right after `connected`, for a datagram socket. Whoever receives there takes the peer's labels. */
GLOBAL int note_peer(struct work *w, u64 socket)
{
    if (!w || !policy.head.sources || !(w->sources || w->act.endpoint.from.device == REMOTE))
        return 0;
    struct identity id = identity_of_socket(AS(socket, socket)), from = w->act.endpoint.from;
    struct identity *peer = entry(&peers, &id);
    put(&from, w->sources);
    put(SEVERAL, w->sources);
    if (peer && peer->device && (peer->device != from.device || peer->inode != from.inode))
        from = *SEVERAL;
    if (peer)
        *peer = from;
    return 0;
}

/* 0 for a refusal. Else odd, with the port above that for a datagram that leaves loopback. */
GLOBAL int reach(u32 pid, u64 address, u64 given, u32 sending)
{
    struct socket *socket = AS(socket, address);
    struct work *w = begin(pid);
    if (!w)
        return false;
    struct endpoint *to = &w->act.endpoint;
    bool stream = READ(socket, type) == SOCK_STREAM;
    w->act.access = sending;
    /* getaddrinfo connects a datagram socket to each answer, only to learn the route, and sends
     * nothing. Nor could it: a stand-in address takes no datagrams. */
    if (!locate(w, address, given) ||
        (READ(socket, type) == SOCK_DGRAM && (to->part == PART_NAME || !to->port)))
        return !finish(w, true);
    if (stream)
        to->socket = identity_of_socket(socket);
    w->of_act = given ? OF_ACT : 0;
    judge_connect(w);
    foresee_connect(w);
    /* A connected datagram socket was reported when it connected. */
    bool allowed = (!given && allows(w)) || obey(w);
    u32 port = 0;
    if (allowed && connected(w) && !stream && to->port != 53) {
        note_peer(w, address);
        port = to->to.device == REMOTE ? to->port : 0;
    }
    return finish(w, allowed) ? 0 : port << 1 | 1;
}

/* A stream that is under way goes where it went, whatever address comes with a later call. */
INLINE bool takes_address(struct socket *socket)
{
    struct sock *sock = READ(socket, sk);
    return READ(socket, type) != SOCK_STREAM || READ(COMMON(sock), skc_state) == TCP_CLOSE;
}

/* These reach further addresses, for which no hook is called. Programs fall back on TCP. */
HOOK(socket_create)
{
    if (!acting())
        return 0;
    enum { SCTP = 132, SMC = 256, MPTCP = 262, AF_SMC = 43, SOCK_SEQPACKET = 5 };
    u32 family = ARGUMENT(0), type = ARGUMENT(1), protocol = ARGUMENT(2);
    bool roams = protocol == MPTCP || protocol == SCTP || protocol == SMC || type == SOCK_SEQPACKET;
    return family == AF_SMC || ((family == AF_INET || family == AF_INET6) && roams)
               ? -93 /* EPROTONOSUPPORT */
               : 0;
}

HOOK(socket_connect)
{
    u32 pid = acting();
    if (!pid)
        return 0;
    struct socket *socket = AS(socket, ARGUMENT(0));
    if (!is_ip(READ(socket, sk)) || !takes_address(socket))
        return 0;
    return reach(pid, (u64)socket, ARGUMENT(1), false) ? 0 : -EPERM;
}

/* The first moment at which a connection has its local port, by which the gateway knows it. */
SEC("fentry/tcp_connect")
int tcp_connecting(u64 *context)
{
    u32 pid = acting();
    if (!pid)
        return 0;
    struct sock *sock = AS(sock, ARGUMENT(0));
    struct identity id = identity_of_socket(READ(AS(sock___lsm, sock), sk_socket));
    u32 port = READ(COMMON(sock), skc_num);
    struct connection *connection = FIND(&connections, &id);
    if (!connection) {
        DROP(&waiting, &port);
        return 0;
    }
    connection->pid = pid;
    if (bpf_map_update_elem(&waiting, &port, connection, 0))
        policy.full = 1;
    return 0;
}

GLOBAL int may_use(u32 pid, struct connection *connection, u32 access)
{
    const struct actor *actor = FIND(&actors, &pid);
    if (!actor || !connection || !(actor->labels & ~connection->labels))
        return true;
    struct work *w = begin(pid);
    if (!w)
        return false;
    w->of_act = 0;
    w->act.access = access;
    w->act.endpoint.socket = connection->endpoint.socket;
    u64 labels = actor->labels;
    judge_use(w);
    if (w->verdict.effect == EFFECT_NOTIFY) /* once is enough */
        connection->labels |= labels;
    return !finish(w, obey(w));
}

/* The ends of Unix connections, by address. One that is freed outside the run's cgroup stays, and a
 * server's end that is made outside can then have its stamp. But the client's has a new one, and a
 * queue goes by both. */
struct end {
    u64 stamp, sender;
};
HASH(ends, u64, struct end, 65536);

INLINE struct end *end_at(u64 sock)
{
    struct end *end = entry(&ends, &sock);
    if (end && !end->stamp)
        __sync_val_compare_and_swap(&end->stamp, 0, tick());
    return end;
}

GLOBAL int find_queue(struct identity *queue, u64 socket, u32 sending)
{
    if (!queue)
        return 0;
    /* The collector sends a Unix datagram in its task's place, and can't tell to which socket. So
     * all of them go through one queue. */
    *queue = (struct identity){QUEUE, 0};
    if (READ(AS(socket, socket), type) == SOCK_DGRAM)
        return 0;
    u64 own = (u64)READ(AS(socket, socket), sk), peer = (u64)READ(AS(unix_sock___lsm, own), peer);
    *queue = (struct identity){};
    struct end *receiver = peer || !sending ? end_at(sending ? peer : own) : NULL;
    struct end *sender = peer ? end_at(sending ? own : peer) : NULL;
    if (!receiver)
        return 0;
    if (sender && receiver->sender != sender->stamp) {
        u64 former = __sync_lock_test_and_set(&receiver->sender, sender->stamp);
        if (former != sender->stamp)
            bpf_map_delete_elem(&carriers, &(struct identity){STREAM + former, receiver->stamp});
    }
    *queue = (struct identity){STREAM + receiver->sender, receiver->stamp};
    return 0;
}

SEC("syscall")
int relayed(u32 *pid)
{
    return use(*pid, QUEUE, 0, ACCESS_WRITE) ? 0 : -EPERM;
}

/* `given` is the address that comes with the data, if one does. */
INLINE bool may_send(u32 pid, struct socket *socket, u64 given)
{
    struct sock *sock = READ(socket, sk);
    if (family_of(sock) == AF_UNIX && policy.head.sources) {
        struct identity queue = {};
        find_queue(&queue, (u64)socket, true);
        return use(pid, queue.device, queue.inode, ACCESS_WRITE);
    }
    if (!is_ip(sock))
        return true;
    if (takes_address(socket) && (given || READ(socket, type) != SOCK_STREAM)) {
        u32 reached = reach(pid, (u64)socket, given, true);
        if (reached <= 1 || !policy.head.sources)
            return reached;
        /* The address may be one of this machine's own, or a group's. */
        return use(pid, INWARD, reached >> 1, ACCESS_WRITE) && use(pid, REMOTE, 0, ACCESS_WRITE);
    }
    if (!policy.head.sources)
        return true;
    struct identity id = identity_of_socket(socket);
    u32 port = READ(COMMON(sock), skc_num);
    struct connection *connection = FIND(&connections, &id);
    if (!connection)
        return use(pid, OUTWARD, port, ACCESS_WRITE);
    /* The gateway may ask about the address later, even after the socket is closed. It may also
     * have asked just now, so a send that leaves new labels for it is judged once more. */
    const struct actor *actor = FIND(&actors, &pid);
    struct connection *asked = FIND(&waiting, &port);
    if (!may_use(pid, connection, ACCESS_WRITE))
        return false;
    if (actor && asked && actor->labels & ~__sync_fetch_and_or(&asked->labels, actor->labels) &&
        !may_use(pid, connection, ACCESS_WRITE))
        return false;
    return use(pid, connection->endpoint.to.device, connection->endpoint.to.inode, ACCESS_WRITE);
}

HOOK(socket_sendmsg)
{
    u32 pid = acting();
    if (!pid)
        return 0;
    struct msghdr *message = AS(msghdr, ARGUMENT(1));
    u64 given = READ(message, msg_namelen) ? (u64)READ(message, msg_name) : 0;
    return may_send(pid, AS(socket, ARGUMENT(0)), given) ? 0 : -EPERM;
}

HOOK(socket_recvmsg)
{
    u32 pid = acting();
    if (!pid)
        return 0;
    struct socket *socket = AS(socket, ARGUMENT(0));
    struct sock *sock = READ(socket, sk);
    struct identity id = identity_of_socket(socket), from = {};
    const struct identity *peer = FIND(&peers, &id);
    struct connection *connection = FIND(&connections, &id);
    if (connection && !may_use(pid, connection, ACCESS_READ))
        return -EPERM;
    if (connection)
        from = connection->endpoint.from;
    else if (is_ip(sock))
        from = (struct identity){INWARD, READ(COMMON(sock), skc_num)};
    else if (family_of(sock) == AF_UNIX)
        find_queue(&from, (u64)socket, false);
    else
        return 0;
    return start_reading(pid, from, peer ? *peer : (struct identity){}) ? 0 : -EPERM;
}

INLINE int forget_end(u64 *context)
{
    const struct end *end = in_cgroup() ? FIND(&ends, &(u64){ARGUMENT(0)}) : NULL;
    if (end) {
        bpf_map_delete_elem(&carriers, &(struct identity){STREAM + end->sender, end->stamp});
        DROP(&ends, &(u64){ARGUMENT(0)});
    }
    return 0;
}

HOOK(sk_alloc_security)
{
    return forget_end(context);
}

HOOK(sk_free_security)
{
    return forget_end(context);
}
