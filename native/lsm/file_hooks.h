/* The hooks on files. Each runs before its act, so labels, names and gates change as if it will
 * succeed. */
#pragma once

#include "lsm/listings.h"

enum { FMODE_READ = 1, FMODE_WRITE = 2, FMODE_CREATED = 0x100000 };
enum { FOR_EXEC = 0x20, O_TRUNC = 01000, O_TMPFILE_BIT = 020000000, RENAME_EXCHANGE = 2 };
enum { MAY_WRITE = 2, MAP_SHARED = 1 };

/* The labels by which an open file's writes have been judged, by the address of its struct file. To
 * lose one is only to judge again. */
struct {
    NUMBER(type, 9 /* BPF_MAP_TYPE_LRU_HASH */);
    NUMBER(max_entries, 4096);
    NUMBER(key_size, 8);
    NUMBER(value_size, 8);
} judged SEC(".maps");

/* The remote endpoint to which a datagram socket has sent, and whose labels its answers have. */
HASH(peers, struct identity, struct identity, 32768);

INLINE u32 flags_of(u64 file)
{
    return READ(AS(file___lsm, file), f_flags);
}

INLINE char *spelling_in(struct work *w, u32 slot)
{
    return TEXT_AT(w, slot * SLOT + LONGEST + 1);
}

/* An open's path is still at hand in the kernel's own copy. With no link on the way, it adds
 * nothing to the resolved one. */
INLINE void spell_opened(struct work *w)
{
    struct nameidata *lookup = READ(TASK, nameidata);
    if (!READ(lookup, total_link_count))
        return;
    const char *name = READ(READ(lookup, name), name);
    s32 size = bpf_probe_read_kernel_str(spelling_in(w, 1), LONGEST - 1, name) - 1;
    spell(w, &w->act.file, 1, READ(lookup, dfd), size);
}

#ifdef __TARGET_x86_64
enum { SYS_SENDFILE = 40 };
#define CALL_NUMBER(regs) READ(regs, orig_ax)
#define FIRST_ARGUMENT(regs) READ(regs, di)
#else
enum { SYS_SENDFILE = 71 };
#define CALL_NUMBER(regs) READ(regs, syscallno)
#define FIRST_ARGUMENT(regs) READ(regs, orig_x0)
#endif

INLINE struct pt_regs *registers(void)
{
    u64 address = bpf_task_pt_regs(bpf_get_current_task_btf());
    return AS(pt_regs, word_at(&address));
}

/* Any other's is read from the task's memory, where the sensor's plan of the call says it is. */
GLOBAL int spell_argument(struct work *w, struct subject *file, u32 slot, u32 nth)
{
    struct settings *set = the_settings();
    struct pt_regs *regs = registers();
    if (!w || !file || !set)
        return 0;
#ifdef __TARGET_x86_64
    u64 args[4] = {READ(regs, di), READ(regs, si), READ(regs, dx), READ(regs, r10)};
#else
    u64 args[4];
    bpf_probe_read_kernel(args, sizeof args, regs->regs);
#endif
    const struct plan *plan = &set->plans[WITHIN(CALL_NUMBER(regs), PLANS)];
    const struct way *way = &plan->ways[WITHIN(nth, 2)];
    if (plan->what != ON_FILES || way->path < 0)
        return 0;
    void *text = (void *)word_at(args + WITHIN(way->path, 4));
    s32 folder = way->folder < 0 ? AT_FDCWD : word_at(args + WITHIN(way->folder, 4));
    return spell(w, file, slot, folder,
                 bpf_probe_read_user_str(spelling_in(w, slot), LONGEST - 1, text) - 1);
}

