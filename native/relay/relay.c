/* Process 1 inside gVisor. It ends the sandbox by exiting. */
#include "relay/enclose.h"
#include "relay/serve.h"

/* gVisor tells how many trace points it has dropped only with the next, and this call is one. */
static size_t last_trace_point(char *words, size_t room)
{
    (void)words, (void)room;
    connect(-1, &(struct sockaddr){0}, sizeof(struct sockaddr));
    return 0;
}

int main(int argc, char **argv)
{
    if (argc > 1 && !strcmp(argv[1], "enclose"))
        enclose_main(argv + 2);
    if (getpid() != 1) {
        dprintf(2, "This program is started by `firsthand run --isolation gvisor`.\n");
        return 2;
    }
    relay_serve(NULL, last_trace_point);
    return 0;
}
