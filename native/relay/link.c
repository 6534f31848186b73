#include "relay/link.h"

#include <poll.h>
#include <sys/uio.h>

/* Blocks while the recorder is behind, which never waits for us in turn. */
void tell(enum verb verb, uint32_t id, const void *data, size_t length)
{
    struct header header = {verb, id, length};
    struct iovec parts[] = {{&header, sizeof header}, {(void *)data, length}};
    while (parts[0].iov_len + parts[1].iov_len) {
        ssize_t sent = writev(1, parts, 2);
        if (sent < 0 && errno != EINTR && errno != EAGAIN)
            _exit(125); /* the recorder has died */
        if (sent < 0)
            poll(&(struct pollfd){1, POLLOUT, 0}, 1, -1);
        for (int i = 0; i < 2 && sent > 0; i++) {
            size_t some = (size_t)sent < parts[i].iov_len ? (size_t)sent : parts[i].iov_len;
            parts[i] = (struct iovec){(char *)parts[i].iov_base + some, parts[i].iov_len - some};
            sent -= some;
        }
    }
}

void hear(void *into, size_t length)
{
    while (length) {
        ssize_t got = read(0, into, length);
        if (!got || (got < 0 && errno != EINTR && errno != EAGAIN))
            _exit(125); /* the recorder has died */
        if (got < 0) {
            poll(&(struct pollfd){0, POLLIN, 0}, 1, -1);
            continue;
        }
        into = (char *)into + got;
        length -= got;
    }
}
