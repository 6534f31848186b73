#include "supervisor/loop.h"

#include <poll.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "core/events.h"
#include "core/kernel.h"
#include "core/listener.h"
#include "core/run.h"
#include "core/spec.h"
#include "core/waits.h"
#include "policy/enforcer.h"
#include "supervisor/cores.h"
#include "supervisor/filter.h"
#include "supervisor/holds.h"
#include "supervisor/listeners.h"
#include "supervisor/lock.h"
#include "supervisor/notify.h"
#include "supervisor/requests.h"
#include "supervisor/resume.h"
#include "supervisor/trace.h"

#define ROUSE_MS 100
#define TICK_US 4000
#define MOST_TICKS 10

static volatile sig_atomic_t ticks;

static void on_tick(int signal)
{
    (void)signal;
    ticks++;
}

/* In gVisor our own syscalls are dear, and the main loop spends four on learning of each stop. This
 * waits for stops alone, for a moment. The timer repeats, in case it rings just before a wait.
 *
 * To hold a task is dear too. So while one process makes act after act, those that were held for it
 * linger in their stops: until it rests, some task ends, or they have waited long enough. */
static void reap_briskly(void)
{
    static bool prepared;
    if (!prepared)
        prepared = !sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_tick}, NULL);
    ticks = 0;
    setitimer(ITIMER_REAL, &(struct itimerval){{0, TICK_US}, {0, TICK_US}}, NULL);
    for (int status, seen = 0; task_count() && ticks < MOST_TICKS;) {
        if (seen != ticks && !holds_were_taken())
            break;
        seen = ticks;
        pid_t tid = waitpid(-1, &status, __WALL);
        if (tid < 0 && errno == EINTR)
            continue;
        if (tid < 0)
            break;
        trace_serve(tid, status);
        if (!WIFSTOPPED(status))
            break;
    }
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    for (struct task *task = NULL; (task = task_next(task));)
        if (task->lingers && task->parked) {
            task->lingers = false;
            trace_resume(task, 0);
        }
}

/* gVisor queues a signal for a stopped task, and doesn't look at the queue when the task goes on,
 * unless the stop was an interrupt's. So each task is interrupted some time after its other stops.
 * Returns how long the main loop may sleep: `patience_ms`, or less. */
static int rouse_deaf_tasks(int patience_ms)
{
    int64_t now = now_ns(CLOCK_MONOTONIC);
    for (struct task *task = NULL; (task = task_next(task));) {
        if (!task->deaf_ns || task->parked || task->act) /* a followed call is left to end */
            continue;
        int64_t left_ms = ROUSE_MS - (now - task->deaf_ns) / 1000000;
        if (left_ms <= 0) {
            task->deaf_ns = 0;
            ptrace(PTRACE_INTERRUPT, task->tid, 0, 0);
        } else if (patience_ms < 0 || left_ms < patience_ms) {
            patience_ms = left_ms;
        }
    }
    return patience_ms;
}

void supervise(pid_t command_inside)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGPIPE);
    sigaddset(&signals, SIGXFSZ);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    int signal_fd = signalfd(-1, &signals, SFD_NONBLOCK);
    cores_start();
    if (!trace_start(run->command, command_inside))
        die("can't trace the command");
    events_frame(READY, run->launcher, 0, 0);
    if (is_change_of_folder(SYS_chdir))
        run_mark(RUN_SEES_MOVES);
    if (enforce_guard())
        guard_before_looking(enforce_guard(), replies_settle);

    lock_take(); /* and we keep it in the end, so that no other thread writes any more */
    while (task_count()) {
        int patience_ms = cores_patience_ms(waits_patience_ms(events_patience_ms()));
        if (kernel->forgets_signals_in_stops)
            patience_ms = rouse_deaf_tasks(patience_ms);
        int listener = listeners_arrange(patience_ms);
        struct pollfd waits[] = {{listener, POLLIN, 0},
                                 {signal_fd, POLLIN, 0},
                                 {spec->control, POLLIN, 0},
                                 {listeners_bell(), POLLIN, 0},
                                 {waits_descriptor(), POLLIN, 0}};
        lock_release(false);
        poll(waits, COUNT(waits), patience_ms);
        lock_take();
        replies_settle();
        if (waits[3].revents)
            listeners_heard();
        notify_serve_left();
        if (waits[0].revents & POLLIN)
            listeners_serve_one();
        else if (waits[0].revents)
            listener_forget();
        if (waits[1].revents) {
            struct signalfd_siginfo caught[4];
            ssize_t size = read(signal_fd, caught, sizeof caught);
            for (ssize_t i = 0; i < size / (ssize_t)sizeof *caught; i++)
                if (caught[i].ssi_signo == SIGTERM)
                    trace_kill_all();
            listeners_count_stop();
            trace_reap();
            if (kernel->stops_are_slow)
                reap_briskly();
        }
        if (waits[2].revents)
            serve_request();
        waits_serve(trace_decide);
    }
}
