#include "core/steering.h"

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
