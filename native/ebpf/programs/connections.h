/* Steers TCP to the gateway, and backs up the collector's guard of Unix sockets. These programs are
 * attached to the run's cgroup itself, and run for its sockets alone. */
#pragma once

#include "ebpf/programs/arguments.h"

struct bpf_sock_addr {
    u32 user_family, user_ip4, user_ip6[4], user_port, family, type;
};

#define LOOPBACK __builtin_bswap32(0x7f000001)
#define MAPPED __builtin_bswap32(0xffff)

GLOBAL int is_inside(u32 address)
{
    struct settings *set = the_settings();
    for (u32 i = 0; set && i < NETWORKS && set->networks[i].mask; i++)
        if ((address & set->networks[i].mask) == set->networks[i].address)
            return true;
    return (u8)address == 127 || !address;
}

/* A container has a loopback of its own. */
INLINE u32 gateway_address(void)
{
    struct settings *set = the_settings();
    return set && set->machine_gateway ? set->machine_gateway : LOOPBACK;
}

/* Sets the port if this connection is for the gateway. */
INLINE bool steer(struct bpf_sock_addr *to, bool loopback)
{
    struct settings *set = the_settings();
    u32 port = __builtin_bswap16(to->user_port);
    OPAQUE(port);
    port &= 0xffff; /* Linux 6.1 forgets a number's bounds when its bytes are swapped */
    if (!set || !set->gateway_port || to->type != SOCK_STREAM ||
        (loopback && !(set->steered_ports[port / 8] >> port % 8 & 1)))
        return false;
    to->user_port = set->gateway_port;
    return true;
}

/* Keeps the kernel's own copy of the address for the syscall's record. A task that has been given
 * one of the run's sockets, and is not recorded, has no struct thread. */
INLINE void keep_address(struct bpf_sock_addr *to, u16 family)
{
    struct thread *thread = thread_at(bpf_get_current_task());
    volatile u32 *six = to->user_ip6;
    if (!thread)
        return;
    thread->family = family;
    thread->domain = to->family;
    thread->type = to->type;
    thread->port = *(volatile u32 *)&to->user_port;
    if (family == AF_INET)
        thread->address[0] = to->user_ip4;
    for (int i = 0; i < 4 && family == AF_INET6; i++)
        thread->address[i] = six[i];
}

SEC("cgroup/sendmsg4")
int see_datagram4(struct bpf_sock_addr *to)
{
    keep_address(to, AF_INET);
    return 1;
}

SEC("cgroup/sendmsg6")
int see_datagram6(struct bpf_sock_addr *to)
{
    keep_address(to, AF_INET6);
    return 1;
}

SEC("cgroup/connect4")
int steer_ipv4(struct bpf_sock_addr *to)
{
    keep_address(to, AF_INET);
    if (steer(to, is_inside(to->user_ip4)))
        to->user_ip4 = gateway_address();
    return 1;
}

SEC("cgroup/connect6")
int steer_ipv6(struct bpf_sock_addr *to)
{
    keep_address(to, AF_INET6);
    volatile u32 *six = to->user_ip6;
    u32 high = six[0] | six[1], third = six[2], last = six[3];
    if (!steer(to, !high && (third == MAPPED ? is_inside(last)
                                             : !third && __builtin_bswap32(last) <= 1)))
        return 1;
    bpf_setsockopt(to, 41 /* IPPROTO_IPV6 */, 26 /* IPV6_V6ONLY */, &(int){0}, sizeof(int));
    last = gateway_address();
    six[0] = 0, six[1] = 0, six[2] = MAPPED, six[3] = last;
    return 1;
}

/* The collector judges each Unix address and makes the call itself. A task that gets here has
 * changed its arguments after the collector saw something harmless in them. */
struct bpf_sock_addr_kern {
    void *uaddr;
} CORE;
extern void *bpf_cast_to_kern_ctx(void *context) __attribute__((section(".ksyms"), weak));

INLINE int guard_unix(struct bpf_sock_addr *to)
{
    struct settings *set = the_settings();
    if (!in_cgroup() || !set || !set->guards_paths)
        return 1;
    struct bpf_sock_addr_kern *call = bpf_cast_to_kern_ctx(to);
    bool abstract = !(u8)(word_at(READ(call, uaddr)) >> 16);
    return abstract && !set->guards_names;
}

/* These two hooks came with Linux 6.7. */
SEC("?cgroup/connect_unix")
int guard_connect(struct bpf_sock_addr *to)
{
    return guard_unix(to);
}

SEC("?cgroup/sendmsg_unix")
int guard_send(struct bpf_sock_addr *to)
{
    return guard_unix(to);
}
