/* The only part of firsthand that needs root: it holds one run's BPF programs, cgroup and fanotify
 * group. Installed, it is setuid. docs/reference/helper.md has its threat model.
 *
 * It reads no argument and no variable, opens no path that its caller names, and starts no program.
 * Its stdin is a socket to its parent. When that closes, it kills what is left of the run and ends,
 * and the kernel drops all that it held.
 */
#include <signal.h>

#include "helper/caller.h"
#include "helper/cgroups.h"
#include "helper/execs.h"
#include "helper/requests.h"

enum { RECORDER, COLLECTOR, EXECS, SOURCES = EXECS + 2 };

int main(void)
{
    int type = 0;
    getsockopt(0, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type});
    if (type != SOCK_SEQPACKET) {
        if (!setuid(getuid()))
            dprintf(2, "This program is started by `firsthand run`.\n");
        return 2;
    }
    const char *refusal = caller_admit(0);
    if (refusal) {
        requests_refuse(0, refusal);
        return 1;
    }
    int null = open("/dev/null", O_WRONLY);
    if (dup2(null, 1) < 0 || dup2(null, 2) < 0)
        return 1;
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGALRM, SIG_DFL);

    for (;;) {
        struct pollfd waits[SOURCES] = {{0, POLLIN, 0}, {requests_of_collector(), POLLIN, 0}};
        execs_watch(waits + EXECS);
        if (poll(waits, SOURCES, -1) < 0 && errno != EINTR)
            break;
        execs_serve(waits + EXECS);
        if (waits[COLLECTOR].revents && !requests_serve(waits[COLLECTOR].fd))
            requests_forget_collector();
        if (waits[RECORDER].revents && !requests_serve(0))
            break;
    }
    cgroups_remove();
    shutdown(0, SHUT_RDWR); /* the recorder need not wait while the kernel detaches each program */
    return 0;
}
