/* Which tasks a program looks at, and the way out for what it sees. An object that includes this
 * file can share these five maps with the sensor's. */
#pragma once

#include "ebpf/programs/kernel.h"
#include "ebpf/programs/records.h"

struct {
    NUMBER(type, BPF_MAP_TYPE_CGROUP_ARRAY);
    NUMBER(max_entries, 1);
    NUMBER(key_size, 4);
    NUMBER(value_size, 4);
} cgroup SEC(".maps");

/* The uid for whom the helper loaded us. That user can write `settings` and `followed`, so nothing
 * in those may decide whose acts are seen, or where in the kernel is read. */
struct {
    NUMBER(type, BPF_MAP_TYPE_ARRAY);
    NUMBER(max_entries, 1);
    NUMBER(key_size, 4);
    NUMBER(value_size, 4);
} caller SEC(".maps");

struct {
    NUMBER(type, BPF_MAP_TYPE_ARRAY);
    NUMBER(max_entries, 1);
    NUMBER(map_flags, BPF_F_MMAPABLE);
    NUMBER(key_size, 4);
    NUMBER(value_size, sizeof(struct settings));
} settings SEC(".maps");

/* The processes that are recorded, by host_pid. The cgroup also holds what makes the sandbox. */
struct {
    NUMBER(type, BPF_MAP_TYPE_HASH);
    NUMBER(max_entries, 32768);
    NUMBER(map_flags, BPF_F_NO_PREALLOC);
    NUMBER(key_size, 4);
    NUMBER(value_size, 4);
} followed SEC(".maps");

struct {
    NUMBER(type, BPF_MAP_TYPE_RINGBUF);
    NUMBER(max_entries, 8 << 20);
} ring SEC(".maps");

#define WAKE_SHIFT 19 /* the collector looks by the clock, and when another 512 KiB have come */

INLINE u32 callers_uid(void)
{
    const u32 *uid = bpf_map_lookup_elem(&caller, &(u32){0});
    return uid ? *uid : ~0u;
}

/* The first test of every program. Root may see any task there. An ordinary user sees only their
 * own, which can gain no privilege. */
INLINE bool in_cgroup(void)
{
    if (bpf_current_task_under_cgroup(&cgroup, 0) != 1)
        return false;
    u32 uid = callers_uid();
    const struct task_struct *task = bpf_get_current_task_btf();
    return !uid || (task->atomic_flags & 1 /* no_new_privs */ && task->real_cred->uid.val == uid &&
                    task->real_cred->euid.val == uid);
}

INLINE struct settings *the_settings(void)
{
    return bpf_map_lookup_elem(&settings, &(u32){0});
}

INLINE struct upid *upid_at(struct pid *pid, u32 level)
{
    return (struct upid *)((char *)pid + OFFSET(struct pid, numbers) + 16 * (u64)level);
}

static long seek_level(u32 level, u64 *pid)
{
    struct settings *set = the_settings();
    if (!set || READ(READ(upid_at((struct pid *)*pid, level), ns), ns.inum) != set->pid_namespace)
        return 0;
    set->level = level + 1;
    return 1;
}

/* A thread's number `depth` pid namespaces below the recorder's, or in its own if that is higher.
 * 0 if the recorder can't see it. */
GLOBAL u32 number_of(u64 task, u32 depth)
{
    struct settings *set = the_settings();
    struct pid *pid = READ((struct task_struct *)task, thread_pid);
    u32 own = READ(pid, level);
    if (!set)
        return 0;
    if (!set->level)
        bpf_loop(own + 1, seek_level, &(u64){(u64)pid}, 0);
    u32 ours = set->level - 1;
    if (ours > own)
        return 0;
    return READ(upid_at(pid, ours + depth < own ? ours + depth : own), nr);
}

INLINE u32 host_pid_of(struct task_struct *task)
{
    return number_of((u64)READ(task, group_leader), 0);
}

/* The current process's host_pid if it is recorded, or else 0. */
INLINE u32 is_followed(const struct settings *set)
{
    u32 host_pid = host_pid_of(current_task());
    return set->everyone || bpf_map_lookup_elem(&followed, &host_pid) ? host_pid : 0;
}

/* Says who acts, and when. */
GLOBAL int record_begin(struct record *record, u32 type, u32 host_pid)
{
    struct settings *set = the_settings();
    struct task_struct *task = current_task();
    if (!record || !set)
        return 0;
    record->type = type;
    record->marks = 0;
    record->tid = number_of((u64)task, 0);
    record->host_pid = host_pid;
    record->pid = number_of((u64)READ(task, group_leader), set->depth);
    record->host_ppid = 0;
    record->time_ns = bpf_ktime_get_ns();
    return 0;
}

INLINE void count_lost(void)
{
    struct settings *set = the_settings();
    if (set)
        __sync_fetch_and_add(&set->lost, 1);
}

INLINE bool try_submit(void *record, u64 size, bool urgent)
{
    u64 waiting = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);
    bool wake = urgent || (waiting ^ (waiting + size + 16)) >> WAKE_SHIFT;
    return !bpf_ringbuf_output(&ring, record, size, wake ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

/* A record for which there is no room is counted. */
INLINE void submit(void *record, u64 size, bool urgent)
{
    if (!try_submit(record, size, urgent))
        count_lost();
}
