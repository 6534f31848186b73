/* The sockets at which programs inside reach the gateway, or a Unix socket of the host.
 *
 * State: the list of doors.
 */
#pragma once

#include <poll.h>

#include "relay/link.h"

void door_open(uint32_t id, const struct place *place);
void door_send(uint32_t id, const char *data, size_t length);
void dial(uint32_t id, uint16_t port);
size_t doors_count(void);
void doors_watch(struct pollfd *waits);
void doors_serve(const struct pollfd *waits, size_t watched);
