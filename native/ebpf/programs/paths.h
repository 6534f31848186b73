/* Resolves a syscall's paths in the kernel's cache of names, where the syscall has just left each
 * part of them. What the cache can't tell is left to the collector. */
#pragma once

#include "ebpf/programs/names.h"

#define GOLDEN_RATIO 0x61c8864680b583ebull
#define SEEN_BITS 12
#define MOST_SIBLINGS 16384

enum { FOLLOW_LAST = 1, IN_ROOT = 2, IN_KERNEL = 4, EMPTY_IS_FD = 8, REACH_LAST = 16 };

/* Dentries that were found before, by a hash of folder and name. Each is checked before its use. */
struct {
    NUMBER(type, BPF_MAP_TYPE_ARRAY);
    NUMBER(max_entries, 1 << SEEN_BITS);
    NUMBER(key_size, 4);
    NUMBER(value_size, 8);
} seen SEC(".maps");

/* One word of the name at `from`, which ends at a slash or a zero byte. */
static long measure_word(u32 turn, struct draft **context)
{
    struct draft *d = *context;
    const u64 ones = 0x0101010101010101, tops = ones << 7;
    u64 word = word_at((char *)d->from + d->length), slashes = word ^ ones * '/';
    u64 ends = ((word - ones) & ~word & tops) | ((slashes - ones) & ~slashes & tops);
    u64 mask = ends ? ((ends - 1) & ~ends) >> 7 : ~0ull;
    d->length += ends ? mask * 0x0001020304050608 >> 56 : 8;
    d->hash = (d->hash ^ d->hash >> 32 ^ (word & mask)) * GOLDEN_RATIO;
    return ends != 0;
}

/* Whether this is what the name at `from` stands for in the walk's folder. */
GLOBAL int is_wanted(struct draft *d, u64 address)
{
    struct dentry *child = DENTRY(address);
    if (!d || READ(child, d_name.hash_len) >> 32 != d->length)
        return 0;
    const char *name = (const char *)READ(child, d_name.name);
    for (u32 at = 0; at < 256 && at < d->length; at += 8) {
        u64 differs = word_at(name + at) ^ word_at((char *)d->from + at), left = d->length - at;
        if (left < 8 ? differs << (64 - 8 * left) : differs)
            return 0;
    }
    return (u64)READ(child, d_parent) == d->dentry && READ(child, d_hash.pprev);
}

/* The kernel's own hash of names differs from one version to the next, so this goes through the
 * folder's list, in which the newest come first. Either kind of list begins with its `next`. */
static long seek_child(u32 turn, struct draft **context)
{
    struct draft *d = *context;
    d->node = word_at((void *)d->node);
    if (!d->node || d->node == d->list)
        return 1;
    u64 child = d->node - (HAS(struct dentry, d_sib) ? OFFSET(struct dentry, d_sib)
                                                     : OFFSET(struct dentry___6_1, d_child));
    if (READ(DENTRY(child), d_name.hash_len) >> 32 != d->length || !is_wanted(d, child))
        return 0;
    d->up = child;
    return 1;
}

/* Sets `up` to the dentry of the name at `from`, or to 0. */
INLINE void look_up(struct draft *d, u32 patience)
{
    struct draft *context = d;
    u64 *slot = bpf_map_lookup_elem(&seen, &(u32){d->hash >> (64 - SEEN_BITS)});
    d->up = slot ? *slot : 0;
    if (!slot || is_wanted(d, d->up))
        return;
    d->up = 0;
    d->node = d->dentry + (HAS(struct dentry, d_sib) ? OFFSET(struct dentry, d_children)
                                                     : OFFSET(struct dentry___6_1, d_subdirs));
    d->list = d->node;
    bpf_loop(patience, seek_child, &context, 0);
    if (d->up)
        *slot = d->up;
}

/* Goes on to whatever is mounted where the walk is. */
static long seek_mount(u32 turn, struct draft **context)
{
    struct draft *d = *context;
    d->node = (u64)READ((struct list_head *)d->node, next);
    struct mount *mount = CONTAINER(d->node, struct mount, mnt_child);
    if (!d->node || d->node == (u64)&MOUNT(d->mount)->mnt_mounts)
        return 1;
    if ((u64)READ(mount, mnt_mountpoint) == d->dentry) {
        d->mount = (u64)mount;
        d->dentry = (u64)READ(mount, mnt.mnt_root);
        d->node = (u64)&mount->mnt_mounts;
    }
    return 0;
}

