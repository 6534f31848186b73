#include "ebpf/calls.h"

#include <arpa/inet.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/mount.h>

#include "core/endpoints.h"
#include "core/events.h"
#include "core/files.h"
#include "core/output.h"
#include "core/run.h"
#include "core/shapes.h"
#include "core/spec.h"
#include "ebpf/copies.h"
#include "ebpf/notes.h"
#include "ebpf/reached.h"
#include "ebpf/spots.h"
#include "ebpf/unix.h"
#include "ebpf/verdicts.h"

/* One act serves for all, since none outlasts its record or its notification. The caller takes it
 * from the task again. */
struct act *act_for(struct task *task)
{
    static struct act act;
    memset(&act, 0, offsetof(struct act, given) + 1);
    memset(&act.place, 0, offsetof(struct place, path) + 1);
    memset(&act.other, 0, offsetof(struct place, path) + 1);
    act.fd = act.socket = act.place.folder = act.place.handle = -1;
    act.kind = kind_of(&task->call);
    act.notified = true; /* so its places are final */
    return task->act = &act;
}

void record_call(const struct task *task, const long *result)
{
    const struct notes *notes = notes_find(task);
    record_syscall_with(task, result, NULL, notes ? notes->strings : (char *[6]){0});
}

static void take_files(struct task *task, const struct record *record, struct reading reading)
{
    struct act *act = task->act;
    const struct shape *shape = shape_of(record->number);
    file_arguments(task);
    const struct spot *opened = act->kind == OPEN ? reached_spot(task, record, 0) : NULL;
    const struct spot *spot = opened ?: spot_next(&reading);
    spot_place(task, spot, &act->place);
    if (act->kind == OPEN && record->result >= 0 && act->place.unresolved && !opened)
        strcpy(act->place.path, spot_text(spot_next(&reading)));
    if (record->number == SYS_openat2)
        act->flags = record->args[5];
    if (shape->other_path != NO || record->number == SYS_mount) {
        const struct spot *other = spot_next(&reading);
        if (record->number != SYS_mount || act->flags & (MS_BIND | MS_MOVE))
            spot_place(task, other, &act->other);
    }
    if (shape->text != NO) {
        const struct spot *text = spot_next(&reading);
        snprintf(act->given, sizeof act->given, "%s", spot_text(text));
        act->other.unresolved |= act->kind == SYMLINK && text->marks & STOPPED_SHORT;
    }
    if (record->number == SYS_mount)
        snprintf(act->filesystem, sizeof act->filesystem, "%s", spot_text(spot_next(&reading)));
    if (record->result >= 0)
        reached_correct(task, record, spot);
    act->existed = !(record->marks & CREATED);
    file_finish(task, record->result);
    if (run->enforcing && act->kind == OPEN && record->result >= 0 && S_ISREG(spot->mode))
        verdicts_note_read(task, act->place.path);

    /* Its own output, opened again by a name such as /dev/stdout, may be written to unseen. */
    bool harmless = S_ISCHR(spot->mode) && strcmp(act->place.path, "/dev/null") == 0;
    for (int fd = 1; fd <= 2 && !harmless && !spec->lite; fd++)
        if (record->marks & REOPENED_1 * fd && record->result != fd)
            output_aliased(task, fd);
}

static void take_socket(struct task *task, long result, struct reading reading)
{
    struct act *act = task->act;
    struct endpoint *endpoint = &act->endpoint;
    const struct ends *ends = (const struct ends *)reading.at;
    reading.at += sizeof *ends;
    endpoint->length = ends->length;
    endpoint->domain = ends->domain;
    endpoint->type = ends->type;
    endpoint->socket.inode = ends->inode;
    memcpy(&endpoint->address, ends->address, sizeof ends->address);
    int family = endpoint->address.ss_family;
    bool inet = ends->domain == AF_INET || ends->domain == AF_INET6;
    if (ends->domain == AF_UNIX) {
        const struct spot *spot = ends->address[2] ? spot_next(&reading) : NULL;
        if (spot)
            spot_place(task, spot, &act->place);
        else
            name_abstract(endpoint, &act->place);
        if (act->kind == BIND && !result)
            unix_bound(endpoint, spot);
    }
    if (act->kind == CONNECT && inet && RESTARTS(result) && ends->local_port)
        result = -EINPROGRESS; /* a signal ends the wait, and not the connection */
    if (RESTARTS(result) || (act->kind == CONNECT && (result == -EALREADY || result == -EISCONN)) ||
        (act->kind == CONNECT && ends->length && family == AF_UNSPEC) ||
        (act->kind == SEND && ((family != AF_INET && family != AF_INET6 && family != AF_UNIX) ||
                               socket_repeats(task, result))))
        return;
    socket_record(task, result, inet ? ntohs(ends->local_port) : 0);
}

static void record_failed_exec(struct task *task, long result, struct reading reading)
{
    spot_place(task, spot_next(&reading), &task->act->place);
    act_event("exec", task, result);
    event_unsigned("parent", task->process->program);
    event_unsigned("ppid", task->process->ppid);
    event_text("exe", task->act->place.path);
    event_words("argv", notes_of(task)->words);
    event_place("cwd", task, spot_next(&reading));
    event_end();
}

static void take_act(struct task *task, const struct record *record, struct reading reading)
{
    const uint64_t *args = record->args;
    enum kind kind = task->act->kind;
    bool more = reading.at < reading.end;
    if (kind >= CONNECT && more)
        take_socket(task, record->result, reading);
    else if (RESTARTS(record->result))
        return;
    else if (kind >= OPEN && kind <= MOUNT && (more || record->marks & REACHED_1))
        take_files(task, record, reading);
    else if (kind == EXEC && more)
        record_failed_exec(task, record->result, reading);
    else if (spec->lite)
        return;
    else if (kind == COPY)
        copy_finish(task, record->result);
    else if (kind == DUPLICATE && record->result >= 0)
        output_duplicate(task);
    else if (record->number == SYS_mmap && args[3] & MAP_SHARED && !(args[3] & MAP_ANONYMOUS))
        output_aliased(task, args[4]);
    else if (record->number == SYS_ioctl && !record->result &&
             ((uint32_t)args[1] == FICLONE || (uint32_t)args[1] == FICLONERANGE))
        output_aliased(task, args[0]);
}

void take_call(struct task *task, const struct record *record, struct reading reading)
{
    struct act *act = act_for(task);
    const struct notes *notes = notes_find(task);
    bool answered = notes && notes->answered == record->number;
    const struct process *process = task->process;
    bool started = process->program || !(process->host_pid == run->command || process->is_guest);
    act->denied = task->refused_by;
    /* A refusal by the filter was recorded as a syscall then, and a successful exec with its event. */
    if (spec->all_syscalls && started && !(record->marks & FURTHER) &&
        !(answered && act->kind < CONNECT) && !(act->kind == EXEC && record->result >= 0))
        record_call(task, &record->result);
    if (!answered && (started || act->kind == EXEC))
        take_act(task, record, reading);
    task->act = NULL;
    task->refused_by = NULL;
    notes_drop(task);
}
