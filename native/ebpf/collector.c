#include "ebpf/collector.h"

#include <arpa/inet.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "core/events.h"
#include "core/kernel.h"
#include "core/listener.h"
#include "core/output.h"
#include "core/proc.h"
#include "core/run.h"
#include "core/spec.h"
#include "core/steering.h"
#include "core/waits.h"
#include "ebpf/cgroup.h"
#include "ebpf/containers.h"
#include "ebpf/hashes.h"
#include "ebpf/helper_link.h"
#include "ebpf/notices.h"
#include "ebpf/plans.h"
#include "ebpf/processes.h"
#include "ebpf/reached.h"
#include "ebpf/spots.h"

#define LOOK_MS 20
#define SWEEP_NS 250000000

static uint32_t namespace_of(pid_t pid, const char *kind)
{
    char path[64];
    struct stat status = {0};
    snprintf(path, sizeof path, "/proc/%d/ns/%s", pid, kind);
    stat(path, &status);
    return status.st_ino;
}

/* Before anything is started, since none of these descriptors may get inside. */
void collector_prepare(void)
{
    int ours[] = {spec->ring, spec->settings, spec->followed, spec->cgroup,
                  spec->helper, spec->execs, spec->notes, spec->relayed, spec->listed};
    for (size_t i = 0; i < COUNT(ours); i++)
        fcntl(ours[i], F_SETFD, FD_CLOEXEC);
}

static int begin(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGPIPE);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    setpriority(PRIO_PROCESS, 0, -10); /* the ring fills whether or not we get a turn */
    ring_start(take_record);
    plans_fill(ring_settings());
    ring_settings()->pid_namespace = namespace_of(getpid(), "pid");
    ring_settings()->depth = run->depth;
    return signalfd(-1, &signals, SFD_NONBLOCK);
}

/* Returns whether we were told to end. */
static bool take_signals(int signal_fd)
{
    bool told = false;
    for (struct signalfd_siginfo caught; read(signal_fd, &caught, sizeof caught) > 0;)
        told |= caught.ssi_signo == SIGTERM;
    return told;
}

enum { LISTENER, SIGNALS, CONTROL, LINK_, EXECS, WAITS, RING, SOURCES };

/* Whatever woke us, the ring is read first: so all is handled in the order in which it happened. */
static void turn(struct pollfd waits[SOURCES], int signal_fd, int link, void (*request)(void))
{
    int fds[SOURCES] = {listener_descriptor(), signal_fd, spec->control, link, spec->execs,
                        waits_descriptor(), ring_descriptor()};
    for (int i = 0; i < SOURCES; i++)
        waits[i] = (struct pollfd){fds[i], POLLIN, 0};
    int patience = events_patience_ms();
    poll(waits, SOURCES, patience < 0 || patience > LOOK_MS ? LOOK_MS : patience);
    ring_drain();
    if (waits[CONTROL].revents) {
        ring_count_misses();
        request();
    }
}

void collector_release(void)
{
    ring_settings()->gateway_port = htons(steering->gateway_port);
    for (const uint16_t *port = steering->ports; *port; port++)
        ring_settings()->steered_ports[*port / 8] |= 1 << *port % 8;
    ring_follow(run->command);
}

/* Takes on a further child of the launcher, or returns NULL. */
struct task *collector_follow(pid_t child)
{
    if (!helper_take(child) || !ring_follow(child))
        return NULL;
    struct task *task = process_adopt(child, NULL);
    task->process->ppid = run->depth ? 1 : run->launcher;
    return task;
}

/* The launcher sends each wait status of the command as its complement, and the command an errno
 * if it could not start. Returns false when both are gone. */
static bool hear_launcher(int link, int *status, int *exec_errno)
{
    int value;
    if (recv(link, &value, sizeof value, MSG_DONTWAIT) != sizeof value)
        return false;
    if (value >= 0) {
        *exec_errno = value;
    } else if (WIFSTOPPED(~value)) {
        events_frame(STOPPED, 0, 0, 0);
    } else {
        *status = ~value;
        collector_kill();
    }
    return true;
}