static long leave_mount(u32 turn, struct draft **context)
{
    struct draft *d = *context;
    struct mount *mount = MOUNT(d->mount), *parent = READ(mount, mnt_parent);
    if (d->dentry == d->root && d->mount == d->root_mount)
        return 1;
    if (d->dentry != (u64)READ(mount, mnt.mnt_root)) {
        d->dentry = (u64)READ(DENTRY(d->dentry), d_parent);
        return 1;
    }
    if (parent == mount)
        return 1;
    d->dentry = (u64)READ(mount, mnt_mountpoint);
    d->mount = (u64)parent;
    return 0;
}

/* Up to eight letters, as they lie in memory. */
#define IS(d, word, letters)                                                                       \
    ((d)->length == sizeof letters - 1 &&                                                          \
     !(((word) ^ *(u64 *)(letters "\0\0\0\0\0\0\0")) << (sizeof letters > 8 ? 0 : 72 - 8 * sizeof letters)))

/* The links of /proc/self lead to files, whatever their text says. Returns 0 for any other name. */
GLOBAL int step_in_self(struct draft *d, u64 word)
{
    if (!d)
        return 0;
    struct task_struct *task = current_task();
    if (d->in_self == 1 && IS(d, word, "fd"))
        return d->in_self = 2;
    if (d->in_self == 2 && d->length <= 7) {
        u32 fd = 0;
        for (u32 i = 0; i < 7 && i < d->length; i++)
            fd = fd * 10 + (u8)(word >> 8 * i) - '0';
        if (!file_at(fd))
            return 0;
        go_to_fd(d, fd);
    } else if (IS(d, word, "cwd")) {
        go_to_fd(d, AT_FDCWD);
    } else if (IS(d, word, "root")) {
        go_to(d, &READ(task, fs)->root);
    } else if (IS(d, word, "exe")) {
        go_to(d, &READ(READ(task, mm), exe_file)->f_path);
    } else {
        return 0;
    }
    d->in_self = 0;
    return 1;
}

GLOBAL int is_of_own_process(u64 inode)
{
    struct task_struct *task = current_task();
    struct pid *owner = READ(CONTAINER(inode, struct proc_inode, vfs_inode), pid);
    return READ(READ((struct inode *)inode, i_sb), s_magic) == PROC_SUPER_MAGIC &&
           (owner == READ(task, thread_pid) || owner == READ(READ(task, group_leader), thread_pid));
}

/* Puts a link's text in the place of its name. Only a short one is kept with the inode. */
GLOBAL int splice_link(struct draft *d, u64 inode)
{
    if (!d)
        return 0;
    long size = bpf_probe_read_kernel_str(d->name, 256, READ((struct inode *)inode, i_link));
    u64 length = (size - 1) & 255, at = d->at + d->length - length;
    OPAQUE(at);
    if (size <= 1 || size == 256 || at >= 2 * PATH_MAX || ++d->links > 40)
        return 0;
    bpf_probe_read_kernel(d->text + at, length, d->name);
    d->at = at;
    if (d->name[0] == '/') {
        d->dentry = d->root;
        d->mount = d->root_mount;
    }
    return 1;
}

/* The cache knows no permissions, and the caller must not learn what is in a folder that is closed
 * to them. Where in doubt the walk stops, and the collector goes on with the caller's own rights. */
GLOBAL int may_search(u64 dentry)
{
    u32 uid = callers_uid();
    struct inode *folder = READ(DENTRY(dentry), d_inode);
    if (!uid || READ(folder, i_uid.val) == uid)
        return 1;
    if (READ(READ(folder, i_sb), s_magic) == PROC_SUPER_MAGIC) /* which has rules of its own */
        return READ(folder, i_ino) == 1;
    u64 list = HAS(struct inode, i_acl) ? (u64)READ(folder, i_acl) : 0; /* odd if none was read */
    return (READ(folder, i_mode) & 0111) == 0111 && (!list || list & 1);
}

