/* What the BPF programs need of the kernel: a few helpers, and a few fields of its structures.
 * The running kernel finds each field by its name, so neither order nor gaps matter. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int32_t s32;
typedef int64_t s64;

#define SEC(name) __attribute__((section(name), used))
#define INLINE static inline __attribute__((always_inline))
/* The verifier checks such a function once, and not again at each call. It returns a number, and
 * must test a pointer that it is given for NULL. */
#define GLOBAL __attribute__((noinline))
#define CORE __attribute__((preserve_access_index))

/* A map is described by the types of a structure's members. */
#define NUMBER(name, value) int(*name)[value]
#define TYPE(name, type) __typeof__(type) *name

/* The kernel lends the helpers that read its memory only to programs that say this. */
char LICENSE[] SEC("license") = "Dual BSD/GPL";

enum {
    BPF_MAP_TYPE_HASH = 1, BPF_MAP_TYPE_ARRAY = 2, BPF_MAP_TYPE_PERCPU_ARRAY = 6,
    BPF_MAP_TYPE_CGROUP_ARRAY = 8, BPF_MAP_TYPE_RINGBUF = 27,
};
enum { BPF_F_NO_PREALLOC = 1, BPF_F_MMAPABLE = 1024 };
enum { BPF_RB_NO_WAKEUP = 1, BPF_RB_FORCE_WAKEUP = 2, BPF_RB_AVAIL_DATA = 0, BPF_RB_RING_SIZE = 1 };

#define HELPER(number, result, name, ...) static result (*const name)(__VA_ARGS__) = (void *)number
HELPER(1, void *, bpf_map_lookup_elem, void *map, const void *key);
HELPER(2, long, bpf_map_update_elem, void *map, const void *key, const void *value, u64 flags);
HELPER(3, long, bpf_map_delete_elem, void *map, const void *key);
HELPER(5, u64, bpf_ktime_get_ns, void);
HELPER(35, u64, bpf_get_current_task, void);
HELPER(37, long, bpf_current_task_under_cgroup, void *map, u32 index);
HELPER(49, long, bpf_setsockopt, void *socket, int level, int name, void *value, int size);
HELPER(112, long, bpf_probe_read_user, void *into, u32 size, const void *from);
HELPER(113, long, bpf_probe_read_kernel, void *into, u32 size, const void *from);
HELPER(114, long, bpf_probe_read_user_str, void *into, u32 size, const void *from);
HELPER(115, long, bpf_probe_read_kernel_str, void *into, u32 size, const void *from);
HELPER(130, long, bpf_ringbuf_output, void *ring, void *data, u64 size, u64 flags);
HELPER(134, u64, bpf_ringbuf_query, void *ring, u64 what);
HELPER(158, struct task_struct *, bpf_get_current_task_btf, void);
HELPER(175, long, bpf_task_pt_regs, struct task_struct *task);
HELPER(181, long, bpf_loop, u32 count, void *step, void *context, u64 flags);

/* What is at an address in the kernel; zero if that leads nowhere. */
#ifdef PLAIN_LOADS
/* The verifier takes the address for that of a struct range, which begins with a number. */
extern void *bpf_rdonly_cast(const void *address, u32 type) __attribute__((section(".ksyms"), weak));
extern const char range __attribute__((section(".ksyms"), weak));
#define LOAD(type, address) (*(type *)bpf_rdonly_cast(address, (u64)&range))
#else
#define LOAD(type, address)                                                                        \
    ({                                                                                             \
        type value_;                                                                               \
        const void *from_ = address;                                                               \
        bpf_probe_read_kernel((void *)&value_, sizeof value_, from_);                              \
        value_;                                                                                    \
    })
#endif
#define READ(pointer, field) LOAD(__typeof__((void)0, (pointer)->field), &(pointer)->field)
#define HAS(type, field) __builtin_preserve_field_info(((type *)0)->field, 2)
#define OFFSET(type, field) __builtin_preserve_field_info(((type *)0)->field, 0)
#define CONTAINER(pointer, type, field) ((type *)((char *)(pointer) - OFFSET(type, field)))
/* Keeps the compiler from testing one copy of a number and using another, unknown to the verifier. */
#define OPAQUE(variable) __asm__ volatile("" : "+r"(variable))

/* While a program is preempted, the kernel skips it for other tasks on that processor. Since
 * Linux 6.15, which brought the last of these functions, it may forbid that and still call ours. */
