#include "ebpf/helper_link.h"

#include "core/passing.h"
#include "core/run.h"
#include "core/spec.h"

/* The number in the reply, 0 if it has none, or -1 for a refusal. */
static long ask(const char *verb, pid_t pid, int fd)
{
    char text[256];
    int size = sprintf(text, "%s %d", verb, pid);
    if (!passed_send(spec->helper, text, size, &(struct passed){{fd}, fd >= 0}))
        return -1;
    while ((size = recv(spec->helper, text, sizeof text - 1, 0)) < 0 && errno == EINTR)
        ;
    if (size <= 0 || *text != '0')
        return -1;
    text[size] = 0;
    return atol(text + 1);
}

bool helper_take(pid_t pid)
{
    return !ask("take", pid, -1);
}

bool helper_mark(int handle)
{
    return !ask("mark", run->command, handle);
}

bool helper_heed(int handle)
{
    return !ask("heed", run->command, handle);
}

uint64_t helper_misses(void)
{
    long misses = ask("misses", 0, -1);
    return misses < 0 ? 0 : misses;
}