/* Takes one slash or one name. Returns 1 where the walk ends. */
INLINE int step(struct draft *d)
{
    if (d->at >= d->end)
        return 1;
    struct draft *context = d;
    const char *name = d->text + (d->at & (2 * PATH_MAX - 1));
    u64 word = word_at(name);
    if ((char)word == '/') {
        d->at++;
        return 0;
    }
    d->from = word_at(&name);
    d->length = 0;
    d->hash = d->dentry;
    bpf_loop(PATH_MAX / 8, measure_word, &context, 0);
    bool last = d->at + d->length >= d->end;
    if (IS(d, word, "..") && !d->in_self) {
        bpf_loop(64, leave_mount, &context, 0);
    } else if (IS(d, word, ".")) {
    } else if (last && !d->follow) {
        return 1;
    } else if (d->in_self) {
        if (!step_in_self(d, word))
            return 1;
    } else if ((IS(d, word, "self") || (d->length == 11 && word == *(u64 *)"thread-s")) &&
               READ(READ(DENTRY(d->dentry), d_sb), s_magic) == PROC_SUPER_MAGIC) {
        d->self_at = d->at;
        d->in_self = 1;
    } else if (!may_search(d->dentry)) {
        d->marks |= STOPPED_SHORT;
        return 1;
    } else {
        /* Some filesystems keep no dentry for a name that is not there, as this one may not be. */
        bool missing = d->record.result == -2; /* ENOENT */
        look_up(d, missing && last ? 256 : MOST_SIBLINGS);
        struct inode *inode = READ(DENTRY(d->up), d_inode);
        if (!inode) {
            if (!d->up && !(missing && last))
                d->marks |= STOPPED_SHORT;
            return 1;
        }
        bool link = (READ(inode, i_mode) & S_IFMT) == S_IFLNK && (!last || d->follow & FOLLOW_LAST);
        if (link && is_of_own_process((u64)inode)) { /* /proc/PID, spelt with its number */
            d->self_at = d->at;
            d->in_self = (u8)word <= '9' ? 2 : 1;
            return 0;
        }
        if (link) {
            if (splice_link(d, (u64)inode))
                return 0;
            d->marks |= STOPPED_SHORT;
            return 1;
        }
        d->dentry = d->up;
        d->node = (u64)&MOUNT(d->mount)->mnt_mounts;
        bpf_loop(4096, seek_mount, &context, 0);
    }
    d->at += d->length;
    return 0;
}

static long walk_on(u32 turn, struct draft **context)
{
    u64 ended = step(*context);
    OPAQUE(ended);
    return ended & 1;
}

/* Puts a string in the middle of `text`, leaving room for links before it. False if it is cut. */
INLINE bool take_text(struct draft *d, u64 string, u32 how)
{
    char *into = d->text + PATH_MAX;
    long size = how & IN_KERNEL ? bpf_probe_read_kernel_str(into, PATH_MAX + 1, (void *)string)
                                : bpf_probe_read_user_str(into, PATH_MAX + 1, (void *)string);
    d->at = PATH_MAX;
    d->end = PATH_MAX + (size > 0 ? size - 1 : 0);
    return size > 0 && size <= PATH_MAX;
}

/* Adds a struct spot that has only a string as it was given. */
GLOBAL int add_text(struct draft *d, u64 string, u32 how)
{
    if (!d)
        return 0;
    d->dentry = d->mount = 0;
    d->marks = take_text(d, string, how) ? 0 : STOPPED_SHORT;
    return add_spot(d);
}

/* Adds the struct spot of a path. */
GLOBAL int add_path(struct draft *d, int folder, u64 path, u32 how)
{
    if (!d)
        return 0;
    struct draft *context = d;
    if (!take_text(d, path, how) || (d->at == d->end && !(how & EMPTY_IS_FD)))
        return add_text(d, path, how);
    if (how & IN_ROOT)
        go_to_fd(d, folder);
    else
        go_to(d, &READ(current_task(), fs)->root);
    d->root = d->dentry;
    d->root_mount = d->mount;
    if (d->text[PATH_MAX] != '/')
        go_to_fd(d, folder);
    d->marks = d->links = d->in_self = 0;
    d->follow = how & (FOLLOW_LAST | REACH_LAST);
    if (d->dentry)
        bpf_loop(2 * PATH_MAX, walk_on, &context, 0);
    if (d->in_self)
        d->at = d->self_at;
    u32 used = d->used;
    add_spot(d);
    if (!(d->marks & NAMELESS))
        return 0;
    d->used = used;
    return add_text(d, path, how);
}