extern void bpf_preempt_disable(void) __attribute__((section(".ksyms"), weak));
extern void bpf_preempt_enable(void) __attribute__((section(".ksyms"), weak));
extern int bpf_res_spin_lock(void *lock) __attribute__((section(".ksyms"), weak));
#define UNINTERRUPTED(work)                                                                        \
    ({                                                                                             \
        if (bpf_res_spin_lock)                                                                     \
            bpf_preempt_disable();                                                                 \
        work;                                                                                      \
        if (bpf_res_spin_lock)                                                                     \
            bpf_preempt_enable();                                                                  \
        0;                                                                                         \
    })

#pragma clang attribute push(CORE, apply_to = record)

typedef struct { u32 val; } kuid_t;
struct cred { kuid_t uid, euid; };
struct hlist_bl_node { struct hlist_bl_node *next, **pprev; };
struct hlist_node { struct hlist_node *next; };
struct hlist_head { struct hlist_node *first; };
struct list_head { struct list_head *next; };
struct qstr { u64 hash_len; const unsigned char *name; };
struct super_block { u32 s_dev; unsigned long s_magic; u32 s_fsnotify_mask; };
struct timespec64 { s64 tv_sec; long tv_nsec; };
struct inode {
    unsigned short i_mode;
    kuid_t i_uid;
    struct posix_acl *i_acl;
    unsigned long i_ino;
    long long i_size;
    struct super_block *i_sb;
    char *i_link;
    struct hlist_head i_dentry;
    s64 i_ctime_sec; /* since Linux 6.11 */
    u32 i_ctime_nsec;
};
struct proc_inode { struct pid *pid; struct inode vfs_inode; };
struct inode___6_6 { struct timespec64 __i_ctime; };
struct inode___6_1 { struct timespec64 i_ctime; };
struct dentry {
    struct hlist_bl_node d_hash;
    struct dentry *d_parent;
    struct qstr d_name;
    struct inode *d_inode;
    struct super_block *d_sb;
    struct hlist_node d_sib; /* since Linux 6.8 */
    struct hlist_head d_children;
};
struct dentry___6_1 { struct list_head d_child, d_subdirs; };
struct vfsmount { struct dentry *mnt_root; };
struct mount {
    struct mount *mnt_parent;
    struct dentry *mnt_mountpoint;
    struct vfsmount mnt;
    struct list_head mnt_mounts, mnt_child;
    struct mnt_namespace *mnt_ns;
    int mnt_id;
};
struct ns_common { unsigned int inum; };
struct mnt_namespace { struct ns_common ns; };
struct pid_namespace { struct ns_common ns; };
struct path { struct vfsmount *mnt; struct dentry *dentry; };
struct file { struct path f_path; struct inode *f_inode; unsigned int f_mode, f_flags; void *private_data; };
struct fdtable { unsigned int max_fds; struct file **fd; };
struct files_struct { struct fdtable *fdt; };
struct fs_struct { struct path root, pwd; };
struct mm_struct { struct file *exe_file; unsigned long arg_start, arg_end; };
struct upid { int nr; struct pid_namespace *ns; };
struct pid { unsigned int level; struct upid numbers[1]; };
typedef struct { int counter; } atomic_t;
struct signal_struct { atomic_t live; int group_exit_code; };
struct thread_info { unsigned long flags; u32 status; };
struct task_struct {
    struct thread_info thread_info;
    int pid, tgid;
    unsigned long atomic_flags;
    const struct cred *real_cred;
    struct task_struct *group_leader, *real_parent;
    struct pid *thread_pid;
    struct mm_struct *mm;
    struct fs_struct *fs;
    struct files_struct *files;
    struct signal_struct *signal;
};
struct linux_binprm { const char *filename, *interp; };
struct in6_addr { u8 bytes[16]; };
struct sock_common {
    unsigned short skc_family;
    u32 skc_rcv_saddr;
    struct in6_addr skc_v6_rcv_saddr;
};
struct sock { struct sock_common __sk_common; };
struct inet_sock { u16 inet_sport; };
struct socket { short type; struct sock *sk; };
struct sockaddr_un { unsigned short sun_family; };
struct unix_address { int len; struct sockaddr_un name[0]; };
struct unix_sock { struct unix_address *addr; struct path path; };
#ifdef __TARGET_x86_64
struct pt_regs { unsigned long di, si, dx, r10, r8, r9, orig_ax; };
#else
struct pt_regs { u64 regs[31], orig_x0; s32 syscallno; };
#endif

#pragma clang attribute pop

INLINE struct task_struct *current_task(void)
{
    return (struct task_struct *)bpf_get_current_task();
}
