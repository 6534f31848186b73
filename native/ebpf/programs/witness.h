/* Sees the kernel's own copies of a syscall's arguments, and the files that it has really reached.
 * By the time that the syscall ends, another thread may have changed its memory, its descriptors,
 * its folder, or a link on its way. */
#pragma once

#include "ebpf/programs/arguments.h"

#pragma clang attribute push(CORE, apply_to = record)
struct filename { const char *name, *uptr; char iname[0]; }; /* without uptr since Linux 7.0 */
struct kmem_cache { unsigned int object_size; };
struct dentry___alias { struct hlist_node d_alias; };
struct dentry___union { union { struct hlist_node d_alias; } d_u; };
#pragma clang attribute pop
enum fsnotify_data_type { FSNOTIFY_EVENT_PATH, FSNOTIFY_EVENT_INODE, FSNOTIFY_EVENT_DENTRY };
#define DATA_IS(name) __builtin_preserve_enum_value(*(__typeof__(enum fsnotify_data_type) *)name, 1)

/* PLANS for one that has no plan. */
INLINE u64 current_call(void)
{
    u64 number = call_number((void *)bpf_task_pt_regs(bpf_get_current_task_btf()));
    return number < PLANS && !is_foreign() ? number : PLANS;
}

INLINE const struct plan *plan_of(const struct settings *set, u64 number)
{
    OPAQUE(number);
    return &set->plans[number % PLANS];
}

/* Paths */

/* How many paths a syscall copies. The caller's plans must have no say in this: a copy that failed
 * is freed too, with another's path still in it, and only these calls are sure to fail then. */
static const u8 PATHS[PLANS] = {
    [437] = 1, [452] = 1, /* openat2, fchmodat2 */
#ifdef __TARGET_x86_64
    [2] = 1, [85] = 1, [257] = 1,                       /* open, creat, openat */
    [76] = 1, [90] = 1, [268] = 1,                      /* truncate, chmod, fchmodat */
    [83] = 1, [258] = 1, [133] = 1, [259] = 1,          /* mkdir and mknod */
    [84] = 1, [87] = 1, [263] = 1,                      /* rmdir and unlink */
    [82] = 2, [264] = 2, [316] = 2,                     /* rename */
    [86] = 2, [265] = 2, [88] = 2, [266] = 2,           /* link and symlink */
#else
    [56] = 1, [45] = 1, [53] = 1, [34] = 1, [33] = 1, [35] = 1, /* in the same order */
    [38] = 2, [276] = 2, [37] = 2, [36] = 2,
#endif
};

INLINE u32 paths_of(u64 number)
{
    u64 index = number;
    OPAQUE(index);
    return number < PLANS ? PATHS[index % PLANS] : 0;
}

/* Whether this result shows that each path was copied whole: it is of a search for the last. */
INLINE bool proves_copies(s64 result, u32 paths)
{
    /* ENOENT, EACCES, EEXIST, ENOTDIR, EISDIR, EROFS, ENOTEMPTY and ELOOP */
    const u64 of_searches = 1 << 2 | 1 << 13 | 1 << 17 | 3 << 20 | 1 << 30 | 3ull << 39;
    return result >= 0 || (paths == 1 && result > -64 && of_searches >> -result & 1);
}

/* A syscall frees its struct filename last of all, and a short path lies within that. */
SEC("?tp_btf/kmem_cache_free")
int on_name_freed(u64 *context)
{
    if (!in_cgroup())
        return 0;
    u32 paths = paths_of(current_call());
    if (!paths)
        return 0;
    u32 size = ((struct kmem_cache *)context[2])->object_size;
    if (size != PATH_MAX && size != __builtin_preserve_type_info(*(struct filename *)0, 1))
        return 0;
    struct filename *name = (void *)word_at(&context[1]);
    const char *text = READ(name, name);
    struct thread *thread = text == (char *)name + OFFSET(struct filename, iname) ? known_thread() : 0;
    if (!thread || (paths == 1 && thread->marks & REACHED_1))
        return 0;
    if (!thread->copies && HAS(struct filename, uptr))
        thread->first_given = (u64)READ(name, uptr);
    char *into = thread->copies ? thread->copy[1] : thread->copy[0];
    long length = bpf_probe_read_kernel_str(into, COPY_BYTES, text);
    thread->copies += length > 0 && length < COPY_BYTES ? 1 : 3;
    return 0;
}

static long compare_byte(u32 turn, struct draft **context)
{
    struct draft *d = *context;
    char ours = d->name[turn & (COPY_BYTES - 1)];
    d->reached = ours == (char)word_at((char *)d->from + turn);
    return !d->reached || !ours;
}

