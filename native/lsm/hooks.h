/* What the hooks share: who is acting, a file's name, and carrying a verdict out. */
#pragma once

#include "lsm/endpoint_acts.h"
#include "lsm/program_acts.h"

#pragma clang attribute push(CORE, apply_to = record)
struct filename { const char *name; };
struct nameidata { struct filename *name; int total_link_count, dfd; };
struct nsproxy { struct mnt_namespace *mnt_ns; };
struct task_struct___lsm {
    unsigned int flags;
    int exit_code;
    const struct cred *cred, *real_cred;
    struct nameidata *nameidata;
    struct nsproxy *nsproxy;
};
struct signal_struct___lsm { unsigned int flags; };
struct file___lsm { unsigned int f_flags; };
struct inode___lsm { unsigned int i_nlink; u32 i_generation; atomic_t i_writecount; };
struct super_block___lsm { int s_stack_depth; };
struct btrfs_root { u32 anon_dev; };
struct btrfs_inode { struct btrfs_root *root; struct inode vfs_inode; };
struct linux_binprm___lsm { struct file *file; unsigned long p; int argc; };
struct msghdr { void *msg_name; int msg_namelen; };
struct socket___lsm { struct file *file; };
struct sock_common___lsm {
    u32 skc_daddr;
    u16 skc_dport, skc_num;
    unsigned char skc_state;
    struct in6_addr skc_v6_daddr;
};
struct unix_sock___lsm { struct sock *peer; };
struct sock___lsm { struct socket *sk_socket; };
#pragma clang attribute pop

#define AS(type, address) ((struct type *)(address))
#define TASK AS(task_struct___lsm, current_task())

enum { EPERM = 1, EFAULT = 14, EXDEV = 18, EINVAL = 22, SIGKILL = 9, AT_FDCWD = -100 };
enum { S_IFMT = 0170000, S_IFIFO = 0010000, S_IFCHR = 0020000, S_IFDIR = 0040000 };
enum { S_IFREG = 0100000, S_IFSOCK = 0140000 };
enum { PF_DUMPCORE = 0x200 };

INLINE u64 word_at(const void *address)
{
    u64 word;
    bpf_probe_read_kernel(&word, sizeof word, address);
    return word;
}

/* As a number: a GLOBAL function takes no pointer into the kernel. */
#define ARGUMENT(n) word_at(context + (n))

/* The acting process, or 0 if it is none of the run's. An overlay repeats each act on the file
 * beneath, with other credentials, and that is not judged again. */
INLINE u32 acting(void)
{
    if (!in_cgroup())
        return 0;
    const struct settings *set = the_settings();
    if (!set || (READ(TASK, cred) != READ(TASK, real_cred) && !(READ(TASK, flags) & PF_DUMPCORE)))
        return 0;
    return is_followed(set);
}

/* Each subvolume of btrfs numbers its files afresh, and has a device number of its own. If the
 * module's types were not there at loading, the transaction that made the file has to do. */
GLOBAL u64 device_of(u64 inode)
{
    struct super_block *filesystem = READ(AS(inode, inode), i_sb);
    if (READ(filesystem, s_magic) != 0x9123683e) /* BTRFS_SUPER_MAGIC */
        return READ(filesystem, s_dev);
    if (HAS(struct btrfs_inode, root))
        return READ(READ(CONTAINER(inode, struct btrfs_inode, vfs_inode), root), anon_dev);
    return (u64)READ(AS(inode___lsm, inode), i_generation) << 32 | READ(filesystem, s_dev);
}

INLINE struct identity identity_of(struct inode *inode)
{
    return (struct identity){device_of((u64)inode), READ(inode, i_ino)};
}

INLINE u32 kind_of(struct inode *inode)
{
    return READ(inode, i_mode) & S_IFMT;
}

INLINE void identify(struct subject *file, struct inode *inode)
{
    u32 kind = kind_of(inode);
    file->id = identity_of(inode);
    file->folder = kind == S_IFDIR;
    file->writers = kind == S_IFREG ? (u64)&AS(inode___lsm, inode)->i_writecount : 0;
}

