#include "ebpf/verdicts.h"

#include <arpa/inet.h>
#include <linux/bpf.h>

#include "core/events.h"
#include "core/exec.h"
#include "core/spec.h"
#include "core/table.h"
#include "ebpf/programs/policy_records.h"
#include "ebpf/spots.h"
#include "policy/enforcer.h"

/* A hook comes before its act's record, but labels are told after it, as the new program's. */
static struct table relabelled;

void verdicts_note_exec(struct task *task, struct place *place)
{
    static struct note note;
    const char *const *names;
    size_t proven, at = 0;
    if (place->handle < 0 && (place->handle = reopen(place, O_PATH)) < 0)
        return; /* the exec is about to fail, or else the hook refuses it for want of a note */
    struct guard_file file = {place->path, *place->asked ? place->asked : NULL, place->handle};
    struct words argv = exec_asked_argv(task);
    note.count = guard_names(enforce_guard(), task->process->host_pid, &file, argv.bytes, argv.size,
                             &names, &proven);
    note.proven = proven;
    facts_of(place->handle, "", &place->facts);
    note.inode = place->facts.id.inode;
    note.arguments = task->call.args[task->call.number == SYS_execveat ? 2 : 1];
    for (size_t n = 0; n < note.count; n++) {
        size_t size = strlen(names[n]);
        if (size > sizeof note.text - at)
            return free(argv.bytes);
        note.names[n] = (struct span){at, size};
        memcpy(note.text + at, names[n], size);
        at += size;
    }
    free(argv.bytes);
    union bpf_attr request = {0};
    uint64_t thread = task->tid;
    request.map_fd = spec->notes;
    request.key = (uint64_t)&thread;
    request.value = (uint64_t)&note;
    syscall(SYS_bpf, BPF_MAP_UPDATE_ELEM, &request, sizeof request);
}

void verdicts_note_read(const struct task *task, const char *path)
{
    static struct place place;
    if (!guard_minds_copies(enforce_guard(), path))
        return;
    find_as(task, path, &place);
    int fd = place.error ? -1 : reopen(&place, O_PATH);
    guard_learn(enforce_guard(), &(struct guard_file){path, NULL, fd});
    close(fd);
    place_close(&place);
}

/* We are about to send a datagram in the task's place, where no hook will see whose it is. */
bool verdicts_may_relay(const struct task *task)
{
    union bpf_attr request = {0};
    request.test.prog_fd = spec->relayed;
    request.test.ctx_in = (uint64_t)&task->process->host_pid;
    request.test.ctx_size_in = sizeof(pid_t);
    return spec->relayed < 0 ||
           (!syscall(SYS_bpf, BPF_PROG_TEST_RUN, &request, sizeof request) && !request.test.retval);
}

static void take_verdict(struct task *task, const struct record *record, struct reading reading)
{
    static const uint8_t mapped[12] = {[10] = 0xff, [11] = 0xff};
    static char target[PATH_MAX + 1];
    struct ruling ruling = {EFFECT_BLOCK, "unjudgeable", NULL, NULL, 0};
    if (record->number >= 0)
        ruling = guard_clause(enforce_guard(), record->number);
    else if (record->number == OUT_OF_ROOM)
        ruling.rule = "out-of-room", ruling.operation = "open";
    else if (record->number == UNREADABLE_PROGRAM)
        ruling.rule = "unreadable-program", ruling.operation = "exec";
    int size = reading.end - reading.at, used = 0;
    if (size && *reading.at == ':') { /* an endpoint with no name */
        char number[INET6_ADDRSTRLEN];
        const char *address = (const char *)(record->args + 1);
        bool four = !memcmp(address, mapped, sizeof mapped);
        inet_ntop(four ? AF_INET : AF_INET6, address + 12 * four, number, sizeof number);
        used = sprintf(target, four ? "%s" : "[%s]", number);
    }
    snprintf(target + used, sizeof target - used, "%.*s", size, reading.at);
    ruling.target = target;
    if (ruling.operation)
        enforce_record_verdict(task, &ruling);
    if (ruling.effect >= EFFECT_BLOCK && record->marks & OF_ACT)
        task->refused_by = ruling.rule;
}

static void tell_labels(const struct process *process)
{
    struct identity key = {0, process->host_pid};
    const uint64_t *labels = table_find(&relabelled, key);
    if (!labels)
        return;
    event_begin("labels", process);
    event_unsigned("bits", *labels);
    event_end();
    table_remove(&relabelled, key);
}

/* Returns whether the record was ours. */
bool verdicts_before(struct task *task, const struct record *record, struct reading reading)
{
    pid_t pid = record->host_pid;
    if (record->type == RECORD_VERDICT) {
        take_verdict(task, record, reading);
    } else if (record->type == RECORD_LABELS) {
        tell_labels(task->process);
        *(uint64_t *)table_add(&relabelled, (struct identity){0, pid}, 8) = record->args[0];
        if (!(record->marks & OF_ACT))
            tell_labels(task->process);
    } else if (record->type == RECORD_DEATH && record->marks & LAST_THREAD) {
        tell_labels(task->process);
        guard_exited(enforce_guard(), pid, 0);
    } else if (record->type == RECORD_EXEC) {
        guard_started(enforce_guard(), pid);
    } else if (record->type == RECORD_CALL && record->result != -EPERM) {
        task->refused_by = NULL; /* it was of a call that has no record */
    }
    return record->type >= RECORD_POLICY;
}

void verdicts_after(const struct task *task)
{
    tell_labels(task->process);
}
