/* The addresses of sockets, and the events of acts on them.
 *
 * State: the recent datagrams of socket_repeats, for which a second thread needs a lock.
 */
#pragma once

#include <arpa/inet.h>

#include "core/act.h"

bool is_inet(const struct endpoint *endpoint);
in_port_t *port_of(struct sockaddr_storage *address);
const unsigned char *ipv4(const struct sockaddr_storage *address);
int socket_option(int socket, int level, int name);
const char *unix_name(const struct endpoint *endpoint, size_t *length);
bool socket_is_named(const struct place *place, bool abstract);
bool socket_repeats(const struct task *task, long result);
void socket_record(struct task *task, long result, uint16_t local_port);