HOOK(file_open)
{
    u32 pid = acting();
    if (!pid)
        return 0;
    u64 address = ARGUMENT(0);
    struct file *file = AS(file, address);
    u32 flags = flags_of(address), mode = READ(file, f_mode);
    if (flags & FOR_EXEC || kind_of(READ(file, f_inode)) == S_IFCHR)
        return 0;
    if (READ(READ(READ(file, f_inode), i_sb), s_magic) == 0x19800202) /* mq_open's MQUEUE_MAGIC */
        return 0;
    BEGIN(pid);
    bool created = mode & FMODE_CREATED || flags & O_TMPFILE_BIT;
    w->act.access = (mode & (FMODE_READ | FMODE_WRITE)) | (created || flags & O_TRUNC) << 1;
    describe(w, &w->act.file, 0, (u64)READ(file, f_path.mnt), (u64)READ(file, f_path.dentry));
    spell_opened(w);
    if (created)
        forget(&w->act.file.id);
    judge_open(w);
    foresee_use(w, w->sources, w->act.access & ACCESS_WRITE);
    if (!obey(w))
        return finish(w, false);
    opened(w);
    struct actor *actor = actor_of(w);
    if (actor && mode & FMODE_WRITE && policy.head.sources)
        bpf_map_update_elem(&judged, &address, &actor->labels, 0);
    return finish(w, true);
}

/* `folder` is a struct path, and `dentry` a name in it or else its own. */
GLOBAL int touch(u32 pid, u64 folder, u64 dentry, u32 removes)
{
    /* O_CREAT asks before it has looked for a name that is not cached, such as /proc/self/fd/2. */
    struct inode *parent = READ(READ(AS(path, folder), dentry), d_inode);
    if (READ(TASK, nameidata) && READ(READ(parent, i_sb), s_magic) == 0x9fa0) /* PROC_SUPER_MAGIC */
        return true;
    struct work *w = begin(pid);
    if (!w)
        return false;
    w->act.variant = removes;
    describe_changing(w, &w->act.file, 0, (u64)READ(AS(path, folder), mnt), dentry);
    bool opening = READ(TASK, nameidata);
    if (opening) { /* file_open comes next, and only a refusal can't wait for it */
        w->act.access = ACCESS_WRITE;
        spell_opened(w);
        judge_open(w);
        return !finish(w, allows(w) || obey(w));
    }
    spell_argument(w, &w->act.file, 1, 0);
    judge_touch(w);
    bool allowed = obey(w);
    if (allowed)
        touched(w);
    return !finish(w, allowed);
}

#define TOUCHING(name, dentry, removes)                                                            \
    HOOK(name)                                                                                     \
    {                                                                                              \
        u32 pid = acting();                                                                        \
        return !pid || touch(pid, ARGUMENT(0), dentry, removes) ? 0 : -EPERM;                      \
    }
TOUCHING(path_mknod, ARGUMENT(1), false)
TOUCHING(path_mkdir, ARGUMENT(1), false)
TOUCHING(path_symlink, ARGUMENT(1), false)
TOUCHING(path_unlink, ARGUMENT(1), true)
TOUCHING(path_rmdir, ARGUMENT(1), true)
TOUCHING(path_chmod, (u64)READ(AS(path, ARGUMENT(0)), dentry), false)

/* As an open for writing. One with O_TRUNC has been judged already. */
INLINE int truncate(u32 pid, const struct path *path)
{
    if (READ(TASK, nameidata))
        return 0;
    BEGIN(pid);
    w->act.access = ACCESS_WRITE;
    describe(w, &w->act.file, 0, (u64)READ(path, mnt), (u64)READ(path, dentry));
    spell_argument(w, &w->act.file, 1, 0);
    judge_open(w);
    foresee_use(w, 0, true);
    bool allowed = obey(w);
    if (allowed)
        opened(w);
    return finish(w, allowed);
}

HOOK(path_truncate)
{
    u32 pid = acting();
    return pid ? truncate(pid, AS(path, ARGUMENT(0))) : 0;
}

/* Split from path_truncate in Linux 6.2. */
HOOK(file_truncate)
{
    u32 pid = acting();
    return pid ? truncate(pid, &AS(file, ARGUMENT(0))->f_path) : 0;
}

