#include "supervisor/trace.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "core/events.h"
#include "core/exec.h"
#include "core/kernel.h"
#include "core/listener.h"
#include "core/proc.h"
#include "core/run.h"
#include "core/spec.h"
#include "core/waits.h"
#include "supervisor/births.h"
#include "supervisor/cores.h"
#include "supervisor/dispatch.h"
#include "supervisor/enforce.h"
#include "supervisor/exits.h"
#include "supervisor/filter.h"
#include "supervisor/holds.h"
#include "supervisor/registers.h"
#include "supervisor/resume.h"

#define OPTIONS                                                                                    \
    (PTRACE_O_EXITKILL | PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACESECCOMP | PTRACE_O_TRACEEXEC |      \
     PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE)

static size_t unclaimed; /* new tasks that stopped before their creators did */
static int command_status = SIGKILL;
static bool command_stopped, command_ended;

/* Takes on a child of the launcher, or returns NULL. `told` is its pid inside. */
struct task *trace_start(pid_t child, pid_t told)
{
    if (ptrace(PTRACE_SEIZE, child, 0, OPTIONS))
        return NULL;
    struct task *task = task_add(child);
    task_adopt(task, NULL, told);
    return task;
}

void trace_kill_all(void)
{
    run_mark(RUN_ENDING);
    for (struct task *task = NULL; (task = task_next(task));)
        kill(task->tid, SIGKILL);
}

int trace_command_status(void)
{
    return command_status;
}

static void forget(struct task *task)
{
    act_drop(task);
    waits_forget(task);
    cores_forget(task);
    task_remove(task);
}

static void born(struct task *child, struct task *creator, uint64_t flags, pid_t told)
{
    if (task_adopt(child, creator, told) == child->tid && creator) {
        event_begin("clone", creator->process);
        event_unsigned("child", child->process->pid);
        event_unsigned("flags", flags);
        event_outer(child->tid);
        event_end();
    }
    cores_born(child, creator);
    if (child->waiting) {
        child->waiting = false;
        unclaimed--;
        trace_resume(child, 0);
    }
}

static void on_clone(struct task *task, int event)
{
    unsigned long tid;
    struct call call;
    long ignored;
    if (ptrace(PTRACE_GETEVENTMSG, task->tid, 0, &tid) ||
        !registers_call(task->tid, &call, &ignored))
        return;
    uint64_t flags = call.number == SYS_clone       ? call.args[0]
                     : event == PTRACE_EVENT_VFORK ? CLONE_VM | CLONE_VFORK | SIGCHLD
                                                   : SIGCHLD;
    if (flags & CLONE_NEWNS)
        run_mark(RUN_NESTED);
    if (flags & CLONE_FS && !(flags & CLONE_THREAD))
        run_mark(RUN_SHARES_FOLDERS);
    pid_t told = tid;
    bool unshared = task->unshared_pids;
    task->unshared_pids |= flags & CLONE_NEWPID;
    if (kernel->lacks_nspid)
        tid = find_child(task, flags, told);
    struct task *child = task_find(tid);
    siginfo_t info;
    /* One that was killed at birth may have been reaped already. */
    if (!child && tid && !waitid(P_PID, tid, &info, WEXITED | WNOHANG | WNOWAIT | __WALL))
        child = task_add(tid);
    if (child && !child->process)
        born(child, task, flags, told);
    task->unshared_pids = unshared;
    if (run_has(RUN_ENDING) && child)
        kill(tid, SIGKILL);
    task->vforking = event == PTRACE_EVENT_VFORK;
    trace_resume(task, 0);
}

/* A task that is killed inside clone never reports its child. */
static void claim_orphans(struct task *dead)
{
    for (struct task *task = NULL; unclaimed && (task = task_next(task));) {
        if (!task->waiting || task_status_number(task->tid, "\nTgid:") != task->tid)
            continue;
        struct task *parent = task_find(task_status_number(task->tid, "\nPPid:"));
        if (!parent || parent->process == dead->process) {
            run_mark(RUN_SHARES_FOLDERS); /* for all we know */
            born(task, dead, 0, 0);
        }
    }
}

/* Killed before it ran. It has no clone event, and yet gVisor's trace points saw its birth. */
static void record_stillborn(pid_t tid)
{
    if (!kernel->has_trace_points)
        return;
    event_begin("exit", &(struct process){0});
    event_unsigned("signal", SIGKILL);
    event_outer(tid);
    event_end();
}

