#include "ebpf/processes.h"

#include <dirent.h>
#include <signal.h>

#include "core/events.h"
#include "core/exec.h"
#include "core/output.h"
#include "core/proc.h"
#include "core/run.h"
#include "core/spec.h"
#include "core/waits.h"
#include "ebpf/calls.h"
#include "ebpf/containers.h"
#include "ebpf/hashes.h"
#include "ebpf/notes.h"
#include "ebpf/reached.h"
#include "ebpf/spots.h"
#include "ebpf/verdicts.h"

static void forget(struct task *task)
{
    notes_drop(task);
    waits_forget(task);
    task_remove(task);
}

static void forget_other_threads(const struct process *process)
{
    for (struct task *task = task_next(NULL), *next; task; task = next) {
        next = task_next(task);
        if (task->process == process && task->tid != process->host_pid)
            forget(task);
    }
}

static struct task *add_thread(pid_t tid, struct process *process)
{
    struct task *task = task_add(tid);
    task->process = process;
    task->run_tid = process->pid;
    task->inner_tid = process->inner_pid;
    return task;
}

static void forget_process(struct process *process)
{
    forget_other_threads(process);
    forget(task_find(process->host_pid));
    free(process);
}

/* Makes way for a number that is used again, after a death that was lost. */
static void vacate(pid_t tid)
{
    struct task *old = task_find(tid);
    if (old && old->process->host_pid == tid)
        forget_process(old->process);
    else if (old)
        forget(old);
}

static struct task *add_process(const struct birth *birth, const struct process *parent)
{
    struct process *process = allocate(sizeof *process);
    *process = (struct process){.host_pid = birth->host_pid,
                                .pid = birth->pid,
                                .inner_pid = birth->inner_pid,
                                .ppid = parent ? parent->pid : 0,
                                .program = parent ? parent->program : 0};
    for (int i = 0; parent && i < 2; i++)
        process->redirections[i].crossed = parent->redirections[i].crossed;
    vacate(birth->host_pid);
    return add_thread(birth->host_pid, process);
}

static void adopt_children(const struct process *process)
{
    DIR *threads = fdopendir(task_open(task_find(process->host_pid), "task", O_DIRECTORY));
    for (struct dirent *entry; threads && (entry = readdir(threads));) {
        char name[32];
        snprintf(name, sizeof name, "task/%d/children", atoi(entry->d_name));
        struct words list = read_whole(process->host_pid, name);
        char *at = list.bytes;
        for (pid_t child; (child = strtol(at, &at, 10));)
            if (child != getpid())
                process_adopt(child, process);
        free(list.bytes);
    }
    if (threads)
        closedir(threads);
}

/* The kernel sets PF_EXITING before it reports a death, and the state becomes Z only later. */
static bool has_begun_to_exit(pid_t tid)
{
    enum { PF_EXITING = 4 };
    struct words stat = read_whole(tid, "stat");
    const char *fields = stat.size ? strrchr(stat.bytes, ')') : NULL;
    unsigned flags = PF_EXITING;
    if (fields)
        sscanf(fields, ") %*c %*d %*d %*d %*d %*d %u", &flags);
    free(stat.bytes);
    return flags & PF_EXITING;
}

/* 0 if there is none. It need not be the first, of which /proc tells little once it has ended. */
static pid_t living_thread(pid_t host_pid)
{
    DIR *threads = fdopendir(task_open(&(struct task){.tid = host_pid}, "task", O_DIRECTORY));
    pid_t tid = 0;
    for (struct dirent *entry; !tid && threads && (entry = readdir(threads));)
        if (atoi(entry->d_name) && !has_begun_to_exit(atoi(entry->d_name)))
            tid = atoi(entry->d_name);
    if (threads)
        closedir(threads);
    return tid;
}

/* Takes on a process whose birth was not seen. One that is watched gets its exec from /proc, and
 * brings its descendants. NULL if that one has ended, or if its birth is in the ring after all. */
