#include "ebpf/notices.h"

#include <linux/seccomp.h>
#include <sys/ioctl.h>

#include "core/exec.h"
#include "core/listener.h"
#include "core/proc.h"
#include "core/refusals.h"
#include "core/run.h"
#include "ebpf/calls.h"
#include "ebpf/copies.h"
#include "ebpf/hashes.h"
#include "ebpf/listings.h"
#include "ebpf/notes.h"
#include "ebpf/processes.h"
#include "ebpf/unix.h"
#include "ebpf/verdicts.h"

/* A program in memory has no mount to watch, and no name to find it by later. */
static enum course exec_ahead(struct task *task)
{
    static struct place place;
    if (task->call.number != SYS_execveat)
        return PASS;
    place_of_handle(task_path_fd(task, task->call.args[0]), &place);
    int fd = S_ISREG(place.facts.mode) ? reopen(&place, O_RDONLY | O_NONBLOCK) : -1;
    hash_ahead(fd);
    close(fd);
    place_close(&place);
    return PASS;
}

void notice_decide(struct task *task)
{
    enum kind kind = kind_of(&task->call);
    enum course course;
    long result = 0;
    notes_drop(task);
    if (kind == COPY) {
        course = copy_begin(task);
    } else if (kind == EXEC) {
        course = exec_ahead(task);
        if (run->enforcing) {
            tasks_status_changed(); /* its root may have changed unseen */
            struct act *act = act_for(task);
            exec_locate(task);
            if (!act->place.error)
                verdicts_note_exec(task, &act->place);
            place_close(&act->place);
            task->act = NULL;
        }
    } else if (kind == RENAME) {
        course = PASS;
        tasks_status_changed(); /* as above */
        act_for(task);
        listings_make(task);
        task->act = NULL;
    } else if (kind >= CONNECT) {
        struct act *act = act_for(task);
        course = unix_begin(task);
        result = act->result;
        task->act = NULL;
    } else {
        act_new(task, true);
        course = refuse_if_forbidden(task);
        result = task->act->result;
        act_drop(task);
    }
    if (course == WAIT)
        return;
    if (course == ANSWER)
        notes_of(task)->answered = task->call.foreign ? -1 : task->call.number;
    struct seccomp_notif_resp response = {.id = task->notification};
    if (course != ANSWER)
        response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
    else if (result < 0)
        response.error = result;
    else
        response.val = result;
    listener_control(SECCOMP_IOCTL_NOTIF_SEND, &response);
}

void notice_serve(void)
{
    struct seccomp_notif request = {0};
    if (listener_control(SECCOMP_IOCTL_NOTIF_RECV, &request))
        return;
    ring_drain(); /* the one that woke us may have been withdrawn, and this one come since */
    struct task *task = task_find(request.pid);
    if (!task) { /* its birth was lost */
        pid_t host_pid = task_status_number(request.pid, "\nTgid:") ?: (pid_t)request.pid;
        if (!task_find(host_pid))
            process_adopt(host_pid, NULL);
        if (!(task = thread_of(request.pid, host_pid)))
            task = process_adopt(request.pid, NULL);
    }
    task->notification = request.id;
    task->call = (struct call){.number = request.data.nr,
                               .foreign = request.data.arch != OUR_ARCH ||
                                          request.data.nr >= 0x40000000};
    memcpy(task->call.args, request.data.args, sizeof task->call.args);
    notice_decide(task);
}
