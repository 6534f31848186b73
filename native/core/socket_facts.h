/* What a socket is, from a copy of it; or from an O_PATH handle, where no copy can be had.
 * No state. */
#pragma once

#include <stdbool.h>
#include <sys/socket.h>

struct socket_kind {
    int domain, type; /* -1 if it is no socket, or one that the kernel does not list */
};
struct socket_kind socket_kind(int socket);

/* As getsockname. */
bool socket_name(int socket, struct sockaddr_storage *name, socklen_t *size);