struct task *process_adopt(pid_t host_pid, const struct process *parent)
{
    bool watched = !run->launcher;
    pid_t living = 0;
    if (watched && (!ring_follow(host_pid) || !(living = living_thread(host_pid))))
        return NULL;
    pid_t pid = host_pid, inner_pid = host_pid;
    pid_numbers(host_pid, &pid, &inner_pid);
    struct task *task = add_process(&(struct birth){0, host_pid, pid, inner_pid}, parent);
    if (watched) {
        exec_done(thread_of(living, host_pid), NULL);
        adopt_children(task->process);
    }
    return task;
}

/* NULL if its process is not known. */
struct task *thread_of(pid_t tid, pid_t host_pid)
{
    struct task *task = task_find(tid), *first = task_find(host_pid);
    if (task && task->process->host_pid == host_pid)
        return task;
    if (!first || first->process->host_pid != host_pid)
        return NULL;
    vacate(tid);
    return add_thread(tid, first->process);
}

/* One that entered a watched cgroup from outside, or whose birth was lost. */
static struct task *meet(const struct record *record)
{
    add_process(&(struct birth){0, record->host_pid, record->pid, record->pid}, NULL);
    bool execs = record->type == RECORD_WORDS || record->type == RECORD_EXEC;
    pid_t living = execs ? 0 : living_thread(record->host_pid);
    if (living)
        exec_done(thread_of(living, record->host_pid), NULL);
    return thread_of(record->tid, record->host_pid);
}

static void take_birth(struct task *task, const struct birth *birth)
{
    if (birth->tid != birth->host_pid) {
        thread_of(birth->tid, birth->host_pid);
        return;
    }
    uint64_t flags = task->call.number == SYS_clone ? task->call.args[0] : SIGCHLD;
#ifdef SYS_vfork
    if (task->call.number == SYS_vfork)
        flags |= CLONE_VM | CLONE_VFORK;
#endif
    add_process(birth, task->process);
    event_begin("clone", task->process);
    event_unsigned("child", birth->pid);
    event_unsigned("flags", flags);
    event_end();
}

static void take_words(struct task *task, struct reading reading)
{
    struct notes *notes = notes_of(task);
    size_t size = reading.end - reading.at;
    notes->torn |= !size;
    notes->words.bytes = reallocate(notes->words.bytes, notes->words.size + size + 1);
    *(char *)mempcpy(notes->words.bytes + notes->words.size, reading.at, size) = 0;
    notes->words.size += size;
}

static void take_exec(struct task *task, const struct record *record, struct reading reading)
{
    static struct place exe, script;
    struct process *process = task->process;
    if (spec->all_syscalls && process->program)
        record_call(task, &(long){0});
    output_close(process, false);
    forget_other_threads(process);
    if (task->pidfd >= 0) /* another thread may have taken over the first one's id */
        close(task->pidfd);
    task->pidfd = -1;

    char exe_hash[65], script_hash[65];
    const struct spot *spot = spot_next(&reading);
    spot_place(task, spot, &exe);
    bool whole = hash_spot(task, spot, exe.path, exe_hash) && !exe.unresolved;
    if (record->marks & SCRIPTED) {
        spot_place(task, spot = spot_next(&reading), &script);
        whole &= hash_spot(task, spot, script.path, script_hash);
    }
    const struct notes *notes = notes_of(task);
    const struct task *parent = task_find(record->host_ppid);
    if (!process->program && parent) {
        process->program = parent->process->program;
        process->ppid = parent->process->pid;
    }
    uint32_t caller = process->program;
    process->program = number_new_program();
    event_begin("exec", process);
    event_flag("unresolved", !whole || notes->torn || !notes->words.size);
    event_unsigned("parent", caller);
    event_unsigned("ppid", process->ppid);
    event_text("exe", exe.path);
    event_text("sha256", exe_hash);
    if (record->marks & SCRIPTED) {
        event_text("script", script.path);
        event_text("script_sha256", script_hash);
    }
    event_words("argv", notes->words);
    event_place("cwd", task, spot_next(&reading));
    event_list("stdio", 3);
    for (int fd = 0; fd < 3; fd++) {
        char text[PATH_MAX + 32];
        spot_link(spot_next(&reading), text);
        event_text(NULL, text);
    }
    event_end();
    notes_drop(task);
}

