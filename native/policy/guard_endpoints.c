/* The guard's part for connections. */
#include "guard.h"
#include "guard_state.h"

#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "core/socket_facts.h"

static const uint8_t MAPPED[12] = {[10] = 0xff, [11] = 0xff};

/* The unspecified address leads to loopback too, and is judged as it. */
static bool make_loopback(uint8_t address[16])
{
    static const uint8_t zero[16];
    if (memcmp(address, MAPPED, 12))
        return !memcmp(address, zero, 15) && address[15] <= 1 && (address[15] = 1);
    if (!memcmp(address + 12, zero, 4))
        address[12] = 127, address[15] = 1;
    return address[12] == 127;
}

/* False if the policy has nothing to do with it: another family, or a question to the resolver. */
static bool locate(struct guard *g, int socket, const struct sockaddr *address, socklen_t size,
                   struct endpoint *to)
{
    struct stat info = {0};
    fstat(socket, &info);
    *to = (struct endpoint){.socket = {info.st_dev, info.st_ino}};
    if (address->sa_family == AF_INET && size >= sizeof(struct sockaddr_in)) {
        memcpy(to->address, MAPPED, 12);
        memcpy(to->address + 12, &((const struct sockaddr_in *)address)->sin_addr, 4);
    } else if (address->sa_family == AF_INET6 &&
               size >= offsetof(struct sockaddr_in6, sin6_scope_id)) {
        memcpy(to->address, &((const struct sockaddr_in6 *)address)->sin6_addr, 16);
    } else if (address->sa_family == AF_UNIX) {
        to->part = PART_NONE;
    } else {
        return false;
    }
    if (to->part != PART_NONE)
        to->port = ntohs(((const struct sockaddr_in *)address)->sin_port);
    if (to->part == PART_NONE || make_loopback(to->address)) {
        to->to = descriptors_channel(address, size, false);
        to->from = descriptors_channel(address, size, true);
        return to->port != 53;
    }
    for (const struct stand_in *s = g->stand_ins[to->address[15]]; s; s = s->next)
        if (!memcmp(s->address, to->address, 16)) {
            strcpy(to->name, s->name);
            to->part = PART_NAME;
            break;
        }
    to->to = to->from = descriptors_remote(to);
    return true;
}

static bool is_datagram(int socket)
{
    int type = socket_kind(socket).type;
    return type == SOCK_DGRAM || (type < 0 && socket >= 0); /* gVisor lists every stream socket */
}

/* getaddrinfo connects a datagram socket to each answer, only to learn the route, and sends
 * nothing. Nor could it: a stand-in address takes no datagrams. */
static bool is_route_probe(int socket, const struct endpoint *to)
{
    return is_datagram(socket) && to->part != PART_NONE && (to->part == PART_NAME || !to->port);
}

struct ruling guard_connect(struct guard *g, pid_t pid, int socket, const struct sockaddr *address,
                            socklen_t size)
{
    struct endpoint to;
    if (!locate(g, socket, address, size, &to) || is_route_probe(socket, &to))
        return ALLOWED;
    return ruling_of(evaluator_connect(g->evaluator, pid, &to));
}

void guard_connected(struct guard *g, pid_t pid, int socket, const struct sockaddr *address,
                     socklen_t size)
{
    struct endpoint to;
    struct sockaddr_storage local = {0};
    if (!address) {
        evaluator_bound(g->evaluator, pid);
        return;
    }
    if (!locate(g, socket, address, size, &to) || is_route_probe(socket, &to))
        return;
    bool judged = evaluator_connected(g->evaluator, pid, &to);
    if (to.part == PART_NONE || is_datagram(socket) || !socket_name(socket, &local, &(socklen_t){0}))
        return;
    struct waiting **slot = &g->waiting[ntohs(((struct sockaddr_in *)&local)->sin_port)];
    free(*slot);
    *slot = judged ? state_resize(NULL, sizeof **slot) : NULL;
    if (*slot)
        **slot = (struct waiting){pid, to};
}
