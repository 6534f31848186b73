/* The eBPF sensor: records births, programs, deaths and the ends of syscalls in one cgroup, and
 * steers its TCP to the gateway. native/ebpf turns the records into events. */
#include "ebpf/programs/arguments.h"
#include "ebpf/programs/connections.h"
#include "ebpf/programs/witness.h"

/* Syscalls */

GLOBAL int send_strings(struct draft *d, u32 strings)
{
    if (!d)
        return 0;
    s32 number = d->record.number;
    d->record.type = RECORD_STRING;
    for (u32 i = 0; i < 6; i++) {
        long size = strings >> i & 1 ? bpf_probe_read_user_str(d->body, PATH_MAX,
                                                               (void *)argument(d, i, 0)) : 0;
        d->record.number = i;
        d->used = size;
        if (size > 0)
            send(d, false);
    }
    d->used = 0;
    d->record.type = RECORD_CALL;
    d->record.number = number;
    return 0;
}

/* Returns whether a RECORD_CALL is still to be sent. */
INLINE int carry_out(struct draft *d, const struct plan *plan, struct thread *thread)
{
    struct settings *set = the_settings();
    if (!d || !plan || !set || !thread)
        return 0;
    struct draft *context = d;
    u64 *args = d->record.args;
    s64 result = d->record.result;
    u32 flags = argument(d, plan->flags, 0), how = 0;
    u32 paths = paths_of(d->record.number);
    if (paths && thread->copies == paths && proves_copies(result, paths))
        use_copies(d, thread, plan);
    if (result >= 0)
        d->record.marks |= thread->marks;
    switch (plan->what) {
    case ON_OPEN_HOW:
        how = user_word(args[2] + 16) & 0x10 /* RESOLVE_IN_ROOT */ ? IN_ROOT : 0;
        flags = user_word(args[2]);
        if (d->record.marks & REACHED_1)
            flags &= ~(3 /* O_ACCMODE */ | 010000000 /* O_PATH */);
        args[5] = flags |= thread->open_flags;
        /* fall through */
    case ON_OPEN:
        if (set->lite && !(flags & set->open_writes) && (plan->flags >= 0 || plan->what != ON_OPEN) &&
            result != -1 /* EPERM: a rule may have refused it */)
            return 0;
        if (d->record.marks & REACHED_1)
            return 1;
        if (result >= 0)
            add_opened(d, argument(d, plan->ways[0].path, 0));
        else
            add_way(d, &plan->ways[0], flags, how);
        return 1;
    case ON_FILES:
        add_way(d, &plan->ways[0], flags, 0);
        add_way(d, &plan->ways[1], flags, 0);
        if (plan->texts & 1) {
            u64 text = path_at(d, 0, &how);
            add_text(d, text, how);
        }
        if (plan->texts & 4)
            add_text(d, args[2], 0);
        return 1;
    case ON_EXEC:
        if (result >= 0)
            return 0;
        d->record.type = RECORD_WORDS;
        d->list = argument(d, plan->ways[0].path + 1, 0);
        d->x = 0;
        bpf_loop(65536, copy_word, &context, 0);
        d->record.type = RECORD_CALL;
        d->record.result = result;
        add_way(d, &plan->ways[0], flags, 0);
        add_fd(d, AT_FDCWD);
        return 1;
    case ON_BUFFER:
    case ON_VECTOR:
        if (result > 0)
            send_output(d, args[1], plan->what == ON_VECTOR ? args[2] : 0, result);
        return 0;
    case ON_CONNECT:
    case ON_BIND:
    case ON_LISTEN:
        send_ends(d, args[1], args[2], plan->what);
        d->record.marks |= FURTHER;
        return 0;
    case ON_SENDTO:
        if (result > 0 && is_output(args[0]) && !set->lite)
            send_output(d, args[1], 0, result);
        if (args[4] && (u32)args[5]) {
            send_ends(d, args[4], args[5], ON_SENDTO);
            d->record.marks |= FURTHER;
        }
        return 0;
    case ON_SENDMSG:
        send_message(d, args[1], result, thread->family);
        return 0;
    case ON_SENDMMSG:
        thread->family = 0; /* which was only the last message's */
        bpf_loop(result > 0 ? result : 1, send_next_message, &context, 0);
        return 0;
    }
    return plan->what == BARE;
}

INLINE void record_call(const struct plan *plan, u64 number, const u64 args[6], s64 result, bool counts)
{
    struct settings *set = the_settings();
    struct thread *thread = set ? this_thread() : 0;
    struct draft *d = thread ? begin(FOR_CALLS, RECORD_CALL, thread) : 0;
    if (!d)
        return;
    d->record.number = number;
    d->record.result = result;
    __builtin_memcpy(d->record.args, args, sizeof d->record.args);
    if (set->all_syscalls)
        send_strings(d, plan->strings);
    if ((counts && carry_out(d, plan, thread)) || (set->all_syscalls && !(d->record.marks & FURTHER)))
        send(d, false);
    forget_syscall(thread);
}

#define POST 0x2f2054534f50 /* "POST /" */

