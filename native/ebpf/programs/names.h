/* Names a file from its dentry and its mount, since a tracepoint may not call d_path. */
#pragma once

#include "ebpf/programs/threads.h"

#define PATH_MAX 4096
#define AT_FDCWD (-100)
#define S_IFMT 0170000
#define S_IFLNK 0120000
#define PROC_SUPER_MAGIC 0x9fa0
#define BODY_BYTES 12288 /* a text begins no later than this */

/* A record in the making, and a walk's state. Keeping that out of the registers keeps the verifier
 * from following every turn of a loop. */
struct draft {
    u64 dentry, mount, root, root_mount; /* where the walk is, and what it takes for "/" */
    u64 up, up_mount, node, hash, x;
    u64 from, left, list; /* for copies from a task's memory */
    u64 copies[2];        /* the kernel's own of the syscall's paths, or 0 */
    u32 first_copy;
    u32 at, end;          /* the part of `text` that is yet to be walked */
    u32 self_at, in_self; /* where "self" began in /proc, and how many parts have followed */
    u32 length, start, used, marks, links, follow, reached;
    char text[2 * PATH_MAX + 256];
    char name[PATH_MAX + 256], part[256];
    struct record record;
    char body[BODY_BYTES + PATH_MAX + sizeof(struct spot)];
};