static void on_death(struct task *task, int status)
{
    struct process *process = task->process;
    if (!process) {
        unclaimed -= task->waiting;
        record_stillborn(task->tid);
        forget(task);
        return;
    }
    claim_orphans(task);
    /* The kernel reports a process's first thread last. */
    bool last = task->tid == process->host_pid;
    if (task->act && spec->all_syscalls && process->program)
        record_syscall(task, NULL, NULL);
    /* gVisor's trace points may have seen it succeed. */
    if (kernel->has_trace_points && task->act &&
        (task->act->kind == EXEC || task->act->kind == CONNECT))
        act_record(task, -EINTR);
    if (last && process->program)
        record_exit(process, status);
    if (last)
        enforce_exited(process, status);
    bool command = task->tid == run->command && !command_ended;
    forget(task);
    if (last)
        free(process);
    if (command) {
        command_status = status;
        command_ended = true;
        trace_kill_all();
    }
}

void trace_judge_program(struct task *task)
{
    enum course course = enforce_execed(task);
    task->execed = course == WAIT;
    if (course == WAIT)
        return;
    exec_done(task, course == ANSWER ? task->refused_by : NULL);
    act_drop(task);
    if (course == ANSWER)
        kill(task->tid, SIGKILL);
    trace_resume(task, 0);
}

static void on_exec(struct task *task)
{
    /* Another thread that calls exec takes over the first thread's id. */
    unsigned long former = task->tid;
    ptrace(PTRACE_GETEVENTMSG, task->tid, 0, &former);
    struct task *caller = task_find(former);
    if (caller && caller != task) {
        act_drop(task);
        task->act = caller->act;
        task->call = caller->call;
        task->landlocked = caller->landlocked;
        waits_forget(task);
        caller->act = NULL;
        forget(caller);
    }
    task->diverted = false;
    task->status_epoch = 0;
    if (caller != task) { /* our handles were on the thread that is gone */
        task->root_epoch = 0;
        task_forget_folder(task);
        close(task->pidfd);
        task->pidfd = -1;
    }
    task->question = 0;
    trace_judge_program(task);
}

static bool entered_by_foreign_door(pid_t tid, long number)
{
    /* The filter's own data can't tell us: a filter that the workload adds overrides it. */
    struct __ptrace_syscall_info info;
    if (!kernel->lacks_syscall_info &&
        ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof info, &info) > 0 && info.arch != OUR_ARCH)
        return true;
    return number >= 0x40000000;
}

/* If the others are held for the call that the task is now making, sees it through. Its end is
 * served at once, or a listening thread could judge and record another call before it. */
void trace_await_held(struct task *task)
{
    siginfo_t info = {0};
    if (!task->act->held)
        return;
    hold_await(task);
    if (listener_descriptor() >= 0 &&
        !waitid(P_PID, task->tid, &info, WSTOPPED | WNOHANG | __WALL) && info.si_pid)
        trace_serve(task->tid, info.si_status << 8 | 0x7f);
}

void trace_decide(struct task *task)
{
    enum course course = act_begin(task, false);
    if (course == ANSWER)
        registers_skip(task->tid, task->act->result);
    if (course != FOLLOW)
        act_drop(task);
    if (course == WAIT)
        return;
    task->entering = kernel->stops_twice_on_entry && course == FOLLOW && !task->act->brief;
    trace_resume(task, 0);
    if (course == FOLLOW)
        trace_await_held(task);
}

static void on_seccomp(struct task *task)
{
    long ignored;
    if (!registers_call(task->tid, &task->call, &ignored))
        return;
    task->call.foreign = entered_by_foreign_door(task->tid, task->call.number);
    if (kernel->mark_of_32_bit && (task->call.number & 0xff000000) == kernel->mark_of_32_bit) {
        task->call.foreign = true;
        task->call.number &= 0xffffff;
    }
    task->diverted = false;
    trace_decide(task);
}

static void finish_call(struct task *task)
{
    struct call call;
    long result;
    if (!registers_call(task->tid, &call, &result))
        return;
    /* Our interrupt has cut short a notified call that had to wait after all. It is diverted now. */
    bool again =
        task->act->brief && listener_descriptor() >= 0 && (RESTARTS(result) || result == -EINTR);
    if (again)
        registers_return(task->tid, -ERESTARTNOINTR);
    else
        act_finish(task, result);
    task->interrupted = RESTARTS(result) && !again;
    act_drop(task);
    task->diverted = again;
}