INLINE struct file *file_at(u32 fd)
{
    struct fdtable *table = READ(READ(current_task(), files), fdt);
    return fd < READ(table, max_fds) ? (struct file *)word_at(READ(table, fd) + fd) : NULL;
}

INLINE void refuse(struct work *w, s32 reason)
{
    if (w->verdict.effect < EFFECT_BLOCK)
        w->verdict = (struct verdict){EFFECT_BLOCK, reason, {}};
}

/* The folders in which no name has changed since the collector began a list, with its number. */
HASH(unchanged, struct identity, u32, 4096);

GLOBAL int changes_in(u64 dentry)
{
    struct identity id = identity_of(READ(AS(dentry, dentry), d_inode));
    if (bpf_map_lookup_elem(&unchanged, &id))
        bpf_map_delete_elem(&unchanged, &id);
    return 0;
}

enum { CLIMBING, NAMED, PSEUDO_FILE };

/* Puts one more part before those that begin at `at`. A path is told from the run's root, whatever
 * chroot has done. A file that was handed in from outside has the name that it has there. */
static long climb(u32 turn, struct walk *walk)
{
    struct work *w = walk->w;
    struct dentry *dentry = AS(dentry, w->up), *parent = READ(dentry, d_parent);
    struct mount *mount = AS(mount, w->mount);
    if (w->renames && turn)
        changes_in(w->up);
    if (w->up == policy.root)
        return w->flag = NAMED;
    if (dentry == READ(mount, mnt.mnt_root)) {
        w->up = (u64)READ(mount, mnt_mountpoint);
        w->mount = (u64)READ(mount, mnt_parent);
        if (w->mount != (u64)mount)
            return 0;
        w->flag = (u64)READ(mount, mnt_ns) == policy.own_mounts ? NAMED : CLIMBING;
        return 1;
    }
    if (dentry == parent) {
        w->flag = turn || READ(mount, mnt_parent) != mount ? CLIMBING : PSEUDO_FILE;
        return 1;
    }
    u32 length = READ(dentry, d_name.hash_len) >> 32 & 255;
    if (w->at < w->end + length + 1)
        return 1;
    w->at -= length + 1;
    *TEXT_AT(w, w->at) = '/';
    bpf_probe_read_kernel(TEXT_AT(w, w->at + 1), WITHIN(length, 256), READ(dentry, d_name.name));
    w->up = (u64)parent;
    return 0;
}

/* Writes a path that ends in the middle of a slot. A pipe's or a memfd's is empty. */
GLOBAL int find_path(struct work *w, struct span *path, u32 slot, u64 vfsmount, u64 dentry)
{
    if (!w || !path)
        return false;
    w->up = dentry;
    w->mount = (u64)CONTAINER(vfsmount, struct mount, mnt);
    w->end = slot * SLOT;
    w->at = slot * SLOT + LONGEST;
    w->flag = CLIMBING;
    EACH(LONGEST, climb, w, NULL);
    if (w->flag == NAMED && w->at == w->end + LONGEST)
        *TEXT_AT(w, --w->at) = '/';
    *path = (struct span){w->at, w->end + LONGEST - w->at};
    return w->flag != CLIMBING;
}

/* The act is refused if the file has no name to judge it by. */
GLOBAL int describe(struct work *w, struct subject *file, u32 slot, u64 vfsmount, u64 dentry)
{
    if (!w || !file)
        return 0;
    identify(file, READ(AS(dentry, dentry), d_inode));
    if (!find_path(w, &file->path, slot, vfsmount, dentry))
        refuse(w, UNJUDGEABLE);
    return 0;
}

/* Of a name that is about to be made, moved or removed. Its folder is locked, so a list that is
 * begun from now on waits for the change. */
INLINE void describe_changing(struct work *w, struct subject *file, u32 slot, u64 vfsmount,
                              u64 dentry)
{
    w->renames = true;
    describe(w, file, slot, vfsmount, dentry);
    w->renames = false;
}

