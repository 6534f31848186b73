#include "core/lookup.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MOST_LINKS = 40 };

/* Leaves errno as it is. */
static int move(int root, int from, int to)
{
    int error = errno;
    if (from != root)
        close(from);
    errno = error;
    return to;
}

/* As lookup_in_root, for a path that has no link to follow and no "..". Each call is dear where we
 * need this, so the folders on the way are closed together if their numbers are in a row. */
static int descend(int root, char *rest, int flags)
{
    int at = root, first = -1;
    for (char *name; at >= 0 && (name = strsep(&rest, "/"));) {
        if (!*name)
            continue;
        int kind = rest ? O_DIRECTORY : flags & O_DIRECTORY;
        int next = openat(at, name, O_PATH | O_NOFOLLOW | O_CLOEXEC | kind), error = errno;
        bool is_last = !rest || !rest[strspn(rest, "/")];
        if (first >= 0 && (next != at + 1 || is_last)) {
            if (syscall(SYS_close_range, first, at, 0))
                while (first <= at)
                    close(first++);
            first = -1;
        }
        first = first < 0 ? next : first;
        at = next;
        errno = error;
    }
    return at == root ? fcntl(root, F_DUPFD_CLOEXEC, 0) : at;
}

int lookup_in_root(int root, const char *path, int flags, bool follow)
{
    char text[4 * PATH_MAX], name[NAME_MAX + 1], link[PATH_MAX];
    size_t size = strlen(path) + 1;
    if (size > sizeof text)
        return errno = ENAMETOOLONG, -1;
    char *rest = memcpy(text + sizeof text - size, path, size); /* links are spliced in before it */
    if (!follow && !strstr(rest, ".."))
        return descend(root, rest, flags);
    int at = root, depth = 0, links = 0;
    while (at >= 0 && *(rest += strspn(rest, "/"))) {
        size_t length = strcspn(rest, "/");
        if (length > NAME_MAX)
            return errno = ENAMETOOLONG, move(root, at, -1);
        *(char *)mempcpy(name, rest, length) = 0;
        rest += length;
        bool up = !strcmp(name, "..");
        if (up && !depth && !follow)
            return errno = EXDEV, move(root, at, -1);
        if ((up && !depth) || !strcmp(name, "."))
            continue;
        ssize_t spliced = follow ? readlinkat(at, name, link, sizeof link) : -1;
        if (spliced <= 0) {
            depth += up ? -1 : 1;
            int kind = *rest ? O_DIRECTORY : flags & O_DIRECTORY;
            at = move(root, at, openat(at, name, O_PATH | O_NOFOLLOW | O_CLOEXEC | kind));
            continue;
        }
        if (++links > MOST_LINKS || spliced > rest - text)
            return errno = ELOOP, move(root, at, -1);
        memcpy(rest -= spliced, link, (size_t)spliced);
        if (*link == '/') {
            at = move(root, at, root);
            depth = 0;
        }
    }
    return at == root ? fcntl(root, F_DUPFD_CLOEXEC, 0) : at;
}