static void on_syscall_stop(struct task *task)
{
    struct call call;
    long result;
    if (task->entering) {
        task->entering = false;
    } else if (task->act) {
        finish_call(task);
    } else if (task->diverted && registers_call(task->tid, &call, &result)) {
        /* The way in. A signal's handler may have got in ahead of the diverted call. */
        task->diverted = call.number == task->call.number &&
                         !memcmp(call.args, task->call.args, sizeof call.args);
    }
    resume_or_rest(task);
}

/* A signal that comes while a notification is still queued aborts the call with ERESTARTSYS. A
 * program does not expect EINTR from mkdir, so the call is made to start again after the handler.
 * A call that we followed, and that the signal really interrupted, is left alone. */
static void keep_call_whole(struct task *task)
{
    struct call call;
    long result;
    if (listener_descriptor() < 0 || !registers_call(task->tid, &call, &result))
        return;
    if (is_notified(&call) && result == -ERESTARTSYS && !task->interrupted)
        registers_return(task->tid, -ERESTARTNOINTR);
    task->interrupted = task->diverted = false;
}

static void on_stop(struct task *task, int signal, int event)
{
    bool lingers = task->lingers;
    task->parked = true;
    /* A syscall stop may be gVisor's second on the way in. And it can stop for an interrupt there. */
    if (!kernel->stops_twice_on_entry || (signal != (SIGTRAP | 0x80) && event != PTRACE_EVENT_STOP))
        task_has_moved(task);
    task->vforking = task->lingers = task->resting = false;
    if (kernel->forgets_signals_in_stops)
        task->deaf_ns = event == PTRACE_EVENT_STOP ? 0 : task->deaf_ns ?: now_ns(CLOCK_MONOTONIC);
    if (!task->process) {
        task->waiting = true;
        unclaimed++;
        return;
    }
    switch (event) {
    case PTRACE_EVENT_SECCOMP:
        return on_seccomp(task);
    case PTRACE_EVENT_FORK:
    case PTRACE_EVENT_VFORK:
    case PTRACE_EVENT_CLONE:
        return on_clone(task, event);
    case PTRACE_EVENT_EXEC:
        return on_exec(task);
    case PTRACE_EVENT_STOP:
        if (task->act && task->act->brief)
            finish_call(task);
        if (signal == SIGTRAP) {
            if (task->tid == run->command)
                command_stopped = false;
            task->lingers = lingers;
            return lingers ? (void)0 : resume_or_rest(task);
        }
        /* Job control. The task stays parked until a SIGCONT makes it report again. */
        ptrace(PTRACE_LISTEN, task->tid, 0, 0);
        /* No shell is there to continue a guest. Linux knows that, and never stops it so. */
        if (task->process->is_guest && signal == SIGTSTP)
            kill(-task->process->host_pid, SIGCONT);
        if (task->tid == run->command && !command_stopped) {
            command_stopped = true;
            events_frame(STOPPED, 0, 0, 0);
        }
        return;
    }
    if (signal == (SIGTRAP | 0x80))
        return on_syscall_stop(task);
    keep_call_whole(task);
    trace_resume(task, signal);
}

static void take_news(pid_t tid, int status)
{
    struct task *task = task_find(tid);
    if (!task && WIFSTOPPED(status)) {
        task = task_add(tid);
        if (run_has(RUN_ENDING))
            kill(tid, SIGKILL);
    }
    if (task)
        task->parked = true;
}

static void serve_news(pid_t tid, int status)
{
    struct task *task = task_find(tid);
    if (task && WIFSTOPPED(status))
        on_stop(task, WSTOPSIG(status), status >> 16);
    else if (task)
        on_death(task, status);
    else
        record_stillborn(tid);
}

void trace_reap(void)
{
    /* The kernel lists tracees in a fixed order. Collecting first keeps busy ones from starving
     * the rest, and each stop that comes later raises SIGCHLD again. */
    static struct { pid_t tid; int status; } *news;
    static size_t capacity;
    size_t count = 0;
    int status;
    for (pid_t tid; (tid = exits_next_news(&status)) > 0; count++) {
        if (count == capacity)
            news = reallocate(news, (capacity += 256) * sizeof *news);
        news[count].tid = tid;
        news[count].status = status;
        take_news(tid, status);
    }
    for (size_t i = 0; i < count; i++)
        serve_news(news[i].tid, news[i].status);
}

void trace_serve(pid_t tid, int status)
{
    take_news(tid, status);
    serve_news(tid, status);
}
