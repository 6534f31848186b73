/* gVisor has no pidfd_getfd. Its tables in /proc/net list the sockets of every network namespace,
 * bound or not; but none for UDP over IPv6, netlink or raw IP. */
#include "core/socket_facts.h"

#include <errno.h>
#include <netinet/in.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>

struct row {
    unsigned long long inode;
    int type;
    struct sockaddr_storage name;
    socklen_t size;
};

/* The last is the only one in which a program chooses some of the text. */
static const struct listing {
    const char *path;
    int domain, type;
} LISTINGS[] = {{"/proc/self/net/tcp", AF_INET, SOCK_STREAM},
                {"/proc/self/net/udp", AF_INET, SOCK_DGRAM},
                {"/proc/self/net/tcp6", AF_INET6, SOCK_STREAM},
                {"/proc/self/net/udp6", AF_INET6, SOCK_DGRAM},
                {"/proc/self/net/unix", AF_UNIX, 0}};

/* A socket never changes its kind, and its inode is not given out again. */
static struct known {
    ino_t inode;
    const struct listing *listing;
    int type;
} known[256];

static bool parse_inet(const char *line, struct row *row)
{
    char hex[33];
    unsigned port;
    if (sscanf(line, "%*d: %32[0-9A-F]:%x %*s %*s %*s %*s %*s %*s %*s %llu", hex, &port,
               &row->inode) != 3)
        return false;
    struct sockaddr_in *four = (void *)&row->name;
    struct sockaddr_in6 *six = (void *)&row->name;
    bool wide = strlen(hex) == 32;
    for (int word = 0; word < (wide ? 4 : 1); word++)
        sscanf(hex + 8 * word, "%8x",
               wide ? &six->sin6_addr.s6_addr32[word] : &four->sin_addr.s_addr);
    four->sin_port = htons((uint16_t)port);
    row->size = wide ? sizeof *six : sizeof *four;
    return true;
}

static bool parse_unix(const char *line, struct row *row)
{
    int end = 0;
    if (sscanf(line, "%*s %*x %*x %*x %x %*x %llu%n", &row->type, &row->inode, &end) != 2)
        return false;
    struct sockaddr_un *name = (void *)&row->name;
    const char *text = line + end + (line[end] == ' ');
    size_t length = strcspn(text, "\n");
    length = length < sizeof name->sun_path ? length : sizeof name->sun_path;
    memcpy(name->sun_path, text, length);
    if (*text == '@')
        *name->sun_path = 0;
    row->size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length);
    return true;
}

static bool search(const struct listing *listing, ino_t inode, struct row *row)
{
    static _Thread_local char buffer[65536];
    char line[512];
    bool found = false;
    FILE *file = fopen(listing->path, "re");
    if (!file)
        return false;
    setvbuf(file, buffer, _IOFBF, sizeof buffer);
    while (!found && fgets(line, sizeof line, file)) {
        *row = (struct row){.type = listing->type, .name.ss_family = (sa_family_t)listing->domain};
        found = (listing->domain == AF_UNIX ? parse_unix : parse_inet)(line, row) &&
                row->inode == inode;
    }
    fclose(file);
    return found;
}

static const struct known *identify(int handle)
{
    struct stat info;
    struct row row;
    if (fstat(handle, &info) || !S_ISSOCK(info.st_mode))
        return NULL;
    struct known *it = &known[info.st_ino % (sizeof known / sizeof *known)];
    if (it->inode != info.st_ino) {
        *it = (struct known){.inode = info.st_ino};
        for (size_t i = 0; !it->listing && i < sizeof LISTINGS / sizeof *LISTINGS; i++)
            if (search(&LISTINGS[i], info.st_ino, &row))
                *it = (struct known){info.st_ino, &LISTINGS[i], row.type};
    }
    return it->listing ? it : NULL;
}

/* Linux says the first of an O_PATH handle, and gVisor the second. */
static bool is_handle(int socket)
{
    return socket >= 0 && (errno == EBADF || errno == ENOTSOCK);
}

struct socket_kind socket_kind(int socket)
{
    struct socket_kind kind = {-1, -1};
    const struct known *it;
    if (!getsockopt(socket, SOL_SOCKET, SO_DOMAIN, &kind.domain, &(socklen_t){sizeof(int)}))
        getsockopt(socket, SOL_SOCKET, SO_TYPE, &kind.type, &(socklen_t){sizeof(int)});
    else if (is_handle(socket) && (it = identify(socket)))
        kind = (struct socket_kind){it->listing->domain, it->type};
    return kind;
}

bool socket_name(int socket, struct sockaddr_storage *name, socklen_t *size)
{
    const struct known *it;
    struct row row;
    *size = sizeof *name;
    if (!getsockname(socket, (struct sockaddr *)name, size))
        return true;
    if (!is_handle(socket) || !(it = identify(socket)) || !search(it->listing, it->inode, &row))
        return false;
    *name = row.name;
    *size = row.size;
    return true;
}