/* Has the record's paths read from the kernel's copies, if it is sure which is which. */
GLOBAL int use_copies(struct draft *d, struct thread *thread, const struct plan *plan)
{
    if (!d || !thread || !plan)
        return 0;
    struct draft *context = d;
    const char *start = thread->copy[0];
    u64 first = word_at(&start), second = first + COPY_BYTES;
    u64 given = argument(d, plan->first_copy, 0);
    if (thread->copies == 2 && !(HAS(struct filename, uptr) && thread->first_given == given)) {
        second = first, first += COPY_BYTES; /* the later argument was freed first */
        /* Unless auditing has kept them, and freed them the other way round. */
        d->from = second;
        d->reached = 0;
        if (!HAS(struct filename, uptr) && bpf_probe_read_user_str(d->name, COPY_BYTES, (void *)given) > 0)
            bpf_loop(COPY_BYTES, compare_byte, &context, 0);
        if (d->reached)
            return 0;
    }
    d->copies[0] = first;
    d->copies[1] = second;
    d->first_copy = plan->first_copy;
    d->record.marks |= COPIED;
    return 0;
}

/* Files */

INLINE u64 dentry_of(struct hlist_node *alias)
{
    u64 offset = HAS(struct dentry___alias, d_alias) ? OFFSET(struct dentry___alias, d_alias)
                                                     : OFFSET(struct dentry___union, d_u);
    return alias ? (u64)alias - offset : 0;
}

/* Returns its mark, or 0 if the ring is full. That is no loss yet: the syscall's record may fit. */
GLOBAL int offer(struct draft *d, u32 which)
{
    u64 size = d ? d->used : ~0ull;
    if (!d || size > sizeof d->body)
        return 0;
    d->record.number = which;
    d->used = 0;
    return try_submit(&d->record, sizeof d->record + size, false) ? REACHED_1 << which : 0;
}

/* Sends a place by its name within its filesystem. `name` is of an entry in it, or 0. */
GLOBAL int send_reached(struct draft *d, u64 dentry, u64 name, u32 which)
{
    if (!d || !dentry)
        return 0;
    d->dentry = dentry;
    d->mount = d->at = d->end = d->marks = 0;
    if (name)
        take_text(d, name, IN_KERNEL);
    add_spot(d);
    return offer(d, which);
}

/* fsnotify is told of each act once it has happened, while its folder is still locked, and before
 * an opened file gets its descriptor. The helper's marks see to it that fsnotify is called. */
INLINE int notice(u64 *context)
{
    struct settings *set = the_settings();
    u64 number = current_call();
    const struct plan *plan = set && number < PLANS ? plan_of(set, number) : 0;
    u32 mask = plan ? context[0] & plan->notices : 0;
    struct thread *thread = mask ? known_thread() : 0;
    struct draft *d = thread ? begin(FOR_NOTICES, RECORD_REACHED, thread) : 0;
    if (!d)
        return 0;
    u64 data = word_at(&context[1]);
    int type = context[2];
    if (mask & FS_OPEN && type == DATA_IS(FSNOTIFY_EVENT_PATH)) {
        struct file *file = CONTAINER(data, struct file, f_path);
        u32 marks = marks_of_opened((u64)file, -1);
        thread->open_flags |= (READ(file, f_flags) & 3) | (marks & CREATED ? 0100 /* O_CREAT */ : 0);
        if (set->lite && !thread->open_flags)
            return 0;
        go_to(d, (struct path *)data);
        add_here(d);
        thread->marks = !(d->marks & NAMELESS) && offer(d, 0) ? marks | REACHED_1 : 0;
    } else if (mask & FS_MODIFY && plan->what == ON_OPEN_HOW) {
        thread->open_flags |= 01000; /* O_TRUNC */
    } else if (mask & (FS_MODIFY | FS_ATTRIB) && type == DATA_IS(FSNOTIFY_EVENT_DENTRY)) {
        thread->marks |= send_reached(d, data, 0, 0);
    } else if (mask & (FS_CREATE | FS_DELETE | FS_MOVED_FROM | FS_MOVED_TO)) {
        struct inode *folder = (void *)word_at(&context[3]);
        u64 name = (u64)READ((struct qstr *)word_at(&context[4]), name);
        thread->marks |= send_reached(d, dentry_of(READ(folder, i_dentry.first)), name, mask >> 7 & 1);
        /* A hard link. The file's newest name is the first in its list. */
        if (mask & FS_CREATE && type == DATA_IS(FSNOTIFY_EVENT_INODE)) {
            struct hlist_node *older = READ(READ((struct inode *)data, i_dentry.first), next);
            thread->marks |= send_reached(d, dentry_of(older), 0, 1);
        }
    }
    return 0;
}

/* The helper loads the second only if the kernel has no such tracepoint. */
SEC("?tp_btf/fsnotify")
int on_notice(u64 *context)
{
    return in_cgroup() ? UNINTERRUPTED(notice(context)) : 0;
}

SEC("?fentry/fsnotify")
int in_fsnotify(u64 *context)
{
    return in_cgroup() ? UNINTERRUPTED(notice(context)) : 0;
}