INLINE void describe_both(struct work *w, u64 folder, u64 from, u64 to)
{
    u64 vfsmount = (u64)READ(AS(path, folder), mnt); /* neither act crosses mounts */
    describe_changing(w, &w->act.file, 0, vfsmount, from);
    describe_changing(w, &w->act.to, 2, vfsmount, to);
}

HOOK(path_link)
{
    u32 pid = acting();
    if (!pid)
        return 0;
    BEGIN(pid);
    w->act.variant = true;
    describe_both(w, ARGUMENT(1), ARGUMENT(0), ARGUMENT(2));
    spell_argument(w, &w->act.to, 3, 0);
    spell_argument(w, &w->act.file, 1, 1);
    judge_move(w);
    foresee_use(w, 0, true);
    bool allowed = obey(w);
    if (allowed)
        moved(w);
    return finish(w, allowed);
}

GLOBAL int turn_round(struct work *w)
{
    if (!w)
        return 0;
    struct subject file = w->act.file;
    w->act.file = w->act.to;
    w->act.to = file;
    return 0;
}

/* A folder whose files can't be judged is said to be on another filesystem, as on an overlay: `mv`
 * and its kind then move each file by itself. */
HOOK(path_rename)
{
    u32 pid = acting();
    if (!pid)
        return 0;
    BEGIN(pid);
    bool exchange = ARGUMENT(4) & RENAME_EXCHANGE;
    describe_both(w, ARGUMENT(0), ARGUMENT(1), ARGUMENT(3));
    spell_argument(w, &w->act.file, 1, 0);
    spell_argument(w, &w->act.to, 3, 1);
    judge_move(w);
    foresee_use(w, 0, !w->act.file.folder);
    if (exchange) {
        turn_round(w);
        judge_move(w);
        foresee_use(w, 0, !w->act.file.folder);
        turn_round(w);
    }
    bool by_list = allows(w) && (w->act.file.folder | (exchange & w->act.to.folder)) &&
                   !moves_as_a_whole(w);
    bool known = !by_list || judge_contents(w, 0);
    if (known && by_list && exchange) {
        turn_round(w);
        known = judge_contents(w, 1);
        turn_round(w);
    }
    if (!known) {
        end(w);
        return -EXDEV;
    }
    if (!obey(w))
        return finish(w, false);
    moved(w);
    if (by_list)
        move_contents(w, 0);
    if (exchange) {
        turn_round(w);
        moved(w);
        if (by_list)
            move_contents(w, 1);
    }
    return finish(w, true);
}

enum { HAS_READ = 4 }; /* an access that is over */

/* Moves labels between a process and what it reads or writes. Most often none would move. */
GLOBAL int use(u32 pid, u64 device, u64 inode, u32 access)
{
    const struct actor *actor = FIND(&actors, &pid);
    u64 there = labels_at(&(struct identity){device, inode});
    u64 gained = actor && access & ACCESS_READ ? there & takes(actor) & ~actor->labels : 0;
    if (actor && !(access & ACCESS_READ ? gained : actor->labels & ~there))
        return !policy.full;
    struct work *w = begin(pid);
    if (!w) {
        if (access & HAS_READ)
            policy.full = 1;
        return false;
    }
    w->of_act = 0;
    w->act.file.id = (struct identity){device, inode};
    w->act.access = access;
    foresee_use(w, gained, access & ACCESS_WRITE);
    if (access & HAS_READ && w->verdict.effect == EFFECT_BLOCK) /* it has the data */
        w->verdict.effect = EFFECT_KILL;
    bool allowed = obey(w);
    if (allowed || access & HAS_READ)
        used(w);
    return !finish(w, allowed);
}

