/* What a process holds and how much it has read, from /proc.
 *
 * State: the `struct descriptors` that is passed, and which pids have had threads. Both go under
 * the guard's lock.
 */
#pragma once

#include <sys/socket.h>
#include <sys/types.h>

#include "state.h"

struct descriptors {
    struct holds holds;
    int diag; /* a sock_diag socket, or -1 */
    ino_t diag_network;
};

size_t descriptors_held(struct descriptors *, pid_t pid, const struct hold **list);
int64_t descriptors_bytes_read(pid_t pid);
void descriptors_threaded(pid_t pid);

/* What is sent to an address inside the run, or with `outward`, from it. Nothing if it is unnamed.
 */
struct identity descriptors_channel(const struct sockaddr *, socklen_t size, bool outward);
struct identity descriptors_remote(const struct endpoint *);
