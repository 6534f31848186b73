#include "core/endpoints.h"

#include <netinet/in.h>
#include <stddef.h>
#include <sys/un.h>

#include "core/events.h"
#include "core/kernel.h"
#include "core/labels.h"
#include "core/spec.h"
#include "core/steering.h"

bool is_inet(const struct endpoint *endpoint)
{
    return endpoint->address.ss_family == AF_INET || endpoint->address.ss_family == AF_INET6;
}

in_port_t *port_of(struct sockaddr_storage *address)
{
    return &((struct sockaddr_in *)address)->sin_port; /* at the same place for IPv6 */
}

/* The four bytes of an IPv4 address, also of one that is written as IPv6; else NULL. */
const unsigned char *ipv4(const struct sockaddr_storage *address)
{
    const struct in6_addr *six = &((const struct sockaddr_in6 *)address)->sin6_addr;
    if (address->ss_family == AF_INET)
        return (const unsigned char *)&((const struct sockaddr_in *)address)->sin_addr;
    return IN6_IS_ADDR_V4MAPPED(six) ? six->s6_addr + 12 : NULL;
}

static void address_text(const struct sockaddr_storage *address, char text[46])
{
    if (ipv4(address))
        inet_ntop(AF_INET, ipv4(address), text, 46);
    else
        inet_ntop(AF_INET6, &((const struct sockaddr_in6 *)address)->sin6_addr, text, 46);
}

int socket_option(int socket, int level, int name)
{
    int value = -1;
    getsockopt(socket, level, name, &value, &(socklen_t){sizeof value});
    return value;
}

const char *unix_name(const struct endpoint *endpoint, size_t *length)
{
    size_t start = offsetof(struct sockaddr_un, sun_path);
    *length = endpoint->length > start ? endpoint->length - start : 0;
    return (const char *)&endpoint->address + start;
}

bool socket_is_named(const struct place *place, bool abstract)
{
    struct stat status;
    if (kernel->is_own_machine)
        return true;
    for (char **name = spec->sockets; *name; name++)
        if (abstract ? !strcmp(*name, place->path)
                     : !stat(*name, &status) &&
                           same_file((struct identity){status.st_dev, status.st_ino},
                                     place->facts.id))
            return true;
    return false;
}

/* One event stands for all the datagrams that a socket sends to one address in a row. */
bool socket_repeats(const struct task *task, long result)
{
    static struct { struct endpoint endpoint; uint32_t program; int error; } recent[64], now;
    memcpy(&now.endpoint, &task->act->endpoint, sizeof now.endpoint);
    now.program = task->process->program;
    now.error = result < 0 ? -result : 0;
    void *slot = &recent[now.endpoint.socket.inode % COUNT(recent)];
    bool same = !memcmp(slot, &now, sizeof now);
    memcpy(slot, &now, sizeof now);
    return same;
}

static const char *protocol(const struct endpoint *endpoint)
{
    switch (endpoint->domain) {
    case AF_INET:
    case AF_INET6:
        return endpoint->type == SOCK_STREAM ? "tcp" : endpoint->type == SOCK_DGRAM ? "udp" : "raw";
    case AF_UNIX:
        return "unix";
    case AF_NETLINK:
        return "netlink";
    case AF_PACKET:
        return "packet";
    default:
        return "other";
    }
}

void socket_record(struct task *task, long result, uint16_t local_port)
{
    struct act *act = task->act;
    struct endpoint *endpoint = &act->endpoint;
    act_event(act->kind == BIND ? "bind" : act->kind == LISTEN ? "listen" : "connect", task,
              result == -EINPROGRESS ? 0 : result);
    if (act->kind == CONNECT)
        event_outer(task->process->host_pid);
    event_text("protocol", protocol(endpoint));
    if (is_inet(endpoint)) {
        char text[46];
        address_text(&endpoint->address, text);
        event_text("address", text);
        event_text("host", text);
        event_unsigned("port", ntohs(*port_of(&endpoint->address)));
        event_unsigned("local_port", local_port);
        event_flag("inside", steering_stays_inside(&endpoint->address));
    } else if (endpoint->domain == AF_UNIX) {
        event_text("path", act->place.path);
    }
    event_end();
    labels_record();
    if (is_inet(endpoint))
        events_flush(); /* the gateway is waiting to learn whose connection this is */
}
