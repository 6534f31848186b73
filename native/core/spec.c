#include "core/spec.h"

#include "core/kernel.h"

static struct spec filled;
const struct spec *const spec = &filled;

char **spec_values(char *text, size_t size, const char *key)
{
    size_t count = 0, length = strlen(key);
    for (size_t i = 0; i < size; i++)
        count += !text[i];
    char **found = allocate((count + 1) * sizeof *found), **next = found;
    for (char *item = text; item < text + size; item += strlen(item) + 1)
        if (!strncmp(item, key, length) && item[length] == '=')
            *next++ = item + length + 1;
    return found;
}

static int number(char *text, size_t size, const char *key)
{
    char **found = spec_values(text, size, key);
    int value = *found ? atoi(*found) : -1;
    free(found);
    return value;
}

void spec_read(int fd)
{
    struct stat status;
    if (fstat(fd, &status))
        die("can't read the request");
    size_t size = status.st_size;
    char *text = allocate(size + 1);
    if (pread(fd, text, size, 0) != (ssize_t)size)
        die("can't read the request");
    kernel_choose(number(text, size, "gvisor") > 0, number(text, size, "microvm") > 0);
    filled = (struct spec){
        .wrapper = spec_values(text, size, "wrapper"),
        .wrapper_fds = spec_values(text, size, "wrapper_fd"),
        .command = spec_values(text, size, "command"),
        .env = spec_values(text, size, "env"),
        .sockets = spec_values(text, size, "socket"),
        .cwd = *spec_values(text, size, "cwd"),
        .hashes = *spec_values(text, size, "hashes"),
        .stdio = {number(text, size, "stdin"), number(text, size, "stdout"),
                  number(text, size, "stderr")},
        .uid = number(text, size, "uid"),
        .gid = number(text, size, "gid"),
        .terminal = number(text, size, "terminal"),
        .events = number(text, size, "events"),
        .control = number(text, size, "control"),
        .lifeline = number(text, size, "lifeline"),
        .policy = number(text, size, "policy"),
        .all_syscalls = number(text, size, "all_syscalls") > 0,
        /* Rules judge every read, whatever is recorded. */
        .lite = number(text, size, "lite") > 0 && number(text, size, "policy") < 0,
        .ptrace_only = number(text, size, "ptrace_only") > 0,
        .holds_exits = number(text, size, "holds_exits") > 0,
        .collects = number(text, size, "ring") >= 0,
        .ring = number(text, size, "ring"),
        .settings = number(text, size, "settings"),
        .followed = number(text, size, "followed"),
        .cgroup = number(text, size, "cgroup"),
        .helper = number(text, size, "helper"),
        .execs = number(text, size, "execs"),
        .notes = number(text, size, "notes"),
        .relayed = number(text, size, "relayed"),
        .listed = number(text, size, "listed"),
        .debuggers = number(text, size, "debuggers") > 0,
        .witnessed = number(text, size, "witnessed") > 0,
        .watch = number(text, size, "watch") > 0,
        .everyone = number(text, size, "everyone") > 0,
    };
}