/* A container belongs to whoever asked its engine for it. */
GLOBAL int send_request(u64 text, u64 size)
{
    struct thread *thread = this_thread();
    struct draft *d = thread ? begin(FOR_CALLS, RECORD_REQUEST, thread) : 0;
    if (!d || bpf_probe_read_user(d->body, size &= 0xff, (void *)text))
        return 0;
    d->used = size;
    return send(d, false);
}

/* Every syscall on the machine ends here, so what is not ours must leave at once. */
SEC("tp_btf/sys_exit")
int on_call(u64 *context)
{
    if (!in_cgroup())
        return 0;
    const struct pt_regs *registers = (void *)context[0];
    struct settings *set = the_settings();
    u64 number = call_number(registers), args[6];
    if (!set || number >= PLANS)
        return 0;
    const struct plan *plan = plan_of(set, number);
    bool has_copies = paths_of(number); /* which must not outlast the call */
    if (!plan->what && !set->all_syscalls && !has_copies)
        return 0;
    take_arguments(args, registers);
    if (set->machine_gateway && (plan->what == ON_BUFFER || plan->what == ON_SENDTO) &&
        (s64)context[1] > 16 && user_word(args[1]) << 16 >> 16 == POST)
        UNINTERRUPTED(send_request(args[1], context[1] < 0xff ? context[1] : 0xff));
    u32 outputs = is_output(args[0]) | is_output(args[1]) << 1 | is_output(args[2]) << 2 |
                  is_output(args[4]) << 4;
    OPAQUE(outputs);
    bool counts = !plan->outputs || plan->outputs & outputs;
    if ((!counts && !set->all_syscalls && !has_copies) || is_foreign())
        return 0;
    return UNINTERRUPTED(record_call(plan, number, args, context[1], counts));
}

/* Processes */

SEC("tp_btf/sched_process_fork")
int on_birth(u64 *context)
{
    if (!in_cgroup())
        return 0;
    struct settings *set = the_settings();
    struct thread *thread = set ? this_thread() : 0;
    struct draft *d = thread ? begin(FOR_BIRTHS, RECORD_BIRTH, thread) : 0;
    if (!d)
        return 0;
    struct task_struct *child = (void *)word_at(&context[1]);
    u64 leader = (u64)READ(child, group_leader);
    struct birth *birth = (struct birth *)d->body;
    birth->tid = number_of((u64)child, 0);
    birth->host_pid = number_of(leader, 0);
    birth->pid = number_of(leader, set->depth);
    birth->inner_pid = number_of(leader, 64);
    if (birth->tid == birth->host_pid && bpf_map_update_elem(&followed, &birth->tid, &birth->tid, 0))
        count_lost();
    enrol((u64)child);
    take_current_call(&d->record);
    d->used = sizeof *birth;
    return send(d, false);
}

/* The new program has not begun and has no other thread, so argv is still the kernel's copy. */
SEC("tp_btf/sched_process_exec")
int on_exec(u64 *context)
{
    if (!in_cgroup())
        return 0;
    struct settings *set = the_settings();
    struct thread *thread = set ? this_thread() : 0;
    struct draft *d = thread ? begin(FOR_EXECS, RECORD_WORDS, thread) : 0;
    if (!d)
        return 0;
    struct linux_binprm *program = (void *)word_at(&context[2]);
    struct mm_struct *memory = READ(current_task(), mm);
    u64 from = READ(memory, arg_start), end = READ(memory, arg_end);
    for (u32 i = 0; i < 8 && from < end; i++, from += HEAD_BYTES) /* the kernel allows 6 MiB */
        copy_bytes(d, from, end - from < HEAD_BYTES ? end - from : HEAD_BYTES);

    d->record.type = RECORD_EXEC;
    d->record.result = 0;
    d->record.host_ppid = host_pid_of(READ(current_task(), real_parent));
    take_current_call(&d->record);
    go_to(d, &READ(memory, exe_file)->f_path);
    add_here(d);
    if (READ(program, filename) != READ(program, interp)) {
        d->record.marks |= SCRIPTED;
        add_path(d, AT_FDCWD, (u64)READ(program, filename), IN_KERNEL | FOLLOW_LAST);
    }
    add_fd(d, AT_FDCWD);
    for (int fd = 0; fd < 3; fd++)
        add_fd(d, fd);
    /* A file that nobody has hashed yet should be, before it can change. */
    return send(d, set->hashes_late || ((struct spot *)d->body)->within);
}

SEC("tp_btf/sched_process_exit")
int on_death(u64 *context)
{
    if (!in_cgroup())
        return 0;
    struct thread *thread = this_thread();
    struct draft *d = thread ? begin(FOR_DEATHS, RECORD_DEATH, thread) : 0;
    if (!d)
        return 0;
    bpf_map_delete_elem(&threads, &(u64){bpf_get_current_task()});
    struct signal_struct *group = READ(current_task(), signal);
    take_current_call(&d->record);
    d->record.result = READ(group, group_exit_code);
    if (!READ(group, live.counter)) {
        d->record.marks |= LAST_THREAD;
        bpf_map_delete_elem(&followed, &d->record.host_pid);
    }
    return send(d, false);
}
