#include "core/steering.h"

#include <netinet/in.h>

#include "core/kernel.h"
#include "core/machine.h"

static struct steering told;
const struct steering *const steering = &told;

void steering_set_gateway(uint16_t port)
{
    told.gateway_port = port;
}

void steering_set_ports(const void *ports)
{
    memcpy(told.ports, ports, sizeof told.ports - sizeof *told.ports);
}

void steering_set_inside(bool (*is_inside)(uint32_t address))
{
    told.is_inside = is_inside;
}

/* Though it is not loopback's. */
bool steering_stays_inside(const struct sockaddr_storage *address)
{
    const struct in6_addr *six = &((const struct sockaddr_in6 *)address)->sin6_addr;
    uint32_t four = address->ss_family == AF_INET ? ((const struct sockaddr_in *)address)->sin_addr.s_addr
                    : IN6_IS_ADDR_V4MAPPED(six)   ? six->s6_addr32[3]
                                                  : 0;
    return kernel->is_own_machine && four && ntohl(four) >> 24 != IN_LOOPBACKNET &&
           (ntohl(four) == MACHINE_GATEWAY || (told.is_inside && told.is_inside(four)));
}
