#include "machine/modules.h"

/* A line of the index has a name, and then the files to load for it, in order. */
bool modules_load(const char *name)
{
    struct words index = read_to_end(open("/modules/index", O_RDONLY));
    bool loaded = false;
    for (char *rest = index.bytes, *line; !loaded && (line = strsep(&rest, "\n"));) {
        if (strcmp(strsep(&line, " "), name))
            continue;
        loaded = true;
        for (char *file, path[PATH_MAX]; (file = strsep(&line, " "));) {
            snprintf(path, sizeof path, "/modules/%s", file);
            int fd = open(path, O_RDONLY | O_CLOEXEC); /* it is gone once it has been loaded */
            if (fd >= 0 && syscall(SYS_finit_module, fd, "", 0) && errno != EEXIST)
                loaded = false;
            else
                unlink(path);
            close(fd);
        }
    }
    free(index.bytes);
    return loaded;
}
