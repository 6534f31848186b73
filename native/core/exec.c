#include "core/exec.h"

#include <elf.h>
#include <sys/wait.h>

#include "core/events.h"
#include "core/files.h"
#include "core/hash_cache.h"
#include "core/labels.h"
#include "core/names.h"
#include "core/output.h"
#include "core/paths.h"
#include "core/proc.h"
#include "core/shapes.h"
#include "core/spec.h"

/* From the caller's memory: what it asked for, which is all there is if the exec fails. */
struct words exec_asked_argv(const struct task *task)
{
    /* The collector gets no second look at a program's operands, so it takes all that exec does. */
    size_t most = (spec->collects ? 6 * 1024 : 256) * 1024;
    struct words words = {reallocate(NULL, most), 0};
    uint64_t list = task->call.args[task->call.number == SYS_execve ? 1 : 2], word;
    for (; words.size < most && task_read(task, list, &word, 8) == 8 && word; list += 8) {
        char *at = words.bytes + words.size;
        task_string(task, word, at, most - words.size);
        words.size += strlen(at) + 1;
    }
    return words;
}

static void event_cwd(struct task *task)
{
    static _Thread_local struct place cwd;
    place_of_fd(task, AT_FDCWD, &cwd);
    event_text("cwd", cwd.path);
    place_close(&cwd);
}

static void event_stdio(const struct task *task)
{
    event_list("stdio", 3);
    for (int fd = 0; fd < 3; fd++) {
        char link[32], name[PATH_MAX];
        snprintf(link, sizeof link, "%d/fd/%d", task->tid, fd);
        ssize_t length = readlinkat(proc_folder(), link, name, sizeof name);
        event_bytes(NULL, name, length > 0 ? length : 0);
    }
}

void exec_locate(struct task *task)
{
    const uint64_t *args = task->call.args;
    if (task->call.number == SYS_execve)
        locate(task, NO, 0, FOLLOWING, &task->act->place);
    else
        locate(task, 0, 1, FOLLOWING | (args[4] & AT_EMPTY_PATH ? EMPTY_IS_FD : 0),
               &task->act->place);
}

void exec_failed(struct task *task, long result)
{
    struct words argv = exec_asked_argv(task);
    act_event("exec", task, result);
    event_unsigned("parent", task->process->program);
    event_unsigned("ppid", task->process->ppid);
    event_outer(task->process->host_pid);
    event_text("exe", task->act->place.path);
    event_words("argv", argv);
    event_cwd(task);
    event_end();
    free(argv.bytes);
}

static bool hash_place(const struct place *place, char hex[65])
{
    *hex = 0;
    int fd = S_ISREG(place->facts.mode) ? reopen(place, O_RDONLY | O_NONBLOCK) : -1;
    bool hashed = fd >= 0 && hash_file(fd, hex);
    close(fd);
    return hashed;
}

/* The file that exec was given, by the name that the kernel left on the new stack. */
static void find_given_file(struct task *task, struct place *place)
{
    struct words vector = read_whole(task->tid, "auxv");
    char name[PATH_MAX] = "";
    for (uint64_t *pair = (void *)vector.bytes; (char *)(pair + 2) <= vector.bytes + vector.size;
         pair += 2)
        if (pair[0] == AT_EXECFN)
            task_string(task, pair[1], name, sizeof name);
    free(vector.bytes);
    place_find(task, AT_FDCWD, name, true, false, place);
}

/* A refused program is killed before its first instruction, and is recorded as a failed exec. */
void exec_done(struct task *task, const char *refused_by)
{
    static _Thread_local struct place exe, script;
    struct process *process = task->process;
    if (spec->all_syscalls && process->program) {
        task->call.args[task->call.number == SYS_execve ? 0 : 1] = 0; /* that memory is gone */
        record_syscall(task, &(long){0}, NULL);
    }
    output_close(process, false);

    place_of_handle(task_open(task, "exe", O_PATH), &exe);
    name_for_run(task, &exe);
    if (!*exe.path && task->act)
        strcpy(exe.path, task->act->place.path);
    find_given_file(task, &script);
    bool scripted = S_ISREG(script.facts.mode) && !same_file(script.facts.id, exe.facts.id);
    char exe_hash[65], script_hash[65];
    bool whole = hash_place(&exe, exe_hash);
    if (scripted && !hash_place(&script, script_hash))
        whole = false;
    struct words argv = read_whole(task->tid, "cmdline");

    uint32_t parent = process->program;
    if (!refused_by)
        process->program = number_new_program();
    event_begin("exec", process);
    if (refused_by) {
        event_unsigned("errno", EPERM);
        event_text("denied", refused_by);
    }
    event_flag("unresolved", !whole || exe.unresolved || !argv.size);
    event_unsigned("parent", parent);
    event_unsigned("ppid", process->ppid);
    event_outer(process->host_pid);
    event_text("exe", exe.path);
    event_text("sha256", exe_hash);
    if (scripted) {
        event_text("script", script.path);
        event_text("script_sha256", script_hash);
    }
    event_words("argv", argv);
    event_cwd(task);
    event_stdio(task);
    event_end();
    labels_record();
    free(argv.bytes);
    place_close(&exe);
    place_close(&script);
}

/* `status` is a wait status. */
void record_exit(struct process *process, int status)
{
    output_close(process, WIFEXITED(status));
    event_begin("exit", process);
    if (WIFSIGNALED(status))
        event_unsigned("signal", WTERMSIG(status));
    else
        event_unsigned("exit_code", WEXITSTATUS(status));
    event_end();
}
