/* What is known of each thread that is recorded: its numbers, and what the hooks of witness.h have
 * seen during its present syscall. */
#pragma once

#include "ebpf/programs/scope.h"

#define COPY_BYTES 256

struct thread {
    u32 kernels_tid; /* tells it from an earlier task at the same address */
    u32 tid, host_pid, pid;
    u32 marks;       /* for the syscall's record */
    u32 open_flags;  /* those that an open has proved to have */
    u32 copies;      /* how many paths the kernel has had copies of */
    u16 family, type, domain, port; /* of the address that it had a copy of; 0 if there was none */
    u32 address[4];
    u64 first_given; /* where the first copy was from, if the kernel says */
    char copy[2][COPY_BYTES];
};

struct {
    NUMBER(type, BPF_MAP_TYPE_HASH);
    NUMBER(max_entries, 65536);
    NUMBER(map_flags, BPF_F_NO_PREALLOC);
    NUMBER(key_size, 8);
    NUMBER(value_size, sizeof(struct thread));
} threads SEC(".maps");

static const struct thread UNKNOWN;

INLINE struct thread *thread_at(u64 task)
{
    return bpf_map_lookup_elem(&threads, &task);
}

/* Takes its numbers anew. */
GLOBAL int enrol(u64 task)
{
    struct settings *set = the_settings();
    u64 leader = (u64)READ((struct task_struct *)task, group_leader);
    u32 host_pid = number_of(leader, 0);
    bpf_map_delete_elem(&threads, &(u64){task});
    if (!set || !host_pid || (!set->everyone && !bpf_map_lookup_elem(&followed, &host_pid)))
        return 0;
    bpf_map_update_elem(&threads, &(u64){task}, &UNKNOWN, 0);
    struct thread *thread = thread_at(task);
    if (!thread) {
        count_lost();
        return 0;
    }
    thread->kernels_tid = READ((struct task_struct *)task, pid);
    thread->tid = number_of(task, 0);
    thread->host_pid = host_pid;
    thread->pid = number_of(leader, set->depth);
    return 0;
}

/* NULL unless it has been enrolled, as one is at its birth and at an exec. Ask in_cgroup first. */
INLINE struct thread *known_thread(void)
{
    struct thread *thread = thread_at(bpf_get_current_task());
    return thread && thread->kernels_tid == bpf_get_current_task_btf()->pid ? thread : 0;
}

/* NULL unless it is recorded. */
INLINE struct thread *this_thread(void)
{
    struct thread *thread = known_thread();
    if (thread)
        return thread;
    enrol(bpf_get_current_task());
    return thread_at(bpf_get_current_task());
}

INLINE void forget_syscall(struct thread *thread)
{
    thread->marks = thread->open_flags = thread->copies = thread->family = 0;
}