static void take_death(struct task *task, const struct record *record)
{
    struct process *process = task->process;
    int status = record->result;
    long number = task->call.number;
    if (spec->all_syscalls && process->program && (number == SYS_exit || number == SYS_exit_group))
        record_call(task, NULL);
    if (!(record->marks & LAST_THREAD)) {
        if (task->tid != process->host_pid)
            forget(task);
        return;
    }
    if (process->program)
        record_exit(process, status);
    forget_process(process);
}

void take_record(const struct record *record, struct reading reading)
{
    struct task *task = thread_of(record->tid, record->host_pid);
    /* Two threads can both find that they are the last. */
    if (!record->host_pid || (!task && record->type == RECORD_DEATH))
        return;
    task = task ?: meet(record);
    if (record->type == RECORD_REACHED)
        return reached_take(task, record, reading);
    if (record->type == RECORD_REQUEST)
        return containers_take_request(task, reading.at, reading.end - reading.at);
    if (run->enforcing && verdicts_before(task, record, reading))
        return;
    task->call = (struct call){.number = record->number};
    memcpy(task->call.args, record->args, sizeof record->args);
    switch (record->type) {
    case RECORD_CALL:
        take_call(task, record, reading);
        return verdicts_after(task);
    case RECORD_BIRTH:
        return take_birth(task, (const struct birth *)reading.at);
    case RECORD_EXEC:
        take_exec(task, record, reading);
        return verdicts_after(task);
    case RECORD_DEATH:
        return take_death(task, record);
    case RECORD_WORDS:
        return take_words(task, reading);
    case RECORD_STRING:
        free(notes_of(task)->strings[record->number]);
        notes_of(task)->strings[record->number] = strndup(reading.at, reading.end - reading.at);
        return;
    case RECORD_BYTES:
        if (reading.at < reading.end)
            return output_take(task->process, record->number, reading.at, record->result);
        return output_skip(task->process, record->number, record->result);
    }
}

/* The first thread can be a zombie while others go on. */
static bool has_ended(const struct task *first)
{
    return strchr("ZX", task_state(first)) && task_status_number(first->tid, "\nThreads:") <= 1;
}

/* Lets go of watched processes whose deaths will never be reported: they died outside the cgroup,
 * or while the ring was full. */
void processes_sweep(void)
{
    pid_t *ended = allocate((task_count() + 1) * sizeof *ended);
    size_t count = 0, unseen = 0;
    for (struct task *task = NULL; (task = task_next(task));)
        if (task->tid == task->process->host_pid && has_ended(task))
            ended[count++] = task->tid;
    ring_drain(); /* a death that was reported is in the ring by now */
    while (count--) {
        struct task *task = task_find(ended[count]);
        if (!task || task->tid != task->process->host_pid || !has_ended(task))
            continue;
        ring_unfollow(task->tid);
        output_close(task->process, false);
        forget_process(task->process);
        unseen++;
    }
    free(ended);
    record_gap(unseen, "processes ended unseen, outside the cgroup or while records were lost");
}

/* The cgroup is empty. Whoever has no death on record had left it, unless the ring was full. */
void processes_end(void)
{
    uint64_t left = 0;
    for (struct task *task = NULL; (task = task_next(task));) {
        output_close(task->process, false);
        left += task->tid == task->process->host_pid && task->process->program;
    }
    if (!ring_settings()->lost)
        record_gap(left, "processes left the run's cgroup, and were not recorded from then on");
}
