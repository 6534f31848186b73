#include "supervisor/births.h"

#include <dirent.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "core/kernel.h"
#include "core/proc.h"
#include "core/run.h"
#include "supervisor/enforce.h"

/* How far the run's pids lag behind ours. Both count up together until one of them wraps. */
static pid_t lag;

/* /proc/PID/status has no NSpid, but a stop carries the task's id in its own namespace. */
static pid_t own_id(pid_t tid)
{
    siginfo_t info = {0};
    if (waitid(P_PID, tid, &info, WEXITED | WNOHANG | WNOWAIT | __WALL))
        return 0;
    while (ptrace(PTRACE_GETSIGINFO, tid, 0, &info)) { /* it is on its way to its first stop */
        if (strchr("ZX", task_state(&(struct task){.tid = tid})))
            return 0;
        sched_yield();
    }
    return info.si_pid;
}

/* A clone's event names the child as its creator's namespace does. Returns our name for it, or 0
 * if it has died and been reaped. */
pid_t find_child(const struct task *creator, uint64_t flags, pid_t told)
{
    pid_t group = creator->process->host_pid, found = 0, us = getpid();
    pid_t parent = flags & CLONE_PARENT ? task_status_number(group, "\nPPid:") : group;
    char folder[32] = ".";
    if (flags & CLONE_THREAD)
        snprintf(folder, sizeof folder, "%d/task", group);
    DIR *listing = fdopendir(openat(proc_folder(), folder, O_RDONLY | O_DIRECTORY));
    for (struct dirent *entry; listing && (entry = readdir(listing));) {
        pid_t tid = atoi(entry->d_name);
        const struct task *known = task_find(tid);
        if (tid <= 1 || tid == us || tid == run->launcher || (known && known->process) ||
            task_status_number(tid, "\nTracerPid:") != us ||
            (!(flags & CLONE_THREAD) && task_status_number(tid, "\nPPid:") != parent))
            continue;
        /* Two were born at once. A child in a new namespace has another id than the one told. */
        if (!found || own_id(tid) == told ||
            (own_id(found) != told && creator->unshared_pids && own_id(tid) == 1))
            found = tid;
    }
    if (listing)
        closedir(listing);
    return found;
}

/* `told` is its id in its creator's namespace, or 0 if the creator died before it could tell. */
static void infer_ids(struct task *task, const struct task *creator, pid_t told)
{
    bool from_run = told && !(creator && creator->deep);
    task->deep = creator && (creator->deep || creator->unshared_pids);
    if (from_run)
        lag = task->tid - told;
    task->run_tid = from_run || task->tid > lag ? task->tid - lag : task->tid;
    task->inner_tid = task->deep ? own_id(task->tid) : task->run_tid;
}

/* Makes `task` a thread of its creator's process, or a new one. Returns the process's host pid.
 * `told` is what the creator's stop called it, or 0. */
pid_t task_adopt(struct task *task, struct task *creator, pid_t told)
{
    pid_t group = task_identify(task);
    if (kernel->lacks_nspid)
        infer_ids(task, creator, told);
    task->landlocked = creator && creator->landlocked;
    if (creator && group == creator->process->host_pid) {
        task->process = creator->process;
        task->process->threaded = true;
        enforce_threaded(task->process);
        return group;
    }
    task->process = allocate(sizeof *task->process);
    *task->process = (struct process){
        .host_pid = task->tid,
        .pid = task->run_tid,
        .inner_pid = task->inner_tid,
        .ppid = creator ? creator->process->pid : run->depth ? 1 : run->launcher,
        .program = creator ? creator->process->program : 0,
    };
    for (int i = 0; creator && i < 2; i++)
        task->process->redirections[i].crossed = creator->process->redirections[i].crossed;
    enforce_forked(creator ? creator->process : NULL, task->process);
    return group;
}
