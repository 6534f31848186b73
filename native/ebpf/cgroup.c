#include "ebpf/cgroup.h"

#include <poll.h>
#include <signal.h>

#include "core/run.h"
#include "core/spec.h"

#define CLONE_INTO_CGROUP 0x200000000ull

static int launcher = -1;

static bool put(const char *file, const char *word)
{
    int fd = openat(spec->cgroup, file, O_WRONLY);
    bool done = write(fd, word, strlen(word)) > 0;
    close(fd);
    return done;
}

/* A move into a cgroup waits for every processor, for 10 ms or more, and a birth there does not.
 * Without a wrapper the launcher stays outside, so that it can end the others. */
pid_t collector_fork(void)
{
    uint64_t arguments[11] = {[0] = CLONE_INTO_CGROUP, [4] = SIGCHLD, [10] = spec->cgroup};
    pid_t child = *spec->wrapper ? syscall(SYS_clone3, arguments, sizeof arguments) : -1;
    return child < 0 ? fork() : child; /* only root may; the helper moves the others' */
}

void collector_move(const char *cgroup)
{
    if (dup2(open(cgroup, O_RDONLY | O_DIRECTORY), spec->cgroup) < 0)
        die(cgroup);
}

/* The launcher is the wrapper's child, so its number may be another's by the time we signal. */
void cgroup_start(void)
{
    launcher = syscall(SYS_pidfd_open, run->launcher, 0);
}

static void signal_launcher(int number)
{
    syscall(SYS_pidfd_send_signal, launcher, number, NULL, 0);
}

void collector_kill(void)
{
    if (run_has(RUN_ENDING))
        return;
    run_mark(RUN_ENDING);
    if (run->depth) {
        signal_launcher(SIGKILL); /* and its pid namespace with it */
        return;
    }
    put("cgroup.kill", "1");
    if (!run_has(RUN_RELEASED)) /* it may not have been moved there yet */
        kill(run->command, SIGKILL);
    signal_launcher(SIGCONT);
}

/* Kills what is left, and waits for that. */
void cgroup_empty(void (*meanwhile)(void))
{
    for (;;) {
        struct words events = read_to_end(openat(spec->cgroup, "cgroup.events", O_RDONLY));
        bool populated = strstr(events.bytes, "populated 1");
        free(events.bytes);
        if (!populated)
            return;
        put("cgroup.kill", "1");
        meanwhile();
        poll(NULL, 0, 1);
    }
}
