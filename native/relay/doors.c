#include "relay/doors.h"

#include <arpa/inet.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/mount.h>
#include <sys/un.h>

#include "relay/channels.h"

#define DIAL_SECONDS 2

static struct door {
    uint32_t id;
    int fd;
    uint16_t port;
    struct place place; /* as it was asked for */
} *doors;
static size_t count;
static uint32_t next_channel = 256; /* even; the recorder's are odd */

union address {
    struct sockaddr any;
    struct sockaddr_in four;
    struct sockaddr_in6 six;
    struct sockaddr_un local;
};

static void answer(uint32_t id, int error, uint16_t port)
{
    tell(ANSWER, id, (uint32_t[]){error, port}, 8);
}

static void add_connection(uint32_t id, int fd)
{
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    channel_add(id, fd, CONNECTION, true, true);
}

static socklen_t address_of(const struct place *place, union address *address)
{
    *address = (union address){.six = {.sin6_family = place->family}};
    if (place->family == AF_UNIX) {
        memset(address->local.sun_path, 0, sizeof address->local.sun_path);
        snprintf(address->local.sun_path, sizeof address->local.sun_path, "/dev/.socket-%zu", count);
        return sizeof address->local;
    }
    address->four.sin_port = htons(place->port);
    if (place->family == AF_INET)
        return memcpy(&address->four.sin_addr, place->address, 4), sizeof address->four;
    return memcpy(&address->six.sin6_addr, place->address, 16), sizeof address->six;
}

static bool is_same(const struct place *a, const struct place *b)
{
    size_t length = a->family == AF_UNIX ? strlen(a->address) + 1 : a->family == AF_INET ? 4 : 16;
    return a->family == b->family && a->type == b->type && a->port == b->port &&
           !memcmp(a->address, b->address, length);
}

/* With AI_ADDRCONFIG, glibc finds no IPv4 name unless the host has some address but 127.0.0.1. */
static void add_to_loopback(const char *address)
{
    struct {
        struct nlmsghdr header;
        struct ifaddrmsg what;
        struct rtattr attribute;
        char address[4];
    } request = {{sizeof request, RTM_NEWADDR, NLM_F_REQUEST | NLM_F_CREATE, 0, 0},
                 {.ifa_family = AF_INET, .ifa_prefixlen = 32, .ifa_index = if_nametoindex("lo")},
                 {RTA_LENGTH(4), IFA_LOCAL},
                 {0}};
    memcpy(request.address, address, 4);
    int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    send(fd, &request, sizeof request, 0);
    close(fd);
}

/* After a restore the new recorder asks for the same doors, and must get the same ports. */
void door_open(uint32_t id, const struct place *place)
{
    if (place->type == SOCK_DGRAM) /* a restore forgets it */
        add_to_loopback(place->address);
    for (struct door *door = doors; door < doors + count; door++)
        if (is_same(place, &door->place))
            return answer(door->id = id, 0, door->port);
    union address address;
    socklen_t length = address_of(place, &address);
    bool local = place->family == AF_UNIX, stream = place->type == SOCK_STREAM;
    int fd = socket(place->family, place->type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (stream)
        setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    /* A Unix socket's own folder may be read-only, so it is made elsewhere and mounted there. */
    if (fd < 0 || bind(fd, &address.any, length) || (stream && listen(fd, 4096)) ||
        (local ? mount(address.local.sun_path, place->address, NULL, MS_BIND, NULL)
               : getsockname(fd, &address.any, &length))) {
        answer(id, errno, 0);
        close(fd);
        return;
    }
    doors = reallocate(doors, (count + 1) * sizeof *doors);
    doors[count] = (struct door){id, fd, local ? 0 : ntohs(address.four.sin_port), *place};
    answer(id, 0, doors[count++].port);
}

void door_send(uint32_t id, const char *data, size_t length)
{
    struct sockaddr_in to = {.sin_family = AF_INET};
    memcpy(&to.sin_port, data, 2);
    memcpy(&to.sin_addr, data + 2, 4);
    for (struct door *door = doors; door < doors + count; door++)
        if (door->id == id)
            sendto(door->fd, data + 6, length - 6, 0, (void *)&to, sizeof to);
}

void dial(uint32_t id, uint16_t port)
{
    const struct place places[] = {{AF_INET, SOCK_STREAM, port, {127, 0, 0, 1}},
                                   {AF_INET6, SOCK_STREAM, port, {[15] = 1}}};
    int error = 0;
    for (int i = 0; i < 2; i++) {
        union address address;
        socklen_t length = address_of(&places[i], &address);
        int fd = socket(places[i].family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        int result = fd < 0 || connect(fd, &address.any, length) ? errno : 0;
        if (result == EINPROGRESS) { /* for long only if the server's backlog is full */
            result = ETIMEDOUT;
            if (poll(&(struct pollfd){fd, POLLOUT, 0}, 1, DIAL_SECONDS * 1000) > 0)
                getsockopt(fd, SOL_SOCKET, SO_ERROR, &result, &(socklen_t){sizeof result});
        }
        if (!result) {
            add_connection(id, fd);
            return answer(id, 0, 0);
        }
        error = error ?: result;
        close(fd);
    }
    answer(id, error, 0);
}

size_t doors_count(void)
{
    return count;
}

void doors_watch(struct pollfd *waits)
{
    for (size_t i = 0; i < count; i++)
        waits[i] = (struct pollfd){doors[i].fd, POLLIN, 0};
}

void doors_serve(const struct pollfd *waits, size_t watched)
{
    for (size_t i = 0; i < watched; i++) {
        union address peer = {0};
        socklen_t length = sizeof peer;
        if (!waits[i].revents)
            continue;
        if (doors[i].place.type == SOCK_DGRAM) {
            char data[6 + 4096];
            ssize_t got = recvfrom(doors[i].fd, data + 6, sizeof data - 6, 0, &peer.any, &length);
            memcpy(data, &peer.four.sin_port, 2);
            memcpy(data + 2, &peer.four.sin_addr, 4);
            if (got >= 0)
                tell(DATAGRAM, doors[i].id, data, 6 + got);
            continue;
        }
        int fd = accept4(doors[i].fd, &peer.any, &length, SOCK_CLOEXEC);
        if (fd < 0 && errno == EMFILE)
            usleep(10000); /* it waits in the backlog until another has closed */
        if (fd < 0)
            continue;
        add_connection(next_channel += 2, fd);
        tell(ACCEPTED, next_channel, (uint32_t[]){doors[i].id, ntohs(peer.four.sin_port)}, 8);
    }
}