/* Drops "//" and "/./". `hash` has the last bytes kept, and `end` is where the next goes. */
static long tidy(u32 n, struct walk *walk)
{
    struct work *w = walk->w;
    u8 byte = *TEXT_AT(w, w->at + n);
    if (byte == '/' && (w->hash & 0xffffff) == 0x2f2e2e)
        return w->flag = 1;
    if (byte == '/' && (w->hash & 0xffff) == 0x2f2e) {
        w->hash >>= 8;
        w->end--;
    } else if (byte != '/' || (w->hash & 0xff) != '/') {
        w->hash = w->hash << 8 | byte;
        *TEXT_AT(w, w->end++) = byte;
    }
    return 0;
}

/* Adds the path as the program spelt it, which is in the middle of `slot`, after one free byte. A
 * spelling through .., /proc or /dev says nothing of where the file is. */
GLOBAL int spell(struct work *w, struct subject *file, u32 slot, s32 folder, s32 size)
{
    if (!w || !file || size <= 0)
        return 0;
    struct span base = {slot * SLOT + LONGEST, 0};
    char *middle = TEXT_AT(w, base.at);
    middle[0] = '/';
    if (middle[1] != '/') {
        const struct path *from =
            folder == AT_FDCWD ? &READ(current_task(), fs)->pwd : &file_at(folder)->f_path;
        if (!find_path(w, &base, slot, (u64)READ(from, mnt), (u64)READ(from, dentry)))
            return 0;
    }
    w->at = w->end = base.at;
    w->hash = w->flag = 0;
    EACH(base.size + 1 + size, tidy, w, NULL);
    u64 start = word_at(TEXT_AT(w, base.at));
    if (!w->flag && start << 16 != *(u64 *)"\0\0/proc/" && start << 24 != *(u64 *)"\0\0\0/dev/")
        file->asked = (struct span){base.at, w->end - base.at};
    return 0;
}

INLINE bool allows(struct work *w)
{
    if (policy.full)
        refuse(w, OUT_OF_ROOM);
    return w->verdict.effect <= EFFECT_NOTIFY;
}

/* Records the verdict, if there is one, and says whether the act may go on. */
GLOBAL int obey(struct work *w)
{
    if (!w)
        return false;
    bool allowed = allows(w);
    if (!w->verdict.effect)
        return true;
    struct record *record = &w->out.record;
    u64 size = BELOW(w->verdict.target.size, LONGEST + 1);
    record_begin(record, RECORD_VERDICT, w->act.pid);
    bool own = w->act.pid == host_pid_of(current_task()); /* else the collector acts for it */
    if (!own)
        record->tid = w->act.pid;
    record->number = w->verdict.clause;
    record->marks = w->of_act;
    record->args[0] = w->verdict.effect;
    __builtin_memcpy(record->args + 1, __builtin_assume_aligned(w->act.endpoint.address, 8), 16);
    bpf_probe_read_kernel(w->out.target, size, TEXT_AT(w, w->verdict.target.at));
    submit(record, sizeof *record + size, true);
    if (w->verdict.effect == EFFECT_KILL && own)
        bpf_send_signal(SIGKILL);
    return allowed;
}

/* Ends a hook. */
INLINE int finish(struct work *w, bool allowed)
{
    if (allowed && policy.full && !allows(w))
        allowed = obey(w);
    end(w);
    return allowed ? 0 : -EPERM;
}

/* Begins one: declares `w`, or returns. */
#define BEGIN(pid)                                                                                 \
    struct work *w = begin(pid);                                                                   \
    if (!w)                                                                                        \
        return -EPERM;

/* In Linux 6.12 the verifier must see that a hook returns 0 or an errno. */
INLINE long as_errno(long result)
{
    OPAQUE(result);
    if (result > 0)
        return -EPERM;
    OPAQUE(result);
    if (result < -4095)
        return -EPERM;
    OPAQUE(result);
    return result;
}

#define HOOK(name)                                                                                 \
    INLINE int at_##name(u64 *context);                                                            \
    SEC("lsm/" #name) long name(u64 *context)                                                      \
    {                                                                                              \
        return as_errno(at_##name(context));                                                       \
    }                                                                                              \
    INLINE int at_##name(u64 *context)