/* `also` may be zeros. */
INLINE bool start_reading(u32 pid, struct identity id, struct identity also)
{
    struct read *read = ENTRY(&reading, &(u64){bpf_get_current_task()});
    if (read)
        *read = (struct read){{id, also}, pid, true};
    return use(pid, id.device, id.inode, ACCESS_READ) &&
           (!also.device || use(pid, also.device, also.inode, ACCESS_READ));
}

SEC("tp_btf/sys_exit")
int finish_reading(u64 *context)
{
    if (!in_cgroup())
        return 0;
    struct read *read = FIND(&reading, &(u64){bpf_get_current_task()});
    if (!read || !read->waits)
        return 0;
    if ((s64)context[1] > 0 || (s64)context[1] == -EFAULT) {
        use(read->pid, read->from[0].device, read->from[0].inode, ACCESS_READ | HAS_READ);
        if (read->from[1].device)
            use(read->pid, read->from[1].device, read->from[1].inode, ACCESS_READ | HAS_READ);
    }
    read->waits = false;
    return 0;
}

GLOBAL int may_write(u32 pid, u64 file, u64 coming)
{
    struct identity id = identity_of(READ(AS(file, file), f_inode));
    const struct actor *actor = FIND(&actors, &pid);
    if (!actor || !(actor->labels | coming) || !FIND(&writable, &id))
        return true;
    const u64 *known = FIND(&judged, &file);
    u64 before = known ? *known : 0;
    if (!((actor->labels | coming) & ~before))
        return true;
    struct work *w = begin(pid);
    if (!w)
        return false;
    w->of_act = 0;
    w->act.file.id = id;
    w->act.labels = before;
    w->coming = coming;
    judge_write(w);
    if (w->verdict.effect == EFFECT_NOTIFY) /* once is enough */
        bpf_map_update_elem(&judged, &file, &(u64){before | actor->labels | coming}, 0);
    return !finish(w, obey(w));
}

HOOK(mmap_file)
{
    u32 pid = acting();
    if (!pid)
        return 0;
    u64 file = ARGUMENT(0);
    struct inode *inode = READ(AS(file, file), f_inode);
    bool regular = kind_of(inode) == S_IFREG;
    struct identity id = identity_of(inode);
    if (!(ARGUMENT(3) & MAP_SHARED))
        return !regular || flags_of(file) & FOR_EXEC || use(pid, id.device, id.inode, ACCESS_READ)
                   ? 0
                   : -EPERM;
    /* mprotect can make a mapping writable if its descriptor is. */
    bool writes = !regular || READ(AS(file, file), f_mode) & FMODE_WRITE;
    const struct actor *actor = FIND(&actors, &pid);
    u64 gained = actor && regular ? labels_at(&id) & takes(actor) : 0;
    if (regular && writes && !may_write(pid, file, gained))
        return -EPERM;
    BEGIN(pid);
    w->of_act = 0;
    identify(&w->act.file, inode);
    if (!regular)
        w->act.file.id = (struct identity){MEMORY, tick()};
    if (READ(AS(super_block___lsm, READ(inode, i_sb)), s_stack_depth))
        w->act.file.writers = 0; /* an overlay maps the file beneath */
    w->act.access = ACCESS_READ | writes << 1;
    foresee_use(w, gained, writes);
    bool allowed = obey(w);
    if (allowed)
        mapped(w);
    return finish(w, allowed);
}

/* Nobody holds the file any more. It is gone for good if it has no name, or never had one. */
HOOK(inode_free_security)
{
    if (!in_cgroup())
        return 0;
    struct inode *inode = AS(inode, ARGUMENT(0));
    struct identity id = identity_of(inode);
    u64 magic = READ(READ(inode, i_sb), s_magic);
    DROP(&connections, &id);
    DROP(&peers, &id);
    if (!READ(AS(inode___lsm, inode), i_nlink) || magic == 0x50495045 || magic == 0x534f434b)
        forget(&id); /* PIPEFS_MAGIC, SOCKFS_MAGIC */
    return 0;
}
