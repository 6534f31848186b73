/* Where TCP connections are sent.
 *
 * State: `steering`, which only the recorder's request to release the command changes. That can
 * come again while tasks run, so a second thread needs a lock to read the ports.
 */
#pragma once

#include "core/base.h"

struct steering {
    uint16_t gateway_port;
    uint16_t ports[256]; /* those on loopback that also lead there; the list ends in 0 */
    /* In a microVM: whether an IPv4 address, in network order, is of one of its own networks. */
    bool (*is_inside)(uint32_t address);
};
extern const struct steering *const steering;

void steering_set_gateway(uint16_t port);
void steering_set_inside(bool (*is_inside)(uint32_t address));
bool steering_stays_inside(const struct sockaddr_storage *address);
void steering_set_ports(const void *ports);