/* One for each program, since one can be preempted by another. */
enum { FOR_CALLS, FOR_BIRTHS, FOR_EXECS, FOR_DEATHS, FOR_NOTICES, DRAFTS };
struct {
    NUMBER(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    NUMBER(max_entries, DRAFTS);
    NUMBER(key_size, 4);
    NUMBER(value_size, sizeof(struct draft));
} drafts SEC(".maps");

#define DENTRY(address) ((struct dentry *)(address))
#define MOUNT(address) ((struct mount *)(address))

INLINE u64 word_at(const void *address)
{
    return LOAD(u64, address);
}

INLINE void go_to(struct draft *d, const struct path *path)
{
    d->dentry = (u64)READ(path, dentry);
    d->mount = (u64)CONTAINER(READ(path, mnt), struct mount, mnt);
}

GLOBAL u64 file_at(u32 fd)
{
    struct fdtable *table = READ(READ(current_task(), files), fdt);
    return fd < READ(table, max_fds) ? word_at(READ(table, fd) + fd) : 0;
}

/* The dentry is 0 if the descriptor is closed. */
GLOBAL int go_to_fd(struct draft *d, int fd)
{
    if (!d)
        return 0;
    if (fd == AT_FDCWD) {
        go_to(d, &READ(current_task(), fs)->pwd);
        return 0;
    }
    u64 file = file_at(fd);
    go_to(d, &((struct file *)file)->f_path);
    if (file_at(fd) != file) /* closed meanwhile, and its memory may be anyone's file by now */
        d->dentry = d->mount = 0;
    return 0;
}

/* Puts one more part before those in `name`. Without a mount it climbs to the filesystem's root. */
static long climb(u32 turn, struct draft **context)
{
    struct draft *d = *context;
    struct dentry *dentry = DENTRY(d->up), *parent = READ(dentry, d_parent);
    struct mount *mount = MOUNT(d->up_mount);
    if (mount && dentry == READ(mount, mnt.mnt_root)) {
        d->up = (u64)READ(mount, mnt_mountpoint);
        d->up_mount = (u64)READ(mount, mnt_parent);
        return d->reached = d->up_mount == (u64)mount;
    }
    if (dentry == parent && !mount)
        return d->reached = 1;
    /* Not by its stated length: during a rename that may be another name's, and lead beyond it. */
    long size = bpf_probe_read_kernel_str(d->part, sizeof d->part, READ(dentry, d_name.name));
    u64 length = (size - 1) & 255, start = d->start - length - 1;
    OPAQUE(start);
    if (size <= 0 || start >= PATH_MAX)
        return 1;
    d->name[start] = '/';
    bpf_probe_read_kernel(d->name + start + 1, length, d->part);
    d->start = start;
    d->up = (u64)parent;
    if (dentry != parent)
        return 0;
    d->marks |= PSEUDO;
    return d->reached = 1;
}

/* Returns the number of bytes added to the body: all, or none if there is no room. */
GLOBAL u32 append(struct draft *d, u32 from, u32 size)
{
    if (!d)
        return 0;
    u64 used = d->used, length = size;
    OPAQUE(length);
    if (used > BODY_BYTES || length > PATH_MAX) {
        d->marks |= NAMELESS;
        return 0;
    }
    bpf_probe_read_kernel(d->body + used, length, (char *)d + (from & 0xffff));
    d->used = used + length;
    return length;
}

GLOBAL u32 append_name(struct draft *d, u64 mount)
{
    if (!d)
        return 0;
    struct draft *context = d;
    d->up = d->dentry;
    d->up_mount = mount;
    d->start = PATH_MAX;
    d->reached = 0;
    bpf_loop(PATH_MAX, climb, &context, 0);
    if (!d->reached) {
        d->marks |= NAMELESS;
        return 0;
    }
    if (d->start == PATH_MAX)
        d->name[d->start = PATH_MAX - 1] = '/';
    return append(d, offsetof(struct draft, name) + d->start, PATH_MAX - d->start);
}

INLINE s64 changed_ns(struct inode *inode)
{
    if (HAS(struct inode, i_ctime_sec)) /* the top bit says that someone has asked for it */
        return READ(inode, i_ctime_sec) * 1000000000 + (READ(inode, i_ctime_nsec) & 0x7fffffff);
    struct timespec64 *time = HAS(struct inode___6_6, __i_ctime)
                                  ? &((struct inode___6_6 *)inode)->__i_ctime
                                  : &((struct inode___6_1 *)inode)->i_ctime;
    return READ(time, tv_sec) * 1000000000 + READ(time, tv_nsec);
}

/* Adds a struct spot for where the walk is, and for what is left of its text. */
GLOBAL int add_spot(struct draft *d)
{
    struct settings *set = the_settings();
    if (!d || !set || d->used > BODY_BYTES)
        return 0; /* the collector takes a place that is missing for a nameless one */
    u64 used = d->used;
    OPAQUE(used);
    if (used > BODY_BYTES)
        return 0;
    struct spot *spot = (struct spot *)(d->body + (used & ~7ul));
    struct inode *inode = READ(DENTRY(d->dentry), d_inode);
    struct super_block *filesystem = READ(DENTRY(d->dentry), d_sb);
    spot->mode = d->at < d->end ? 0 : READ(inode, i_mode);
    spot->inode = READ(inode, i_ino);
    spot->size = READ(inode, i_size);
    spot->changed_ns = changed_ns(inode);
    spot->device = READ(filesystem, s_dev);
    spot->magic = READ(filesystem, s_magic);
    spot->heeded = HAS(struct super_block, s_fsnotify_mask)
                       ? READ(filesystem, s_fsnotify_mask) & (FS_OPEN | FS_ATTRIB) : 0;
    spot->mount = READ(MOUNT(d->mount), mnt_id);
    spot->name = spot->within = 0;
    d->used += sizeof *spot;
    if (d->dentry)
        spot->name = append_name(d, d->mount);
    else
        d->marks |= NAMELESS;
    if (!(d->marks & (NAMELESS | PSEUDO)) && d->mount && set->mount_namespace &&
        READ(READ(MOUNT(d->mount), mnt_ns), ns.inum) != set->mount_namespace)
        spot->within = append_name(d, 0);
    spot->rest = append(d, offsetof(struct draft, text) + d->at, d->end - d->at);
    spot->marks = d->marks;
    d->used = (d->used + 7) & ~7;
    return 0;
}

INLINE void add_here(struct draft *d)
{
    d->at = d->end = d->marks = 0;
    add_spot(d);
}

INLINE void add_fd(struct draft *d, int fd)
{
    go_to_fd(d, fd);
    add_here(d);
}