/* The programs go with the helper, and nothing is recorded from then on. */
static bool hear_helper(void)
{
    if (hashes_serve())
        return true;
    record_gap(1, "the eBPF helper was killed, and the run's last events may be missing");
    dup2(eventfd(0, 0), spec->execs); /* which is never ready */
    return false;
}

/* `request` serves one request of the recorder's. */
void collector_serve(int link, void (*request)(void), int *status, int *exec_errno)
{
    int signal_fd = begin();
    ring_settings()->mount_namespace = namespace_of(run->command, "mnt");
    ring_settings()->guards_paths = run->isolated && !kernel->is_own_machine;
    ring_settings()->guards_names = run->shares_network && !kernel->is_own_machine;
    if (kernel->is_own_machine)
        containers_start();
    cgroup_start();
    spots_start(run->command);
    struct process *command = process_adopt(run->command, NULL)->process;
    command->ppid = run->depth ? 1 : run->launcher;
    events_frame(READY, run->launcher, run->command, 0);
    /* The command waits to be released, and we hear of that only after this. */
    bool isolated = ring_settings()->mount_namespace != namespace_of(getpid(), "mnt");
    ring_settings()->hashes_late = !isolated || !hashes_start();
    if (isolated)
        reached_start();

    /* Our one child is the wrapper or the launcher, and either outlives all below it. */
    for (bool over = false; !over;) {
        struct pollfd waits[SOURCES];
        turn(waits, signal_fd, link, request);
        if (waits[LISTENER].revents & POLLIN)
            notice_serve();
        else if (waits[LISTENER].revents)
            listener_forget();
        if (waits[EXECS].revents && !hear_helper())
            collector_kill();
        if (waits[LINK_].revents && !hear_launcher(link, status, exec_errno))
            link = -1;
        if (waits[SIGNALS].revents && take_signals(signal_fd))
            collector_kill();
        over = waits[SIGNALS].revents && waitpid(-1, NULL, WNOHANG);
        waits_serve(notice_decide);
        containers_follow_networks();
    }
    run_mark(RUN_ENDING);
    while (hear_launcher(link, status, exec_errno))
        ;
    cgroup_empty(ring_drain);
    ring_drain();
    ring_count_misses();
    processes_end();
}

/* Nothing here stops, steers or signals what is watched. */
_Noreturn void collector_watch(void (*request)(void))
{
    run_survey_watched(atoi(*spec->command));
    run_mark(RUN_RELEASED | RUN_ENDING); /* so that no request has any effect but a sync */
    int signal_fd = begin();
    ring_settings()->hashes_late = true;
    spots_start(atoi(*spec->command));
    events_frame(READY, 0, 0, 0);
    ring_settings()->everyone = spec->everyone;
    for (char **pid = spec->command; *pid; pid++)
        if (!task_find(atoi(*pid))) {
            struct task *parent = task_find(task_status_number(atoi(*pid), "\nPPid:"));
            process_adopt(atoi(*pid), parent ? parent->process : NULL);
        }
    int64_t swept_ns = now_ns(CLOCK_MONOTONIC);
    for (bool told = false; task_count() && !told;) {
        struct pollfd waits[SOURCES];
        turn(waits, signal_fd, -1, request);
        told = (waits[SIGNALS].revents && take_signals(signal_fd)) ||
               (waits[EXECS].revents && !hear_helper());
        if (told || now_ns(CLOCK_MONOTONIC) - swept_ns > SWEEP_NS) {
            processes_sweep();
            swept_ns = now_ns(CLOCK_MONOTONIC);
        }
    }
    ring_count_misses();
    for (struct task *task = NULL; (task = task_next(task));)
        output_close(task->process, false);
    events_frame(DONE, 0, 0, 0);
    _exit(0);
}
